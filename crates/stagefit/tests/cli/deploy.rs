//! `stagefit deploy`.
