//! Views for `stagefit fit`.
