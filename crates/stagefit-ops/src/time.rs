use std::ops::Add;

use serde::{Deserialize, Serialize, Serializer};

/// A stretch of device time. A mean over devices may have a fraction, which is kept in sums and
/// rounded only when the figure is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Deserialize)]
#[serde(transparent)]
pub struct Nanoseconds(pub f64);

impl Nanoseconds {
    /// The nearest whole number of nanoseconds.
    pub fn whole(self) -> u64 {
        self.0.round() as u64
    }

    /// The same time in seconds.
    pub fn seconds(self) -> f64 {
        self.0 / 1e9
    }

    /// This time as a fraction of `whole`, unless that is zero.
    pub fn fraction_of(self, whole: Self) -> Option<f64> {
        (whole.0 > 0.0).then(|| self.0 / whole.0)
    }
}

impl Add for Nanoseconds {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Serialize for Nanoseconds {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(self.whole())
    }
}

/// An `Option<f64>` in half the space, since a report has millions of them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reading(f64);

impl Reading {
    pub(crate) fn get(self) -> Option<f64> {
        (!self.0.is_nan()).then_some(self.0)
    }
}

impl From<Option<f64>> for Reading {
    fn from(value: Option<f64>) -> Self {
        Self(value.unwrap_or(f64::NAN))
    }
}
