use std::fs;
use std::path::Path;
use std::str::FromStr;

use stagefit_units::{Bytes, CpuSet};

/// Room for the `cpuinfo` of the largest machine that Linux runs on.
const SIZE_LIMIT: Bytes = Bytes::mib(32);

/// A folder that stands for `/`. Any file in it may be missing.
#[derive(Clone, Copy)]
pub(super) struct Root<'a>(pub(super) &'a Path);

impl Root<'_> {
    pub(super) fn text(self, file: impl AsRef<Path>) -> Option<String> {
        let bytes = stagefit_files::read(&self.0.join(file), SIZE_LIMIT).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub(super) fn parse<T: FromStr>(self, file: impl AsRef<Path>) -> Option<T> {
        self.text(file)?.trim().parse().ok()
    }

    /// The numbers of a folder's entries that are named like `cpu0`, `cpu1`.
    pub(super) fn numbered(self, folder: &str, prefix: &str) -> CpuSet {
        let entries = fs::read_dir(self.0.join(folder)).into_iter().flatten().flatten();
        entries
            .filter_map(|entry| entry.file_name().to_str()?.strip_prefix(prefix)?.parse().ok())
            .collect()
    }
}
