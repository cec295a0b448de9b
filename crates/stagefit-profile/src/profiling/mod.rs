//! One profiled run.

mod findings;
mod gpu;
mod summary;
mod trace;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::path::{self, Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{fs, thread};

use stagefit_runner::{Interrupt, LOG_FILE, Record, Run, Spec};

use findings::Observed;
pub(crate) use findings::ending;
use gpu::{Cards, Sampler};
pub use gpu::{GpuTelemetry, Spread};
pub use summary::{Metadata, Outcome, Saving, Stage, Summary, Throughput, Warning};
pub use trace::Trace;

use crate::agent::{Agent, Plan, PlannedHook};
use crate::spool::{self, Spool};
use crate::{Error, Hook, Hooks};

/// Also how closely the end of a killed process is known.
const SPOOL_PERIOD: Duration = Duration::from_millis(50);

/// What to profile, and how.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The program and its arguments. No shell is involved.
    pub command: Vec<OsString>,
    /// What to time. Hooks without a stage are passed over.
    pub hooks: Hooks,
    /// Where the summary, the console log and the card's readings go.
    pub log_dir: PathBuf,
    /// Also time torch modules, down to this depth within their model.
    pub torch_modules: Option<u32>,
    /// Whether hooks may synchronise CUDA.
    pub cuda_sync: bool,
    /// The one card to show to the program and to read, as `nvidia-smi` numbers it.
    pub gpu_id: Option<u32>,
    /// The time between readings of the cards.
    pub gpu_sample_period: Duration,
    /// When to end the program.
    pub timeout: Option<Duration>,
    /// How many of the longest spans to keep for a trace.
    pub trace_spans: usize,
}

impl Options {
    /// A profile that synchronises CUDA, reads the visible cards each second, and keeps no spans.
    pub fn new<A: Into<OsString>>(
        command: impl IntoIterator<Item = A>,
        hooks: Hooks,
        log_dir: impl Into<PathBuf>,
    ) -> Self {
        Self {
            command: command.into_iter().map(Into::into).collect(),
            hooks,
            log_dir: log_dir.into(),
            torch_modules: None,
            cuda_sync: true,
            gpu_id: None,
            gpu_sample_period: Duration::from_secs(1),
            timeout: None,
            trace_spans: 0,
        }
    }

    fn plan<'a>(&'a self, hooks: &[&'a Hook]) -> Plan<'a> {
        let planned = |&hook: &&'a Hook| {
            let stage = hook.stage.as_deref();
            let counter = self.hooks.throughput.as_ref().filter(|it| Some(&*it.stage) == stage);
            PlannedHook {
                stage,
                cuda_sync: self.cuda_sync && hook.cuda_sync.unwrap_or(true),
                reset_cuda_peak: hook.reset_cuda_peak,
                count: counter.map(|counter| &counter.count),
                ..PlannedHook::untimed(hook)
            }
        };
        Plan {
            hooks: hooks.iter().map(planned).collect(),
            torch_modules: self.torch_modules,
            torch_modules_sync: self.cuda_sync,
            recording: None,
        }
    }

    fn spec(&self, folder: &Path, agent: &Agent) -> Spec {
        let mut spec = Spec::new(&self.command, folder);
        spec.timeout = self.timeout;
        spec.inherit_stdin = true;
        agent.enter(&mut spec);
        if let Some(id) = self.gpu_id {
            // CUDA's own order puts the fastest card first, and need not be `nvidia-smi`'s.
            spec.set_env("CUDA_DEVICE_ORDER", "PCI_BUS_ID");
            spec.set_env("CUDA_VISIBLE_DEVICES", id.to_string());
        }
        spec
    }
}

/// A finished profile.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Profile {
    /// What it found.
    pub summary: Summary,
    /// Where that was written.
    pub summary_path: PathBuf,
    /// The spans that [`Options::trace_spans`] asked for.
    pub trace: Trace,
}

/// Runs a program with the hooks in place, copies its output to `console`, and writes a summary
/// however it ends.
pub fn profile(
    options: &Options,
    interrupt: &Interrupt,
    console: impl Write,
) -> Result<Profile, Error> {
    options.hooks.check_stages(options.torch_modules.is_some())?;
    if options.gpu_sample_period.is_zero() {
        return Err(Error::Refused("the period of GPU readings must be positive".to_owned()));
    }
    if let Some(program) = options.command.first() {
        stagefit_runner::find_program(program, None, None)?;
    }
    let cards = Cards::find(options.gpu_id)?;
    let hooks: Vec<&Hook> = options.hooks.list.iter().filter(|hook| hook.stage.is_some()).collect();
    let agent = Agent::unpack(&options.plan(&hooks))?;
    let files = Files::reserve(&options.log_dir, options.gpu_id)?;

    let mut sampler = cards.map(|cards| Sampler::new(cards, &files.gpu_log)).transpose()?;
    let mut spool = Spool::new(agent.spool(), options.trace_spans);
    let origin_ns = spool::now_ns();
    let run = Run::start(&options.spec(&files.run, &agent), interrupt)?;
    let record = watch(run, console, &mut spool, sampler.as_mut(), options.gpu_sample_period)?;

    let (tally, failure) = spool.finish();
    let mut notes = agent.notes();
    notes.errors.extend(failure.map(|error| format!("while reading the spool: {error}")));
    let card = sampler.and_then(|sampler| sampler.finish(record.gpu.as_ref()));
    let console_log = files.keep_console_log();
    let observed = Observed { options, hooks, record, notes, tally, card, console_log, origin_ns };
    let trace = observed.trace();
    let summary = observed.summary();
    stagefit_files::write_json(&files.summary, &summary)?;
    Ok(Profile { summary, summary_path: files.summary, trace })
}

fn watch(
    run: Run,
    console: impl Write,
    spool: &mut Spool,
    sampler: Option<&mut Sampler>,
    gpu_period: Duration,
) -> Result<Record, Error> {
    let ((keep_reading, reading), (keep_sampling, sampling)) = (mpsc::channel(), mpsc::channel());
    thread::scope(|scope| {
        scope.spawn(move || repeat(SPOOL_PERIOD, &reading, || spool.poll()));
        if let Some(sampler) = sampler {
            scope.spawn(move || repeat(gpu_period, &sampling, || sampler.sample()));
        }
        let _until_the_end = (keep_reading, keep_sampling);
        Ok(run.wait_echoing(console)?)
    })
}

/// Does `job` now and once a period, until the channel's sender is dropped.
fn repeat(period: Duration, channel: &Receiver<()>, mut job: impl FnMut()) {
    loop {
        let started = Instant::now();
        job();
        let rest = period.saturating_sub(started.elapsed());
        if channel.recv_timeout(rest) != Err(RecvTimeoutError::Timeout) {
            return;
        }
    }
}

/// A profile's files, named as `profile_bottleneck.py` names them.
struct Files {
    /// The runner's folder, for as long as the program runs.
    run: PathBuf,
    summary: PathBuf,
    gpu_log: PathBuf,
}

impl Files {
    /// Runs that start within one second get a number after the time.
    fn reserve(log_dir: &Path, gpu_id: Option<u32>) -> Result<Self, Error> {
        let folder = path::absolute(log_dir).map_err(Error::at(log_dir))?;
        fs::create_dir_all(&folder).map_err(Error::at(log_dir))?;
        let card = gpu_id.map(|id| format!("gpu{id}_")).unwrap_or_default();
        let stamp = format!("{card}{}", jiff::ZonedDateTime::now().strftime("%Y%m%d_%H%M%S"));
        let mut number = 1;
        loop {
            let tag = if number == 1 { stamp.clone() } else { format!("{stamp}_{number}") };
            let files = Self {
                run: folder.join(format!("running_{tag}")),
                summary: folder.join(format!("profile_{tag}.json")),
                gpu_log: folder.join(format!("gpu_{tag}.csv")),
            };
            if !files.summary.with_extension("log").exists() {
                match fs::create_dir(&files.run) {
                    Ok(()) => return Ok(files),
                    Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                    Err(error) => return Err(Error::at(log_dir)(error)),
                }
            }
            number += 1;
        }
    }

    /// Moves the log beside the summary if it can, and says where it is.
    fn keep_console_log(&self) -> PathBuf {
        let (written, kept) = (self.run.join(LOG_FILE), self.summary.with_extension("log"));
        if fs::rename(&written, &kept).is_err() {
            return written;
        }
        let _ = fs::remove_dir_all(&self.run);
        kept
    }
}
