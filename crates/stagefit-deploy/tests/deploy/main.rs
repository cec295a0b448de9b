//! The library, as another crate uses it. Expected values are those of vllm-omni 0.30.0's loader.
#![cfg(test)]

mod bad_input;
mod edits;
mod files;
mod merging;
mod properties;
mod stages;
mod support;
mod warnings;
mod yaml;
