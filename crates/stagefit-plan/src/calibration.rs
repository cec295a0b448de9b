//! Measurements from a start's log, in place of estimates.

use std::path::{Path, PathBuf};

use stagefit_deploy::EngineVersion;
use stagefit_model::{Dtype, Loading};
use stagefit_sizing::{Kind, Machine, Measured, Settings, Stage, StageWeights};
use stagefit_timeline::{CompileCache, Stage as Logged};
use stagefit_units::Bytes;

use crate::Error;

/// If a budget had to be assumed, and it leaves more than this unexplained, the run had another.
const MOST_UNITEMISED: Bytes = Bytes::gib(8);

/// Loaded weights within this factor of a checkpoint's are taken to be that checkpoint.
const SAME_WEIGHTS: f64 = 1.25;

/// The memory figures of one start.
#[derive(Clone, Debug)]
pub struct Calibration {
    path: PathBuf,
    stages: Vec<Logged>,
}

impl Calibration {
    /// Reads an engine's log, or a run folder that holds one. The start may have failed.
    pub fn read(path: &Path) -> Result<Self, Error> {
        Ok(Self { path: path.to_owned(), stages: stagefit_timeline::analyze(path)?.stages })
    }

    pub(crate) fn engine_version(&self) -> Option<EngineVersion> {
        self.stages.iter().find_map(|stage| stage.engine_version.as_ref()?.parse().ok())
    }

    /// Gives each stage its measurements, and returns what the user should know of them.
    pub(crate) fn apply(
        &self,
        stages: &mut [Stage],
        machine: &Machine,
    ) -> Result<Vec<String>, Error> {
        let has_figures = |logged: &&Logged| logged.weights_gib.or(logged.kv_cache_gib).is_some();
        let (mut notes, mut any) = (Vec::new(), false);
        for stage in stages {
            let Some(logged) =
                self.stages.iter().filter(has_figures).find(|it| it.stage_id == stage.id)
            else {
                notes.push(format!("{} has no figures for {stage}.", self.path.display()));
                continue;
            };
            any = true;
            if logged.kv_cache_gib.is_some() {
                stage.kind.get_or_insert(Kind::Autoregressive);
            }
            stage.measured = measured(logged, stage, machine);
            notes.push(self.describe(logged, stage));
            notes.extend(doubt_about_weights(logged, stage));
        }
        if any { Ok(notes) } else { Err(Error::NothingMeasured { path: self.path.clone() }) }
    }

    fn describe(&self, logged: &Logged, stage: &Stage) -> String {
        let of =
            logged.model.as_ref().map(|model| format!(", a start of {model}")).unwrap_or_default();
        let compile = match logged.compile_cache {
            Some(CompileCache::Warm) => {
                "Its compile cache was warm. A first start can peak higher, so the margin must still cover a quarter of the activation."
            }
            Some(_) => "Its compile was cold, so the figures cover a first start.",
            None => "It shows no compile, warm or cold.",
        };
        format!("The figures of {stage} are calibrated from {}{of}. {compile}", self.path.display())
    }
}

/// A log names its model by a path or an alias, so only the size can show that it was another.
fn doubt_about_weights(logged: &Logged, stage: &Stage) -> Option<String> {
    let StageWeights::Tensors(tensors) = stage.weights? else { return None };
    let mut loading = Loading::new(stage.settings.dtype.unwrap_or(Dtype::Bfloat16));
    loading.quantize_to_bits = stage.settings.quantize_to_bits;
    // Without a cache, what a stage loads is only roughly its checkpoint.
    let own = tensors.per_rank(loading, Some(stage.geometry.as_ref()?)).value;
    let loaded = Bytes::from_gib(logged.weights_gib?) * logged.ranks.unwrap_or(1).into();
    (own.max(loaded) > own.min(loaded).scale(SAME_WEIGHTS)).then(|| {
        format!(
            "That start loaded {loaded} of weights, but those of {stage} come to {own}. Check that \
             it had the same model, dtype and quantisation."
        )
    })
}

fn measured(logged: &Logged, stage: &Stage, machine: &Machine) -> Measured {
    let bytes = |gib: Option<f64>| gib.map(Bytes::from_gib);
    let mut measured = Measured::default();
    measured.weights = bytes(logged.weights_gib);
    measured.activation = bytes(logged.activation_gib);
    measured.overhead = bytes(logged.non_torch_gib);
    measured.graphs = bytes(logged.graphs_gib);
    measured.device = bytes(logged.device_total_gib);
    measured.beside_pool = beside_pool(logged, stage, machine);
    measured.may_rise = logged.compile_cache == Some(CompileCache::Warm);
    measured.settings = Some(settings_of_run(logged, &stage.settings));
    if stage.geometry.is_none() {
        measured.token = logged.kv_bytes_per_token();
        measured.request = request(logged);
    }
    measured
}

/// What the log does not state is taken to have been as it is now.
fn settings_of_run(logged: &Logged, now: &Settings) -> Settings {
    let believable = |count: Option<u64>| count.filter(|count| (1..1 << 30).contains(count));
    let mut then = now.clone();
    then.max_num_seqs = believable(logged.max_num_seqs).or(now.max_num_seqs);
    then.max_num_batched_tokens =
        believable(logged.max_num_batched_tokens).or(now.max_num_batched_tokens);
    then.max_model_len = believable(logged.max_model_len).or(now.max_model_len);
    if let Some(ranks) =
        believable(logged.ranks.map(u64::from)).filter(|&ranks| ranks != now.ranks())
    {
        (then.tensor_parallel_size, then.pipeline_parallel_size) = (ranks, 1);
    }
    if logged.graphs_gib.is_some_and(|gib| gib > 0.0) {
        (then.enforce_eager, then.graphs_disabled) = (Some(false), false);
    }
    then
}

/// The pool over the concurrency holds for hybrid models too, unlike the pool over the tokens.
fn request(logged: &Logged) -> Option<(u64, Bytes)> {
    let each =
        Bytes::from_gib(logged.kv_cache_gib? / logged.max_concurrency.filter(|&it| it > 0.0)?);
    (each > Bytes::ZERO).then_some((logged.max_model_len?, each))
}

/// Most logs give only the weights and the pool. The budget then tells what the rest took.
fn beside_pool(logged: &Logged, stage: &Stage, machine: &Machine) -> Option<Bytes> {
    let is_budgeted =
        stage.settings.kv_cache_memory_bytes.is_none() && !matches!(machine, Machine::Cpu { .. });
    // vLLM-Omni prints a negative pool as 0.
    let pool = logged.kv_cache_gib.filter(|&gib| gib != 0.0 && is_budgeted)?;
    let card = || Some(machine.device(*stage.devices.first()?.first()?)?.total.as_gib());
    let fraction = logged.gpu_memory_utilization.or(stage.settings.gpu_memory_utilization)?;
    let asked = fraction * logged.device_total_gib.or_else(card)?;
    let budget = logged.device_free_gib.map_or(asked, |free| asked.min(free));
    let (rest, weights) = (Bytes::from_gib(budget - pool), Bytes::from_gib(logged.weights_gib?));
    let is_stated = logged.gpu_memory_utilization.and(logged.device_total_gib).is_some();
    (rest > weights && (is_stated || rest < weights + MOST_UNITEMISED)).then_some(rest)
}
