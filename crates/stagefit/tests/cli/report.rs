//! `stagefit report` and `stagefit compare`.
