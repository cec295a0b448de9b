//! The most that a deploy file may hold. Input past a limit is refused before it is expanded.

use stagefit_units::Bytes;

/// The size of one file.
pub(crate) const FILE_SIZE: Bytes = Bytes::mib(4);

/// The values in one file, once aliases and interpolations are expanded. A text counts as one more
/// for each 64 bytes.
pub(crate) const VALUES: usize = 250_000;

/// The levels of nested mappings, lists and interpolations.
pub(crate) const NESTING: usize = 64;

/// The files in a chain of `base_config`.
pub(crate) const CHAIN: usize = 32;

/// The ranks of one stage, over all its replicas.
pub(crate) const RANKS: u32 = 4096;

/// What a text counts for against [`VALUES`].
pub(crate) fn text_weight(text: &str) -> usize {
    1 + text.len() / 64
}
