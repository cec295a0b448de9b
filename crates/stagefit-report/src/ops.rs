//! Views for `stagefit ops`.
