use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Div, Mul};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, de};

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;
const TIB: u64 = 1 << 40;

/// An amount of memory. Arithmetic saturates, so a hostile figure cannot overflow.
///
/// It is written to JSON as a number of bytes, and read from a number or from text such as `8GiB`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(transparent)]
pub struct Bytes(pub u64);

impl Bytes {
    /// No memory.
    pub const ZERO: Self = Self(0);

    /// `count` × 1024 bytes.
    pub const fn kib(count: u64) -> Self {
        Self(count.saturating_mul(KIB))
    }

    /// `count` × 1024² bytes.
    pub const fn mib(count: u64) -> Self {
        Self(count.saturating_mul(MIB))
    }

    /// `count` × 1024³ bytes.
    pub const fn gib(count: u64) -> Self {
        Self(count.saturating_mul(GIB))
    }

    /// The whole number of bytes nearest to `gib` GiB; zero if that is negative.
    pub fn from_gib(gib: f64) -> Self {
        Self::gib(1).scale(gib)
    }

    /// This amount in MiB.
    pub fn as_mib(self) -> f64 {
        self.0 as f64 / MIB as f64
    }

    /// This amount in GiB.
    pub fn as_gib(self) -> f64 {
        self.0 as f64 / GIB as f64
    }

    /// This amount times `factor`, to the nearest byte.
    #[must_use]
    pub fn scale(self, factor: f64) -> Self {
        Self((self.0 as f64 * factor).round() as u64)
    }

    /// This amount as a fraction of `whole`.
    pub fn fraction_of(self, whole: Self) -> f64 {
        self.0 as f64 / whole.0 as f64
    }

    /// What is left after taking `other`; zero if that is more than there is.
    #[must_use]
    pub const fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Add for Bytes {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Bytes {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Mul<u64> for Bytes {
    type Output = Self;

    fn mul(self, count: u64) -> Self {
        Self(self.0.saturating_mul(count))
    }
}

impl Div<u64> for Bytes {
    type Output = Self;

    fn div(self, parts: u64) -> Self {
        Self(self.0 / parts)
    }
}

impl Sum for Bytes {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (unit, name, decimals) = match self.0 {
            TIB.. => (TIB, "TiB", 100.0),
            GIB.. => (GIB, "GiB", 100.0),
            MIB.. => (MIB, "MiB", if self.0 < 10 * MIB { 10.0 } else { 1.0 }),
            KIB.. => (KIB, "KiB", 10.0),
            _ => (1, "B", 1.0),
        };
        let rounded = (self.0 as f64 / unit as f64 * decimals).round() / decimals;
        f.pad(&format!("{rounded} {name}"))
    }
}

/// Text that is not a size.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a size; write a number and a unit, such as 8GiB or 512MiB")]
pub struct ParseBytesError(String);

impl FromStr for Bytes {
    type Err = ParseBytesError;

    /// `GiB` and a bare `G` are powers of 1024, and `GB` is a power of 1000. A number without a
    /// unit is refused, since `8` is rarely meant as eight bytes.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let refuse = || ParseBytesError(text.to_owned());
        let trimmed = text.trim();
        let digits = trimmed.find(|c: char| !c.is_ascii_digit() && c != '.');
        let (number, unit) = trimmed.split_at(digits.unwrap_or(trimmed.len()));
        let unit = match unit.trim_start().to_ascii_lowercase().as_str() {
            "" if number == "0" => 1,
            "b" => 1,
            "k" | "ki" | "kib" => KIB,
            "m" | "mi" | "mib" => MIB,
            "g" | "gi" | "gib" => GIB,
            "t" | "ti" | "tib" => TIB,
            "kb" => 1_000,
            "mb" => 1_000_000,
            "gb" => 1_000_000_000,
            "tb" => 1_000_000_000_000,
            _ => return Err(refuse()),
        };
        let size = Self(unit).scale(number.parse().map_err(|_| refuse())?);
        if size.0 == u64::MAX { Err(refuse()) } else { Ok(size) }
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(BytesVisitor)
    }
}

struct BytesVisitor;

impl de::Visitor<'_> for BytesVisitor {
    type Value = Bytes;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number of bytes, or a size such as \"8GiB\"")
    }

    fn visit_u64<E: de::Error>(self, count: u64) -> Result<Bytes, E> {
        Ok(Bytes(count))
    }

    fn visit_i64<E: de::Error>(self, count: i64) -> Result<Bytes, E> {
        let negative = |_| E::invalid_value(de::Unexpected::Signed(count), &self);
        u64::try_from(count).map(Bytes).map_err(negative)
    }

    fn visit_f64<E: de::Error>(self, count: f64) -> Result<Bytes, E> {
        if count.is_finite() && count >= 0.0 {
            Ok(Bytes(1).scale(count))
        } else {
            Err(E::invalid_value(de::Unexpected::Float(count), &self))
        }
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Bytes, E> {
        text.parse().map_err(E::custom)
    }
}
