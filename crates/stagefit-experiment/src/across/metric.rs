//! The figures that can be compared.

use std::fmt;

use serde::Serialize;
use stagefit_units::Bytes;

use crate::Row;

/// A figure of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Metric {
    /// The time to ready.
    Start,
    /// The first request's time to its first audio or token.
    FirstRequest,
    /// The time to first audio, after the warm-up.
    FirstAudio,
    /// The earliest start from which playback never runs dry.
    PlaybackStart,
    /// The real-time factor.
    Rtf,
    /// The time to first token, after the warm-up.
    FirstToken,
    /// The pace of text.
    TokensPerS,
    /// Peak host memory.
    Memory,
    /// Peak GPU memory.
    GpuMemory,
}

/// What a [`Metric`] is counted in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Unit {
    /// Seconds.
    Seconds,
    /// Bytes.
    Bytes,
    /// A ratio of two times.
    Ratio,
    /// Tokens a second.
    TokensPerSecond,
}

impl Metric {
    /// Every metric, in the order of a table.
    pub(super) const ALL: &[Self] = &[
        Self::Start,
        Self::FirstRequest,
        Self::FirstAudio,
        Self::PlaybackStart,
        Self::Rtf,
        Self::FirstToken,
        Self::TokensPerS,
        Self::Memory,
        Self::GpuMemory,
    ];

    /// What it is counted in.
    pub(super) fn unit(self) -> Unit {
        match self {
            Self::Rtf => Unit::Ratio,
            Self::TokensPerS => Unit::TokensPerSecond,
            Self::Memory | Self::GpuMemory => Unit::Bytes,
            _ => Unit::Seconds,
        }
    }

    /// Its name in flags and in JSON.
    pub(super) fn key(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::FirstRequest => "first-request",
            Self::FirstAudio => "first-audio",
            Self::PlaybackStart => "playback-start",
            Self::Rtf => "rtf",
            Self::FirstToken => "first-token",
            Self::TokensPerS => "tokens-per-s",
            Self::Memory => "memory",
            Self::GpuMemory => "gpu-memory",
        }
    }

    /// How much worse `difference` makes it; negative if better.
    pub(super) fn worsening(self, difference: f64) -> f64 {
        if self == Self::TokensPerS { -difference } else { difference }
    }

    /// A run's figure. The Python scripts know host memory only as summed resident sizes, so
    /// against them both sides give that.
    pub(super) fn of(self, row: &Row, as_scripts: bool) -> Option<f64> {
        let seconds = |ms: Option<f64>| ms.map(|ms| ms / 1e3);
        let bytes = |bytes: Option<Bytes>| bytes.map(|bytes| bytes.0 as f64);
        match self {
            Self::Start => row.init_s,
            Self::FirstRequest => seconds(row.first_output_ms()),
            Self::FirstAudio => seconds(row.ttfa_p50),
            Self::PlaybackStart => seconds(row.playback_start_p50),
            Self::Rtf => row.rtf_total_p50,
            Self::FirstToken => seconds(row.ttft_p50),
            Self::TokensPerS => row.tokens_per_s_p50,
            Self::Memory if as_scripts => bytes(row.peak_rss_gib.map(Bytes::from_gib)),
            Self::Memory => bytes(row.peak_memory_bytes),
            Self::GpuMemory => {
                bytes(row.peak_gpu_mib.or(row.gpu_mib).filter(|&mib| mib > 0).map(Bytes::mib))
            }
        }
    }

    /// The figure of each request, where the run's figure is a median over several.
    pub(super) fn by_request(self, row: &Row) -> Option<Vec<f64>> {
        let (key, per_unit) = match self {
            Self::FirstAudio => ("ttfa_p50", 1e3),
            Self::PlaybackStart => ("playback_start_p50", 1e3),
            Self::FirstToken => ("ttft_p50", 1e3),
            Self::Rtf => ("rtf_total_p50", 1.0),
            Self::TokensPerS => ("tokens_per_s_p50", 1.0),
            _ => return None,
        };
        let values = row.samples.get(key).filter(|values| values.len() > 1)?;
        Some(values.iter().map(|value| value / per_unit).collect())
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TokensPerS => f.pad("tokens/s"),
            Self::GpuMemory => f.pad("GPU memory"),
            _ => f.pad(&self.key().replace('-', " ")),
        }
    }
}
