//! A rank's footprint before any measurement.

use stagefit_model::{Attention, CacheLayout, CacheOptions, Dtype, Loading};
use stagefit_units::{Basis, Bytes, Figure};

use super::{ACTIVATION_ERROR, Amount, Footprint, GRAPHS_ERROR, WEIGHTS_ERROR, WORKSPACE_ERROR};
use crate::{Engine, Limits, Settings, Stage, StageWeights, estimate};

const CPU_BLOCK_SIZE: u64 = 128;

/// One pipeline rank of a stage under some settings.
pub(super) struct Rank<'a> {
    pub(super) stage: &'a Stage,
    pub(super) settings: &'a Settings,
    pub(super) limits: Limits,
    pub(super) engine: Engine,
    pub(super) on_cpu: bool,
    /// The size of its device.
    pub(super) device: Bytes,
    pub(super) index: u64,
}

impl Rank<'_> {
    pub(super) fn predict(&self) -> Footprint {
        let (overhead, context, host) = if self.on_cpu {
            let engine_core = estimate::CPU_WORKER_PROCESS / self.settings.ranks();
            (estimate::CPU_WORKER_PROCESS, Bytes::ZERO, engine_core)
        } else {
            let context =
                estimate::context(self.stage.geometry.as_ref(), self.settings, self.device);
            let overhead = estimate::overhead(self.settings, self.engine, self.device);
            (overhead, context, estimate::CUDA_WORKER_PROCESS)
        };
        let layout = self.layout();
        Footprint {
            weights: self.weights(),
            activation: self.activation(),
            overhead: Amount::process(overhead),
            graphs: self.graphs(),
            context: if self.on_cpu { Amount::NONE } else { Amount::process(context) },
            host: Amount::process(host),
            request: self.request(layout.as_ref()),
            null_block: layout
                .as_ref()
                .filter(|_| self.engine.has_stricter_cache())
                .map_or(Bytes::ZERO, CacheLayout::block_bytes),
            layout,
            graphs_in_budget: self.engine.counts_graphs_in_budget(),
        }
    }

    fn weights(&self) -> Option<Amount> {
        let (model, pipeline_ranks) =
            (self.stage.geometry.as_ref(), self.settings.pipeline_parallel_size);
        let Figure { value, basis } = match self.stage.weights? {
            StageWeights::Given(all) => Figure::exact(all / self.settings.tensor_parallel_size),
            StageWeights::Tensors(tensors) => {
                let mut loading = Loading::new(self.limits.dtype);
                loading.tensor_ranks = self.settings.tensor_parallel_size;
                loading.quantize_to_bits = self.settings.quantize_to_bits;
                tensors.per_rank(loading, model)
            }
        };
        let share = model.map_or(1.0 / pipeline_ranks as f64, |model| {
            model.weight_share_of_rank(self.index, pipeline_ranks)
        });
        Some(if basis == Basis::Estimated || pipeline_ranks > 1 {
            Amount::estimated(value.scale(share), WEIGHTS_ERROR)
        } else {
            Amount::certain(value, basis)
        })
    }

    fn activation(&self) -> Option<Amount> {
        if !self.stage.has_cache() {
            let widening = if self.limits.dtype == Dtype::Float32 { 2 } else { 1 };
            return Some(Amount::estimated(
                self.stage.workspace?.activation * widening,
                WORKSPACE_ERROR,
            ));
        }
        let model = self.stage.geometry.as_ref()?;
        let samples = self.index + 1 == self.settings.pipeline_parallel_size;
        let peak = estimate::activation(model, self.settings, &self.limits, self.engine, samples);
        Some(Amount::estimated(peak, ACTIVATION_ERROR))
    }

    fn graphs(&self) -> Option<Amount> {
        let bytes = if !self.limits.graphs {
            return Some(Amount::NONE);
        } else if self.stage.has_cache() {
            let model = self.stage.geometry.as_ref()?;
            let layers = model.layers_of_rank(self.index, self.settings.pipeline_parallel_size);
            estimate::graphs(model, layers.len(), &self.limits)
        } else {
            self.stage.workspace?.graphs
        };
        Some(Amount::estimated(bytes, GRAPHS_ERROR))
    }

    fn layout(&self) -> Option<CacheLayout> {
        let model = self.stage.geometry.as_ref().filter(|_| self.stage.has_cache())?;
        let mut options = CacheOptions::new(self.limits.dtype);
        options.element_size = self.settings.kv_element_size;
        options.tensor_ranks = self.settings.tensor_parallel_size;
        options.layers =
            Some(model.layers_of_rank(self.index, self.settings.pipeline_parallel_size));
        options.frees_windows = self.settings.disable_hybrid_kv_cache_manager != Some(true);
        options.caches_prefixes =
            self.settings.enable_prefix_caching.unwrap_or(self.engine.has_stricter_cache());
        let large_blocks = self.on_cpu && matches!(model.attention, Attention::Grouped { .. });
        let default_block = if large_blocks { CPU_BLOCK_SIZE } else { options.block_size };
        options.block_size = self.settings.block_size.unwrap_or(default_block);
        Some(CacheLayout::new(model, &options))
    }

    fn request(&self, layout: Option<&CacheLayout>) -> Option<Bytes> {
        let length = self.limits.max_model_len;
        let Some(layout) = layout else {
            // A window or a state makes the cost of a request no multiple of its length.
            let measured = &self.stage.measured;
            let as_measured =
                measured.request.filter(|(then, _)| length.is_none_or(|now| now == *then));
            return as_measured.map(|(_, bytes)| bytes).or_else(|| Some(measured.token? * length?));
        };
        let overlapped = self.settings.async_scheduling != Some(false) && !self.on_cpu;
        let batches = if self.engine.has_stricter_cache() {
            self.settings.pipeline_parallel_size + u64::from(overlapped)
        } else {
            1
        };
        Some(layout.request_bytes(length?, batches * self.limits.max_num_batched_tokens))
    }
}
