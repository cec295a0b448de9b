//! The library, as another crate uses it.
#![cfg(test)]

mod accuracy;
mod fit;
mod properties;
mod size;
mod support;
