//! The model of the engine: what a rank takes beside its weights and its KV pool. Activation is
//! the tensors that the engine's profiling run allocates; the rest was read from published
//! logs, most of them of H100s.

use stagefit_model::{Attention, Geometry};
use stagefit_units::Bytes;

use crate::{Engine, Limits, Settings};

/// cuBLAS takes its workspace from PyTorch's allocator.
const CUBLAS_WORKSPACE: Bytes = Bytes::mib(32);
/// The top-k kernel keeps a row of the vocabulary for each multiprocessor, of which an H100 has 132.
const TOP_K_ROWS: u64 = 132;
const FLOAT32: Bytes = Bytes(4);
const CUDA_CONTEXT: Bytes = Bytes::mib(522);

/// The front end: the API server and, in vLLM-Omni, the orchestrator.
pub(crate) const FRONT_END_PROCESS: Bytes = Bytes::mib(768);
/// The host memory of a rank that has loaded the CUDA libraries.
pub(crate) const CUDA_WORKER_PROCESS: Bytes = Bytes::mib(1280);
/// A rank of the CPU backend without its tensors. The engine core beside it is as large.
pub(crate) const CPU_WORKER_PROCESS: Bytes = Bytes::mib(704);

/// The profiling run's peak on one pipeline rank: a forward pass over a full batch of tokens or,
/// on the last rank, the sampler over a full batch of requests, whichever is larger.
pub(crate) fn activation(
    model: &Geometry,
    settings: &Settings,
    limits: &Limits,
    engine: Engine,
    samples: bool,
) -> Bytes {
    let column = limits.dtype.size() * limits.max_num_batched_tokens;
    let hidden = column * model.hidden_size;
    let forward = hidden * 4 + widest_layer(model, settings, limits);
    let sampling = if samples { hidden + sampler(model, limits, engine) } else { Bytes::ZERO };
    // A pipeline rank keeps the hidden state and the residual that it passes on or receives.
    let handed_on = hidden * if settings.pipeline_parallel_size > 1 { 2 } else { 0 };
    let encoder_cache = hidden * u64::from(model.multimodal);
    let expert_workspace = column * expert_workspace_width(model, settings);
    forward.max(sampling) + handed_on + encoder_cache + expert_workspace + CUBLAS_WORKSPACE
}

/// An MLP's gate, up and product; or latent attention's expansion of a chunk of context.
fn widest_layer(model: &Geometry, settings: &Settings, limits: &Limits) -> Bytes {
    let element = limits.dtype.size();
    let mlp = element * limits.max_num_batched_tokens * 3 * model.mlp_width;
    let expansion = match model.attention {
        Attention::Latent { expanded_head_size, .. } => {
            let wanted = (8 * limits.max_model_len.unwrap_or(0)).max(64 * limits.max_num_seqs);
            element * wanted.min(1 << 16) * model.heads * expanded_head_size
        }
        _ => Bytes::ZERO,
    };
    mlp.max(expansion) / settings.tensor_parallel_size
}

/// Every rank gathers whole logits, so this does not shrink with tensor parallelism.
fn sampler(model: &Geometry, limits: &Limits, engine: Engine) -> Bytes {
    let (element, requests) = (limits.dtype.size(), limits.max_num_seqs);
    // Beside the logits in the model's dtype: their float32 copy, the probabilities and the noise.
    // A sort adds sorted values, 64-bit indices and scratch copies of both.
    let (copies, kernel_rows) =
        if engine.samples_without_sorting() { (3, requests.min(TOP_K_ROWS)) } else { (9, 0) };
    let rows = (element + FLOAT32 * copies) * requests + FLOAT32 * kernel_rows;
    rows * model.vocab_size + element * requests * model.hidden_size
}

/// The fused expert kernels keep two buffers for good. Those for mxfp4 allocate as they go.
fn expert_workspace_width(model: &Geometry, settings: &Settings) -> u64 {
    let fused = model.experts.filter(|_| model.quantization.as_deref() != Some("mxfp4"));
    fused.map_or(0, |experts| {
        let width = experts.width / settings.tensor_parallel_size;
        experts.per_token * (width.max(model.hidden_size) + (2 * width).max(model.hidden_size))
    })
}

/// Memory outside PyTorch's allocator that the budget pays for: kernels, and collectives' buffers.
pub(crate) fn overhead(settings: &Settings, engine: Engine, device: Bytes) -> Bytes {
    match (settings.tensor_parallel_size, settings.pipeline_parallel_size) {
        (3.., _) => collective(Bytes::mib(2200), device),
        (2, _) => collective(Bytes::mib(2120), device),
        (_, 2..) => Bytes::mib(72),
        _ if engine.loads_kernels_while_profiling() => Bytes::mib(256),
        _ => Bytes::mib(133),
    }
}

/// What a process holds before the engine takes its first reading: the CUDA context and, with
/// several ranks, NCCL's communicators. Experts add a communicator.
pub(crate) fn context(model: Option<&Geometry>, settings: &Settings, device: Bytes) -> Bytes {
    let has_experts = model.is_some_and(|model| model.experts.is_some());
    let communicators = match settings.ranks() {
        1 => Bytes::ZERO,
        _ if has_experts => Bytes::mib(1526),
        _ => Bytes::mib(1014),
    };
    CUDA_CONTEXT + collective(communicators, device)
}

/// Buffers for collectives, from their size on an H100. Logs of cards of 24 to 48 GB show a third
/// of that or less. The scale has no step, so that a slightly larger card is never the worse one.
fn collective(on_h100: Bytes, device: Bytes) -> Bytes {
    let (small, h100) = (Bytes::gib(24), Bytes::gib(79));
    on_h100.scale(device.clamp(small, h100).fraction_of(h100))
}

/// The CUDA graphs of a rank with `layers` layers, which grow with the batch sizes captured.
pub(crate) fn graphs(model: &Geometry, layers: usize, limits: &Limits) -> Bytes {
    const LARGEST_CAPTURE: u64 = 512;
    let largest = (2 * limits.max_num_seqs).min(limits.max_num_batched_tokens).min(LARGEST_CAPTURE);
    let experts = Bytes::mib(if model.experts.is_some() { 400 } else { 0 });
    let for_all_sizes = Bytes::mib(300) + Bytes::mib(15) * layers as u64 + experts;
    Bytes::mib(100) + for_all_sizes * captured_sizes(largest) / captured_sizes(LARGEST_CAPTURE)
}

/// The engine captures 1, 2 and 4, then every 8 up to 256, then every 16.
fn captured_sizes(largest: u64) -> u64 {
    u64::from(largest.ilog2() + 1).min(3) + largest.min(256) / 8 + largest.saturating_sub(256) / 16
}
