use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Which server accounts for the memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Flavour {
    /// `vllm serve`: it refuses to start if less is free than its fraction asks for.
    Vllm,
    /// vLLM-Omni: a stage takes what is free, and warns.
    Omni,
}

/// A release of the engine, as far as its minor number. vLLM-Omni's follow vLLM's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Version(u32, u32);

impl Version {
    /// The newest release whose source the model follows.
    pub const LATEST: Self = Self(0, 30);
}

/// The server, and the behaviour that changes between its releases.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Engine {
    /// Which server it is.
    pub flavour: Flavour,
    /// Its release.
    pub version: Version,
    /// Whether stages start side by side, and so must pass vLLM-Omni's admission check.
    pub parallel_start: bool,
}

impl Engine {
    /// The latest plain vLLM.
    pub const fn vllm() -> Self {
        Self { flavour: Flavour::Vllm, version: Version::LATEST, parallel_start: false }
    }

    /// The latest vLLM-Omni.
    pub const fn omni() -> Self {
        Self { flavour: Flavour::Omni, ..Self::vllm() }
    }

    /// The `gpu_memory_utilization` of a stage that sets none.
    pub fn default_fraction(self) -> f64 {
        if self.version >= Version(0, 20) { 0.92 } else { 0.9 }
    }

    pub(crate) fn counts_graphs_in_budget(self) -> bool {
        self.flavour == Flavour::Vllm && self.version >= Version(0, 21)
    }

    /// Earlier releases sort the whole vocabulary for top-k and top-p.
    pub(crate) fn samples_without_sorting(self) -> bool {
        self.version >= Version(0, 17)
    }

    /// Later releases set up the attention kernels while they profile.
    pub(crate) fn loads_kernels_while_profiling(self) -> bool {
        self.version >= Version(0, 18)
    }

    /// By 0.30 a window leaves room for every batch in flight, hybrid models cache prefixes by
    /// default, and the check of the pool sets one block aside. 0.19 does none of these.
    pub(crate) fn has_stricter_cache(self) -> bool {
        self.version > Version(0, 19)
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self.flavour {
            Flavour::Vllm => "vLLM",
            Flavour::Omni => "vLLM-Omni",
        };
        write!(f, "{name} {}", self.version)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// Text that is not a release number.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a release number; write one such as 0.19.0")]
pub struct ParseVersionError(String);

impl FromStr for Version {
    type Err = ParseVersionError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = || {
            let (major, rest) = text.trim().trim_start_matches('v').split_once('.')?;
            let minor = rest.split(|c: char| !c.is_ascii_digit()).next()?;
            Some(Self(major.parse().ok()?, minor.parse().ok()?))
        };
        numbers().ok_or_else(|| ParseVersionError(text.to_owned()))
    }
}

impl TryFrom<String> for Version {
    type Error = ParseVersionError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Version> for String {
    fn from(version: Version) -> Self {
        version.to_string()
    }
}
