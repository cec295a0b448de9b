//! `stagefit fit`.
