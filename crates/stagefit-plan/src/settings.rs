//! From a stage of a deploy file to the settings and devices that the arithmetic takes.

use stagefit_deploy::{Device, Node, Setting, Stage};
use stagefit_hardware::Gpu;
use stagefit_model::{Dtype, Geometry};
use stagefit_sizing::Settings;
use stagefit_units::Bytes;

use crate::{Error, Hardware};

/// The CPU backend's older way to size the pool, in GiB. It outranks `kv_cache_memory_bytes`.
pub(crate) const CPU_POOL_VARIABLE: &str = "VLLM_CPU_KVCACHE_SPACE";
const LONG_LENGTH_VARIABLE: &str = "VLLM_ALLOW_LONG_MAX_MODEL_LEN";
const CORES_VARIABLE: &str = "VLLM_CPU_OMP_THREADS_BIND";
/// The variables of the launcher that bear on memory.
pub(crate) const VARIABLES: [&str; 2] = [CPU_POOL_VARIABLE, LONG_LENGTH_VARIABLE];

/// Keys that change what a stage takes in ways that the model of the engine does not follow.
const UNMODELLED: [&str; 10] = [
    "speculative_config",
    "enable_lora",
    "cpu_offload_gb",
    "num_gpu_blocks_override",
    "decode_context_parallel_size",
    "enable_expert_parallel",
    "enable_cpu_offload",
    "enable_layerwise_offload",
    "use_hsdp",
    "mamba_ssm_cache_dtype",
];

/// A variable as the stage's processes see it: the file's value, or else the launcher's.
pub(crate) fn variable<'a>(
    stage: &'a Stage,
    launcher: &'a [(String, String)],
    name: &str,
) -> Option<&'a str> {
    let set = stage.env.iter().chain(launcher).find(|(key, _)| key == name);
    set.map(|(_, value)| value.trim()).filter(|value| !value.is_empty())
}

pub(crate) fn read(
    stage: &Stage,
    launcher: &[(String, String)],
    on_cpu: bool,
) -> Result<Settings, Error> {
    let flag = |key| stage.get(key).and_then(|node| node.as_bool());
    let variable = |name| variable(stage, launcher, name);
    let cpu_pool = variable(CPU_POOL_VARIABLE).filter(|_| on_cpu).and_then(|gib| gib.parse().ok());
    let pool = cpu_pool.map(Bytes::gib).or(value(stage.kv_cache_memory_bytes.as_ref()));

    let mut settings = Settings::default();
    settings.gpu_memory_utilization = written(&stage.gpu_memory_utilization);
    // The engine takes a pool of zero bytes as none given.
    settings.kv_cache_memory_bytes = pool.filter(|&pool| pool > Bytes::ZERO);
    settings.max_model_len = value(stage.max_model_len.as_ref());
    settings.max_num_seqs = value(stage.max_num_seqs.as_ref());
    settings.max_num_batched_tokens = value(stage.max_num_batched_tokens.as_ref());
    settings.block_size = value(stage.block_size.as_ref());
    settings.enforce_eager = written(&stage.enforce_eager);
    settings.async_scheduling = value(stage.async_scheduling.as_ref());
    settings.enable_chunked_prefill = flag("enable_chunked_prefill");
    settings.enable_prefix_caching = flag("enable_prefix_caching");
    settings.disable_hybrid_kv_cache_manager = flag("disable_hybrid_kv_cache_manager");
    settings.tensor_parallel_size = stage.parallel.tensor.value.into();
    settings.pipeline_parallel_size = stage.parallel.pipeline.value.into();
    settings.dtype = dtype(stage)?;
    settings.kv_element_size = kv_element_size(stage)?;
    settings.quantize_to_bits = stage.quantization.as_ref().and_then(|method| bits(&method.value));
    settings.graphs_disabled =
        stage.get("compilation_config").is_some_and(|it| disables_graphs(&it));
    settings.allow_long_model_len = variable(LONG_LENGTH_VARIABLE)
        .is_some_and(|on| on == "1" || on.eq_ignore_ascii_case("true"));
    let cores = variable(CORES_VARIABLE).map(|ranks| ranks.split('|').map(str::parse).collect());
    settings.cores = cores.and_then(Result::ok).unwrap_or_default();
    Ok(settings)
}

fn value<T: Copy>(setting: Option<&Setting<T>>) -> Option<T> {
    setting.map(|setting| setting.value)
}

fn written<T: Copy>(setting: &Setting<T>) -> Option<T> {
    setting.is_set().then_some(setting.value)
}

fn dtype(stage: &Stage) -> Result<Option<Dtype>, Error> {
    let name = &stage.dtype.value;
    let known = "auto, bfloat16, float16 and float32";
    let refuse = |_| Error::Choice { stage: stage.id, key: "dtype", value: name.clone(), known };
    (name != "auto").then(|| name.parse().map_err(refuse)).transpose()
}

fn kv_element_size(stage: &Stage) -> Result<Option<Bytes>, Error> {
    match stage.kv_cache_dtype.value.as_str() {
        "auto" => Ok(None),
        "fp8" | "fp8_e4m3" | "fp8_e5m2" | "fp8_inc" | "int8" => Ok(Some(Bytes(1))),
        name => name.parse().map(|dtype: Dtype| Some(dtype.size())).map_err(|_| Error::Choice {
            stage: stage.id,
            key: "kv_cache_dtype",
            value: name.to_owned(),
            known: "auto, bfloat16, float16, fp8, fp8_e4m3 and fp8_e5m2",
        }),
    }
}

/// The methods that can quantise a plain checkpoint as it loads. The others need a packed one.
fn bits(method: &str) -> Option<f64> {
    match method {
        "fp8" => Some(8.0),
        "bitsandbytes" => Some(4.5),
        _ => None,
    }
}

fn disables_graphs(compilation: &Node) -> bool {
    let mode = compilation.get("cudagraph_mode");
    mode.is_some_and(|mode| {
        mode.as_u64() == Some(0) || mode.as_str().is_some_and(|it| it.eq_ignore_ascii_case("none"))
    })
}

/// For each replica, the logical device of each rank.
pub(crate) fn devices(stage: &Stage, hardware: &Hardware) -> Result<Vec<Vec<usize>>, Error> {
    let ranks = stage.ranks(None)?;
    let logical = |device: &Device, rank: u32| match device {
        _ if hardware.is_cpu() => 0,
        Device::Index(index) => *index as usize,
        Device::Named(uuid) => {
            let matches = |gpu: &Gpu| gpu.uuid.as_ref().is_some_and(|own| own.starts_with(uuid));
            hardware.gpus.iter().position(matches).unwrap_or(hardware.gpus.len())
        }
        Device::Cpu => rank as usize,
    };
    let replicas = ranks.chunk_by(|a, b| a.replica == b.replica);
    Ok(replicas
        .map(|ranks| ranks.iter().map(|it| logical(&it.logical, it.rank)).collect())
        .collect())
}

/// The devices as the file writes them.
pub(crate) fn written_devices(stage: &Stage) -> String {
    let listed = |devices: &Setting<Vec<Device>>| {
        devices.value.iter().map(Device::to_string).collect::<Vec<_>>()
    };
    stage.devices.as_ref().map_or_else(|| "0".to_owned(), |devices| listed(devices).join(","))
}

/// What the file sets that the figures do not reflect.
pub(crate) fn caveats(stage: &Stage, model: Option<&Geometry>) -> Vec<String> {
    let is_on = |node: Node| node.as_bool() != Some(false) && node.as_f64().is_none_or(|n| n > 0.0);
    let unmodelled = UNMODELLED.into_iter().filter(|key| stage.get(key).is_some_and(is_on));
    let mut notes: Vec<String> = unmodelled
        .map(|key| format!("Stage {} sets {key}, which the figures leave out.", stage.id))
        .collect();
    let is_plain = model.is_some_and(|model| model.quantization.is_none());
    if let Some(method) =
        stage.quantization.as_ref().filter(|it| is_plain && bits(&it.value).is_none())
    {
        notes.push(format!(
            "Stage {} sets quantization to {}, but its checkpoint is not quantised. The figures are for the checkpoint as it is.",
            stage.id, method.value
        ));
    }
    if stage.max_model_len_is_auto {
        notes.push(format!(
            "Stage {} has max_model_len -1, so the engine would shorten it to fit. The figures are for the model's whole length.",
            stage.id
        ));
    }
    notes
}
