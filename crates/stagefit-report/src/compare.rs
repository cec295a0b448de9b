//! Views for `stagefit compare`.
