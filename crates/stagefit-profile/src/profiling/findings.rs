//! From a finished run to its summary.

use std::collections::BTreeMap;
use std::path::PathBuf;

use stagefit_runner::{Record, Status};
use stagefit_units::Bytes;

use super::gpu::Sampled;
use super::summary::STATES;
use super::trace::Span;
use super::{Metadata, Options, Outcome, Saving, Stage, Summary, Throughput, Trace, Warning};
use crate::agent::Notes;
use crate::error::SCHEMA;
use crate::spool::{Tally, Times};
use crate::{Hook, Unmatched};

const NS_PER_MS: f64 = 1e6;
const NS_PER_S: f64 = 1e9;
/// With less of the run inside stages, the real bottleneck may well be outside them.
const LITTLE_HOOKED: f64 = 0.5;

/// Everything that was observed.
pub(super) struct Observed<'a> {
    pub(super) options: &'a Options,
    /// The plan's hooks, by site.
    pub(super) hooks: Vec<&'a Hook>,
    pub(super) record: Record,
    pub(super) notes: Notes,
    pub(super) tally: Tally,
    pub(super) card: Option<Sampled>,
    pub(super) console_log: PathBuf,
    pub(super) origin_ns: u64,
}

impl Observed<'_> {
    pub(super) fn trace(&self) -> Trace {
        let spans = self.tally.longest().filter_map(|(process, stretch)| {
            let process = &self.tally.processes[process].0;
            let pid = process.split('-').next()?.parse().ok()?;
            Some(Span { pid, stage: self.stage_name(process, stretch.site)?.to_owned(), stretch })
        });
        Trace::new(spans.collect(), self.tally.stretches, self.origin_ns)
    }

    pub(super) fn summary(mut self) -> Summary {
        let times = self.take_times();
        let stages = self.stages(&times);
        let slowest = times.iter().max_by_key(|(_, times)| times.self_ns);
        let throughput = self.throughput(&times);
        let was_called =
            |_, hook: &Hook| hook.stage.as_ref().is_some_and(|it| times.contains_key(it));
        Summary {
            schema: SCHEMA,
            bottleneck: slowest.map(|(name, _)| name.clone()),
            saving: slowest.map(|(_, times)| saving(times, self.record.wall_s)),
            root: self.options.hooks.root().map(str::to_owned),
            metadata: self.metadata(throughput.as_ref()),
            throughput,
            unmatched_hooks: match self.notes.python {
                Some(_) => Unmatched::among(self.hooks.iter().copied(), &self.notes, was_called),
                None => Vec::new(),
            },
            warnings: self.warnings(&stages),
            stages,
            gpu_telemetry: self.card.map(|card| card.telemetry).unwrap_or_default(),
            argv: self.record.command,
        }
    }

    fn stage_name(&self, process: &str, site: u32) -> Option<&str> {
        match self.hooks.get(site as usize) {
            Some(hook) => hook.stage.as_deref(),
            None => self.notes.stages.get(&(process.to_owned(), site)).map(String::as_str),
        }
    }

    fn take_times(&mut self) -> BTreeMap<String, Times> {
        let mut by_stage = BTreeMap::<String, Times>::new();
        for (process, sites) in std::mem::take(&mut self.tally.processes) {
            for (site, times) in sites {
                if let Some(name) = self.stage_name(&process, site) {
                    by_stage.entry(name.to_owned()).or_default().merge(times);
                }
            }
        }
        by_stage
    }

    fn stages(&self, times: &BTreeMap<String, Times>) -> Vec<Stage> {
        let hooks = &self.options.hooks;
        let root_ms = hooks.root().and_then(|root| times.get(root)?.totals_ns.figures(NS_PER_MS));
        let root_ms = root_ms.map(|root| root.sum).filter(|&sum| sum > 0.0);
        let stage = |(name, times): (&String, &Times)| {
            let ms = times.totals_ns.figures(NS_PER_MS)?;
            Some(Stage {
                stage: name.clone(),
                calls: ms.count,
                total_seconds: ms.sum / 1e3,
                self_seconds: Some(times.self_ns as f64 / NS_PER_S),
                average_ms: ms.mean,
                p50_ms: ms.p50,
                p95_ms: ms.p95,
                maximum_ms: ms.max,
                percent_of_extract: root_ms.map(|root_ms| ms.sum / root_ms * 100.0),
                unfinished_calls: times.cut_short,
                advice: hooks.advice.get(name).map(|advice| advice.trim().to_owned()),
            })
        };
        let mut stages: Vec<Stage> = times.iter().filter_map(stage).collect();
        stages.sort_by(|a, b| b.total_seconds.total_cmp(&a.total_seconds));
        stages
    }

    /// The count over the root's time, or without a root over the counted stage's.
    fn throughput(&self, times: &BTreeMap<String, Times>) -> Option<Throughput> {
        let counter = self.options.hooks.throughput.as_ref()?;
        let own = times.get(&counter.stage)?;
        let basis = self.options.hooks.root().and_then(|root| times.get(root)).unwrap_or(own);
        let seconds = basis.totals_ns.figures(NS_PER_S)?.sum.min(extent_s(basis));
        Throughput::new(&counter.unit, own.counted?, seconds)
    }

    fn metadata(&self, throughput: Option<&Throughput>) -> Metadata {
        let Self { record, notes, card, .. } = self;
        let peak_mib = |pick: fn(&(Bytes, Bytes)) -> Bytes| {
            notes.cuda_peaks.values().map(|peaks| pick(peaks).as_mib()).reduce(|a, b| a + b)
        };
        let error = ending(record, notes.crash.as_deref());
        Metadata {
            status: if error.is_none() { Outcome::Ok } else { Outcome::Error },
            error,
            run_status: Some(record.status),
            returncode: record.returncode,
            num_states: throughput.filter(|it| it.unit == STATES).map(|it| it.count as u64),
            physical_gpu_id: card.as_ref().map(|card| card.gpu.index),
            visible_cuda_device: card.as_ref().map(|card| card.logical),
            gpu_name: card.as_ref().map(|card| card.gpu.name.clone()),
            python_version: notes.python.clone(),
            torch_version: notes.torch.clone(),
            torch_cuda_version: notes.torch_cuda.clone(),
            overall_seconds: record.wall_s,
            cpu_user_seconds: Some(record.cpu_user_s),
            cpu_system_seconds: Some(record.cpu_system_s),
            max_rss_kib: Some(record.max_rss_bytes.0 / 1024),
            peak_memory_bytes: Some(record.peak_memory_bytes),
            peak_cuda_allocated_mib: peak_mib(|peaks| peaks.0),
            peak_cuda_reserved_mib: peak_mib(|peaks| peaks.1),
            console_log: Some(self.console_log.clone()),
            gpu_log: card.as_ref().map(|card| card.log.clone()),
        }
    }

    fn warnings(&self, stages: &[Stage]) -> Vec<Warning> {
        let Self { notes, options, .. } = self;
        let (in_python, timed) = (notes.python.is_some(), !stages.is_empty());
        let by_modules = options.torch_modules.is_some();
        let hooked_s: f64 = stages.iter().filter_map(|stage| stage.self_seconds).sum();
        let fraction = hooked_s / self.record.wall_s;
        let conditions = [
            (!in_python, Warning::NoPython),
            (in_python && self.hooks.is_empty() && !by_modules, Warning::NoHooks),
            (in_python && by_modules && notes.stages.is_empty(), Warning::NoTorchModules),
            (notes.synced, Warning::CudaSynchronised),
            (timed && !notes.synced && !notes.cuda_peaks.is_empty(), Warning::CudaUnsynchronised),
            (self.tally.concurrent, Warning::Concurrent),
            (timed && fraction < LITTLE_HOOKED, Warning::LittleHooked { fraction }),
        ];
        let errors = notes.errors.iter().map(|it| Warning::AgentError { message: it.clone() });
        conditions.into_iter().filter(|(holds, _)| *holds).map(|it| it.1).chain(errors).collect()
    }
}

fn extent_s(times: &Times) -> f64 {
    times.extent_ns.as_ref().map_or(0.0, |extent| (extent.end - extent.start) as f64 / NS_PER_S)
}

/// Calls that ran side by side may add up to more than the time that passed.
fn saving(times: &Times, wall_s: f64) -> Saving {
    let at_most_seconds = (times.self_ns as f64 / NS_PER_S).min(extent_s(times)).min(wall_s);
    let speedup_at_most = Some(wall_s / (wall_s - at_most_seconds)).filter(|it| it.is_finite());
    Saving { at_most_seconds, speedup_at_most }
}

/// How a run ended, unless it ended well.
pub(crate) fn ending(record: &Record, exception: Option<&str>) -> Option<String> {
    Some(match (record.status, record.returncode, exception) {
        (Status::Ok, ..) => return None,
        (Status::Failed, Some(code @ ..0), _) => format!("killed by signal {}", -code),
        (Status::Failed, _, Some(exception)) => exception.to_owned(),
        (Status::Failed, Some(code), None) => format!("exit status {code}"),
        (status, ..) => record.stop_reason.clone().unwrap_or_else(|| status.to_string()),
    })
}
