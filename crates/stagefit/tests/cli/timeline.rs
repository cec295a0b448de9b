//! `stagefit timeline`.
