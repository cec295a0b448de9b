use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;

/// A release of vLLM-Omni, or of the vLLM whose number it shares. Suffixes such as `rc1` are
/// dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct EngineVersion(u32, u32, u32);

impl EngineVersion {
    /// The newest release whose source these rules were checked against, and the default.
    pub const LATEST: Self = Self::new(0, 30, 0);

    /// The release `major.minor.patch`.
    pub const fn new(major: u32, minor: u32, patch: u32) -> Self {
        Self(major, minor, patch)
    }

    /// Whether an overlay's `connectors` merge into its base's; earlier, they replaced them.
    pub(crate) fn merges_connectors(self) -> bool {
        self >= Self::new(0, 30, 0)
    }

    pub(crate) fn rejects_stage_args(self) -> bool {
        self >= Self::new(0, 30, 0)
    }

    pub(crate) fn default_memory_fraction(self) -> f64 {
        if self >= Self::new(0, 20, 0) { 0.92 } else { 0.9 }
    }
}

impl Default for EngineVersion {
    fn default() -> Self {
        Self::LATEST
    }
}

impl fmt::Display for EngineVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0, self.1, self.2)
    }
}

impl FromStr for EngineVersion {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let release = text.trim().trim_start_matches('v');
        let release = release.split(|c: char| !c.is_ascii_digit() && c != '.').next();
        let numbers = release.unwrap_or_default().trim_end_matches('.').split('.').map(str::parse);
        match numbers.collect::<Result<Vec<u32>, _>>().as_deref() {
            Ok(&[major, minor]) => Ok(Self(major, minor, 0)),
            Ok(&[major, minor, patch, ..]) => Ok(Self(major, minor, patch)),
            _ => Err(Error::BadVersion(text.to_owned())),
        }
    }
}

impl TryFrom<String> for EngineVersion {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<EngineVersion> for String {
    fn from(version: EngineVersion) -> Self {
        version.to_string()
    }
}
