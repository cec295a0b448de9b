//! What the xtask shares with its benchmarks.

pub mod workspace;
