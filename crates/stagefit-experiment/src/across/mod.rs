//! Work on several result folders: merging shards, and comparing two experiments.

mod contrast;
mod differences;
mod gate;
mod gather;
mod metric;

pub use contrast::{Contrast, Movement, Noise, Pair, Shift, Standing};
pub use gate::{Check, Regression};
pub use gather::{Gathered, Source};
pub use metric::{Metric, Unit};
