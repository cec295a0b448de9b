//! What the arithmetic is told about a pipeline.

use std::fmt;

use serde::{Deserialize, Serialize};
use stagefit_model::{Dtype, Geometry, Weights};
use stagefit_units::{Bytes, CpuSet, StageId};

use crate::Engine;

/// An engine, and its stages in the order in which they start.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Pipeline {
    /// The server.
    pub engine: Engine,
    /// The stages.
    pub stages: Vec<Stage>,
}

impl Pipeline {
    /// A pipeline of these stages.
    pub fn new(engine: Engine, stages: Vec<Stage>) -> Self {
        Self { engine, stages }
    }

    /// A copy in which `edit` has changed the stage at `index`.
    pub(crate) fn with(&self, index: usize, edit: impl FnOnce(&mut Stage)) -> Self {
        let mut copy = self.clone();
        edit(&mut copy.stages[index]);
        copy
    }
}

/// How a stage uses memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// It fills its fraction of the device with a KV cache.
    Autoregressive,
    /// It runs one pass and has no cache, as a vocoder does. It takes only what it uses.
    Generation,
    /// A diffusion model. It takes only what it uses.
    Diffusion,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Autoregressive => "autoregressive",
            Self::Generation => "generation",
            Self::Diffusion => "diffusion",
        })
    }
}

/// One stage. Whatever is `None` is unknown.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Stage {
    /// Its `stage_id`.
    pub id: StageId,
    /// What its pipeline calls it, such as `talker`.
    pub name: Option<String>,
    /// How it uses memory.
    pub kind: Option<Kind>,
    /// The shape of an autoregressive stage's model.
    pub geometry: Option<Geometry>,
    /// Its weights, over all the ranks of one replica.
    pub weights: Option<StageWeights>,
    /// What a stage without a cache works in.
    pub workspace: Option<Workspace>,
    /// What the user has set.
    pub settings: Settings,
    /// For each replica, the logical device of each rank.
    pub devices: Vec<Vec<usize>>,
    /// Figures from a run, which replace estimates.
    pub measured: Measured,
}

impl Stage {
    /// A stage on device 0, of which nothing is known.
    pub fn new(id: StageId) -> Self {
        Self {
            id,
            name: None,
            kind: None,
            geometry: None,
            weights: None,
            workspace: None,
            settings: Settings::default(),
            devices: vec![vec![0]],
            measured: Measured::default(),
        }
    }

    pub(crate) fn has_cache(&self) -> bool {
        self.kind == Some(Kind::Autoregressive)
    }
}

/// `stage 0 (talker)`.
impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "stage {}", self.id)?;
        self.name.as_ref().map_or(Ok(()), |name| write!(f, " ({name})"))
    }
}

/// What is known of a stage's weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StageWeights {
    /// Their size once loaded, whatever the dtype.
    Given(Bytes),
    /// Their tensors, whose size follows the dtype.
    Tensors(Weights),
}

/// An estimate of what a stage without a cache takes beside its weights, on each rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Workspace {
    /// The peak of its intermediate tensors, at 16 bits.
    pub activation: Bytes,
    /// Its CUDA graphs, unless it runs eagerly.
    pub graphs: Bytes,
}

/// The engine's arguments that bear on memory. Whatever is `None` takes the engine's default.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the undocumented fields are the engine's arguments of that name")]
pub struct Settings {
    pub gpu_memory_utilization: Option<f64>,
    pub kv_cache_memory_bytes: Option<Bytes>,
    pub max_model_len: Option<u64>,
    pub max_num_seqs: Option<u64>,
    pub max_num_batched_tokens: Option<u64>,
    pub enforce_eager: Option<bool>,
    pub async_scheduling: Option<bool>,
    pub enable_chunked_prefill: Option<bool>,
    pub enable_prefix_caching: Option<bool>,
    pub disable_hybrid_kv_cache_manager: Option<bool>,
    pub tensor_parallel_size: u64,
    pub pipeline_parallel_size: u64,
    pub dtype: Option<Dtype>,
    pub block_size: Option<u64>,
    /// The size of a cached element, if `kv_cache_dtype` is not `auto`.
    pub kv_element_size: Option<Bytes>,
    /// The bits of a weight, if `quantization` packs them while they load.
    pub quantize_to_bits: Option<f64>,
    /// Whether `cudagraph_mode` is `NONE`.
    pub graphs_disabled: bool,
    /// Whether `max_model_len` may pass the model's own limit.
    pub allow_long_model_len: bool,
    /// On the CPU backend, the CPUs of each rank.
    pub cores: Vec<CpuSet>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            gpu_memory_utilization: None,
            kv_cache_memory_bytes: None,
            max_model_len: None,
            max_num_seqs: None,
            max_num_batched_tokens: None,
            enforce_eager: None,
            async_scheduling: None,
            enable_chunked_prefill: None,
            enable_prefix_caching: None,
            disable_hybrid_kv_cache_manager: None,
            tensor_parallel_size: 1,
            pipeline_parallel_size: 1,
            dtype: None,
            block_size: None,
            kv_element_size: None,
            quantize_to_bits: None,
            graphs_disabled: false,
            allow_long_model_len: false,
            cores: Vec::new(),
        }
    }
}

impl Settings {
    /// The ranks that hold one copy of the model.
    pub fn ranks(&self) -> u64 {
        self.tensor_parallel_size.saturating_mul(self.pipeline_parallel_size)
    }
}

/// What a run reported for the fullest rank of a stage.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Measured {
    /// The weights.
    pub weights: Option<Bytes>,
    /// The peak activation.
    pub activation: Option<Bytes>,
    /// The memory outside PyTorch's allocator.
    pub overhead: Option<Bytes>,
    /// The CUDA graphs.
    pub graphs: Option<Bytes>,
    /// The budget less the KV pool, which stands in for the parts that the run did not itemise.
    pub beside_pool: Option<Bytes>,
    /// A request's length and its KV bytes, for a stage whose geometry is unknown.
    pub request: Option<(u64, Bytes)>,
    /// The KV bytes of a token, for such a stage, if all its layers keep every token.
    pub token: Option<Bytes>,
    /// The size of the device, which the engine's default batch limits follow.
    pub device: Option<Bytes>,
    /// Whether a first start can peak higher than this run, whose compile was not cold.
    pub may_rise: bool,
    /// The settings of the run. If a stage's differ, the figures are scaled to them.
    pub settings: Option<Settings>,
}
