//! YAML as OmegaConf reads it, and YAML that it reads back.

mod construct;
mod events;
pub(crate) mod scalar;
pub(crate) mod syntax;
mod writer;

pub(crate) use construct::{construct, key, unresolved};
pub(crate) use events::ends_line;
pub(crate) use writer::Writer;
