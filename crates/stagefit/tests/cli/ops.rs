//! `stagefit ops`.
