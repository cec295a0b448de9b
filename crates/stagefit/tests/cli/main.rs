//! The real binary, driven as a user drives it.
#![allow(clippy::unwrap_used, reason = "a failed step should fail the test")]

mod deploy;
mod fit;
mod ops;
mod profile;
mod report;
mod support;
mod timeline;
