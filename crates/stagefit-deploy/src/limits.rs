//! The most that a deploy file may hold. Input past a limit is refused before it is expanded.

use stagefit_units::Bytes;

/// The size of one file.
pub const FILE_SIZE: Bytes = Bytes::mib(4);

/// The values in one file, once aliases and interpolations are expanded. A text counts as one more
/// for each 64 bytes.
pub const VALUES: usize = 250_000;

/// The levels of nested mappings, lists and interpolations.
pub const NESTING: usize = 64;

/// The files in a chain of `base_config`.
pub const CHAIN: usize = 32;

/// The ranks of one stage, over all its replicas.
pub const RANKS: u32 = 4096;

/// What a text counts for against [`VALUES`].
pub(crate) fn text_weight(text: &str) -> usize {
    1 + text.len() / 64
}
