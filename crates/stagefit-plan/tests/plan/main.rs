//! The library, as another crate uses it.
#![cfg(test)]

mod calibration;
mod emulation;
mod round_trip;
mod stages;
mod support;
