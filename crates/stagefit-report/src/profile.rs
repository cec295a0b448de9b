//! Views for `stagefit profile`.
