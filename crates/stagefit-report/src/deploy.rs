//! Views for `stagefit deploy`.
