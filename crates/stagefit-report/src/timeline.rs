//! Views for `stagefit timeline`.
