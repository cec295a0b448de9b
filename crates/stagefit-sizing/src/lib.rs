//! Memory arithmetic for multi-stage inference pipelines, as pure functions.
