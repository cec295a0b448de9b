use std::fmt;

use serde::{Deserialize, Serialize};

/// The answer to "does it fit?". The order is from best to worst, so the verdict on a whole is the
/// maximum over its parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// It fits with room to spare.
    Fits,
    /// The margin is inside the error of the figures.
    Marginal,
    /// Nothing is violated, but a needed figure is missing.
    Unknown,
    /// A limit is exceeded.
    DoesNotFit,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Fits => "fits",
            Self::Marginal => "marginal",
            Self::Unknown => "unknown",
            Self::DoesNotFit => "does not fit",
        })
    }
}
