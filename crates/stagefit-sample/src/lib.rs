//! Built-in inference pipelines, and their set-up.
