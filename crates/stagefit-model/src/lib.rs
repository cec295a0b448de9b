//! Weights and KV cache geometry from a checkpoint's config and headers.
