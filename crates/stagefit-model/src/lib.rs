//! What a model weighs, and how its KV cache is laid out, from its checkpoint's `config.json` and
//! safetensors headers.
//!
//! - Tensor data is never read: a model on the hub (feature `hub`) costs a few range requests.
//! - Only [`Checkpoint`] does I/O. [`Geometry`], [`CacheLayout`] and [`Weights`] are arithmetic.
//! - The cache is laid out as vLLM lays it out. A config whose cache this crate cannot describe
//!   gives an error, never a guess.
//!
//! ```
//! use stagefit_model::{CacheLayout, CacheOptions, Config, Dtype, Geometry};
//! use stagefit_units::Bytes;
//!
//! let config: Config = r#"{"num_hidden_layers": 30, "hidden_size": 576, "vocab_size": 49152,
//!     "num_attention_heads": 9, "num_key_value_heads": 3, "intermediate_size": 1536}"#.parse()?;
//! let mut options = CacheOptions::new(Dtype::Bfloat16);
//! options.block_size = 128;
//! let cache = CacheLayout::new(&Geometry::from_config(&config)?, &options);
//! assert_eq!(cache.bytes_per_token(), Bytes(23_040));
//! assert_eq!(cache.tokens(Bytes::gib(1)), Some(46_592));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cache;
mod checkpoint;
mod config;
mod dtype;
mod error;
mod geometry;
mod weights;

pub use cache::{CacheLayout, CacheOptions};
pub use checkpoint::{Checkpoint, Locations};
pub use config::Config;
pub use dtype::{Dtype, ParseDtypeError};
pub use error::Error;
pub use geometry::{Attention, Experts, Geometry, GeometryError, Layer, SplitError};
pub use weights::{Loading, Tensor, Weights};
