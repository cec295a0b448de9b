//! A stage's settings once the engine has checked them and filled in its defaults.

use serde::{Deserialize, Serialize};
use stagefit_model::{Dtype, SplitError};
use stagefit_units::{Bytes, StageId};

use crate::{Engine, Flavour, Machine, Pipeline, Settings, Stage};

/// Far above any real setting, and low enough that products of them cannot overflow.
const MOST_TOKENS: u64 = 1 << 30;
const MOST_RANKS: u64 = 1024;

/// A setting that the engine would reject on any machine.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error(
        "stage {stage}: gpu_memory_utilization is {fraction}; it must be above 0 and at most 1"
    )]
    Fraction { stage: StageId, fraction: f64 },
    #[error("stage {stage}: {key} is {value}; it must be from 1 to {most}")]
    Count { stage: StageId, key: &'static str, value: u64, most: u64 },
    #[error(
        "stage {stage}: max_model_len is {length}, past the model's limit of {most}; shorten it, \
         or set VLLM_ALLOW_LONG_MAX_MODEL_LEN=1"
    )]
    TooLong { stage: StageId, length: u64, most: u64 },
    #[error("stage {stage}: {problem}")]
    Split { stage: StageId, problem: SplitError },
}

pub(crate) fn check(pipeline: &Pipeline) -> Result<(), Error> {
    pipeline.stages.iter().try_for_each(check_stage)
}

fn check_stage(Stage { id, settings, geometry, .. }: &Stage) -> Result<(), Error> {
    let stage = *id;
    if let Some(fraction) = settings.gpu_memory_utilization.filter(|&f| !(f > 0.0 && f <= 1.0)) {
        return Err(Error::Fraction { stage, fraction });
    }
    for (key, value, most) in [
        ("tensor_parallel_size", Some(settings.tensor_parallel_size), MOST_RANKS),
        ("pipeline_parallel_size", Some(settings.pipeline_parallel_size), MOST_RANKS),
        ("max_model_len", settings.max_model_len, MOST_TOKENS),
        ("max_num_seqs", settings.max_num_seqs, MOST_TOKENS),
        ("max_num_batched_tokens", settings.max_num_batched_tokens, MOST_TOKENS),
        ("block_size", settings.block_size, MOST_TOKENS),
    ] {
        if let Some(value) = value.filter(|value| !(1..=most).contains(value)) {
            return Err(Error::Count { stage, key, value, most });
        }
    }
    let Some(geometry) = geometry else { return Ok(()) };
    geometry
        .check_split(settings.tensor_parallel_size, settings.pipeline_parallel_size)
        .map_err(|problem| Error::Split { stage, problem })?;
    match settings.max_model_len.zip(geometry.max_length) {
        Some((length, most)) if length > most && !settings.allow_long_model_len => {
            Err(Error::TooLong { stage, length, most })
        }
        _ => Ok(()),
    }
}

/// The settings that a stage runs with.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Limits {
    /// Its fraction of each device.
    pub gpu_memory_utilization: f64,
    /// The tokens of the longest request; unknown if neither the file nor a model says.
    pub max_model_len: Option<u64>,
    /// The requests in a batch.
    pub max_num_seqs: u64,
    /// The tokens in a batch.
    pub max_num_batched_tokens: u64,
    /// What it computes in.
    pub dtype: Dtype,
    /// Whether it captures CUDA graphs.
    pub graphs: bool,
}

impl Limits {
    /// The engine's length for a model whose config states none.
    const FALLBACK_LENGTH: u64 = 2048;

    pub(crate) fn of(stage: &Stage, engine: Engine, machine: &Machine) -> Self {
        Self::under(&stage.settings, stage, engine, machine, None)
    }

    /// The limits under other settings, and on a device of another size.
    pub(crate) fn under(
        settings: &Settings,
        stage: &Stage,
        engine: Engine,
        machine: &Machine,
        device: Option<Bytes>,
    ) -> Self {
        let geometry = stage.geometry.as_ref();
        let own_length = geometry.map(|model| model.max_length.unwrap_or(Self::FALLBACK_LENGTH));
        let length = settings.max_model_len.or(own_length).map(|length| length.min(MOST_TOKENS));
        let (seqs, mut tokens) = batch_defaults(stage, engine, machine, device);
        if settings.enable_chunked_prefill == Some(false) {
            tokens = tokens.max(length.unwrap_or(0));
        }
        let whole_batch = length.map(|length| length * settings.max_num_seqs.unwrap_or(seqs));
        let tokens =
            settings.max_num_batched_tokens.unwrap_or(tokens.min(whole_batch.unwrap_or(tokens)));
        // `auto` narrows a float32 checkpoint to 16 bits.
        let saved = geometry.and_then(|model| model.dtype).filter(|&dtype| dtype != Dtype::Float32);
        let eager = settings.enforce_eager == Some(true) || settings.graphs_disabled;
        Self {
            gpu_memory_utilization: settings
                .gpu_memory_utilization
                .unwrap_or(engine.default_fraction()),
            max_model_len: length,
            max_num_seqs: settings.max_num_seqs.unwrap_or(seqs.min(tokens)),
            max_num_batched_tokens: tokens,
            dtype: settings.dtype.or(saved).unwrap_or(Dtype::Bfloat16),
            graphs: !eager && !machine.is_cpu(),
        }
    }
}

/// Requests and tokens in a batch. vLLM-Omni takes the defaults of vLLM's offline class, and not
/// those of its server.
fn batch_defaults(
    stage: &Stage,
    engine: Engine,
    machine: &Machine,
    device: Option<Bytes>,
) -> (u64, u64) {
    let offline = engine.flavour == Flavour::Omni;
    if machine.is_cpu() {
        let scale = stage.settings.ranks() * if offline { 2 } else { 1 };
        return (128 * scale, 2048 * scale);
    }
    let card = machine.first_of(stage);
    let total = device.or(card.map(|card| card.total)).unwrap_or_default();
    let product = card.and_then(|card| card.product.as_deref()).unwrap_or_default();
    if total >= Bytes::gib(160) {
        (1024, 16384)
    } else if total >= Bytes::gib(70) && !product.to_lowercase().contains("a100") {
        (1024, if offline { 16384 } else { 8192 })
    } else {
        (256, if offline { 8192 } else { 2048 })
    }
}
