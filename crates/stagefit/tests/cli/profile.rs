//! `stagefit profile`.
