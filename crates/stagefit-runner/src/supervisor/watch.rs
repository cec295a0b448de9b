//! One run, from launch to record.

use std::time::{Duration, Instant, SystemTime};

use stagefit_hardware::Isa;
use stagefit_units::Bytes;

use super::cleanup::{self, Cleanup, Reaper};
use super::contention::Contention;
use super::events::{Event, Events};
use super::gpu::GpuMeter;
use super::history::History;
use super::libraries::Libraries;
use super::memory::MemoryMeter;
use super::output_index::OutputIndex;
use super::pin::{Pinning, allowed_cpus};
use super::process::Snapshot;
use super::tree::Tree;
use super::view::MachineView;
use super::{guard, isa, launch, sys};
use crate::protocol::Launch;
use crate::record::SCHEMA;
use crate::{INDEX_FILE, Lever, Levers, Record, Sample, Secrets, Spec, Status};

/// How often the output's length is read at first, which is the resolution of its times.
const TICK: Duration = Duration::from_millis(25);
/// Waking up is much of the supervisor's cost, so later ticks are this many to the time so far.
const TICKS_PER_AGE: u32 = 400;
const SAMPLE_PERIOD: Duration = Duration::from_millis(100);
/// Affinities and the host's free memory are checked on every so many samples.
const SAMPLES_PER_PATROL: u32 = 4;
const LIBRARY_PERIOD: Duration = Duration::from_secs(1);
const LONGEST_LIBRARY_PERIOD: Duration = Duration::from_secs(20);
/// A tree that is over its memory must not go on growing through a long grace period.
const MEMORY_GRACE: Duration = Duration::from_millis(300);

struct Ending {
    status: Status,
    reason: Option<String>,
}

impl Ending {
    fn because(status: Status, reason: impl Into<String>) -> Self {
        Self { status, reason: Some(reason.into()) }
    }
}

pub(super) struct Watch<'a> {
    spec: &'a Spec,
    pid: i32,
    start: Instant,
    started_at: f64,
    secrets: Secrets,
    pinning: Option<Pinning>,
    contention: Contention,
    view: MachineView,
    output: OutputIndex,
    tree: Tree,
    memory: MemoryMeter,
    gpu: Option<GpuMeter>,
    libraries: Libraries,
    libraries_due: Duration,
    history: History,
    samples_taken: u32,
}

impl<'a> Watch<'a> {
    pub(super) fn launch(spec: &'a Spec) -> Result<Self, String> {
        let limits = &spec.limits;
        let pinning = limits.pin.as_ref().map(Pinning::choose).transpose()?;
        let unwritable = |error| format!("cannot write to {}: {error}", spec.folder.display());
        let log = launch::fresh_log(&spec.folder).map_err(unwritable)?;
        let output = log
            .try_clone()
            .and_then(|log| OutputIndex::create(&spec.folder.join(INDEX_FILE), log, TICK));
        let output = output.map_err(unwritable)?;
        let shown_cpus = pinning.as_ref().filter(|_| limits.show_cpus).map(|pinning| &pinning.cpus);
        let mut view = MachineView::prepare(shown_cpus, limits.show_memory);
        let gpu = spec.sample_gpus.then(|| GpuMeter::open(spec)).flatten();
        rustix::process::set_child_subreaper(Some(rustix::process::getpid())).map_err(|error| {
            format!("cannot become a subreaper, so descendants could be left behind: {error}")
        })?;

        let contention =
            Contention::begin(pinning.as_ref().map_or_else(allowed_cpus, |it| it.cpus.clone()));
        let (start, history) = (Instant::now(), History::new());
        let started_at = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        let pid = launch::spawn(spec, &log, pinning.as_ref(), &mut view)
            .map_err(|error| format!("cannot start {}: {error}", spec.command[0].display()))?;
        Ok(Self {
            spec,
            pid,
            start,
            started_at,
            secrets: Secrets::from_env(&spec.env),
            pinning,
            contention,
            view,
            output,
            tree: Tree::new(),
            memory: MemoryMeter::new(),
            gpu,
            libraries: Libraries::default(),
            libraries_due: Duration::ZERO,
            history,
            samples_taken: 0,
        })
    }

    pub(super) fn launched(&self) -> Launch {
        Launch::Started { pid: self.pid, started_at: self.started_at }
    }

    pub(super) fn until_the_end(mut self, events: &mut Events) -> Record {
        let mut reaper = Reaper::new(self.pid);
        let ending = self.watch(&mut reaper, events);
        let wall = self.start.elapsed();
        self.output.look(wall);
        let grace = if ending.status == Status::OutOfMemory {
            MEMORY_GRACE.min(self.spec.grace)
        } else {
            self.spec.grace
        };
        let cleanup = cleanup::end_all(&mut reaper, events, grace);
        self.output.look(self.start.elapsed());
        self.record(ending, reaper.returncode, wall, cleanup)
    }

    fn watch(&mut self, reaper: &mut Reaper, events: &mut Events) -> Ending {
        let mut sample_due = TICK;
        loop {
            let age = self.start.elapsed();
            let tick = TICK.max(age / TICKS_PER_AGE);
            let event = events.next(tick.min(sample_due.saturating_sub(age)));
            reaper.reap();
            let now = self.start.elapsed();
            match (event, reaper.returncode) {
                (Event::Interrupt | Event::Signalled, _) => {
                    return Ending::because(Status::Interrupted, "it was interrupted");
                }
                (_, Some(code)) => {
                    return Ending {
                        status: if code == 0 { Status::Ok } else { Status::Failed },
                        reason: None,
                    };
                }
                (Event::CallerGone, _) => {
                    return Ending::because(
                        Status::Interrupted,
                        "the program that started it ended",
                    );
                }
                (Event::Finish, _) => {
                    self.libraries_due = now;
                    return self
                        .sample(now)
                        .unwrap_or_else(|| Ending::because(Status::Ok, "its work was done"));
                }
                (Event::Tick, None) => self.output.look_if_due(now),
            }
            if let Some(timeout) = self.spec.timeout.filter(|&timeout| now >= timeout) {
                return Ending::because(
                    Status::Timeout,
                    format!("it ran past the timeout of {} s", timeout.as_secs_f64()),
                );
            }
            if now >= sample_due {
                if let Some(ending) = self.sample(now) {
                    return ending;
                }
                sample_due = self.start.elapsed() + SAMPLE_PERIOD;
            }
        }
    }

    /// Measures the tree, and says if that must end it.
    fn sample(&mut self, now: Duration) -> Option<Ending> {
        let limits = self.spec.limits.guard;
        let processes = self.tree.snapshot();
        let host = self.memory.measure(&processes, limits.host.or(limits.combined));
        let devices = self.watch_libraries_and_gpus(now, &processes, host);
        let t_s = now.as_millis() as f64 / 1e3;
        let reaped = sys::usage_of_reaped();
        let live_cpu_s = processes.iter().map(|it| it.cpu_ticks).sum::<u64>() as f64
            / procfs::ticks_per_second() as f64;
        self.history.add_processes(t_s, &processes, &self.secrets);
        self.history.add_sample(Sample {
            t_s,
            memory_bytes: host,
            gpu_memory_bytes: devices.as_ref().map(|devices| devices.iter().copied().sum()),
            cpu_s: ((live_cpu_s + reaped.user_s + reaped.system_s) * 1e3).round() / 1e3,
            processes: processes.len(),
        });

        let mut over = guard::exceeded(limits, host, &devices.unwrap_or_default());
        if self.samples_taken.is_multiple_of(SAMPLES_PER_PATROL) {
            if let Some(pinning) = &mut self.pinning {
                for process in &processes {
                    pinning.repair(process.pid);
                }
            }
            self.view.show_used(host);
            over = over.or_else(|| guard::endangers_host(host));
        }
        self.samples_taken = self.samples_taken.wrapping_add(1);
        over.map(|reason| Ending::because(Status::OutOfMemory, reason))
    }

    /// Returns the tree's memory on each GPU. Libraries load early, so looks for them grow rarer.
    fn watch_libraries_and_gpus(
        &mut self,
        now: Duration,
        processes: &[Snapshot],
        host: Bytes,
    ) -> Option<Vec<Bytes>> {
        let pids = || processes.iter().map(|process| process.pid);
        let mut look_if_due = |libraries: &mut Libraries, period: Duration| {
            if now >= self.libraries_due {
                libraries.look(pids());
                self.libraries_due = now + period;
            }
        };
        if self.spec.limits.isa.is_some() {
            look_if_due(
                &mut self.libraries,
                (now / 4).clamp(SAMPLE_PERIOD, LONGEST_LIBRARY_PERIOD),
            );
        }
        let uses_cuda = || {
            if !self.libraries.has_cuda() {
                look_if_due(&mut self.libraries, LIBRARY_PERIOD);
            }
            self.libraries.has_cuda()
        };
        self.gpu
            .as_mut()
            .map(|gpu| gpu.measure(&pids().map(i32::cast_unsigned).collect(), host, uses_cuda))
    }

    fn record(
        self,
        ending: Ending,
        returncode: Option<i32>,
        wall: Duration,
        cleanup: Cleanup,
    ) -> Record {
        let (limits, history) = (&self.spec.limits, self.history);
        let usage = sys::usage_of_reaped();
        // The kernel's peak catches what came and went between samples.
        let kernel_peak = usage.max_rss.saturating_sub(history.peak_file_pages);
        let peak = history.peak.max(kernel_peak);
        let gpu = self.gpu.as_ref().and_then(GpuMeter::summary);
        let cpu_s = usage.user_s + usage.system_s;
        let cores_used = cpu_s / wall.as_secs_f64();
        let mut memory = guard::memory_lever(limits.guard, peak);
        if ending.status != Status::OutOfMemory
            && limits.guard.host.is_some_and(|limit| peak > limit)
        {
            memory.weaken("it passed the limit between two samples");
        }
        Record {
            schema: SCHEMA,
            command: self.secrets.hide_in_command(&self.spec.command),
            status: ending.status,
            stop_reason: ending.reason,
            returncode,
            started_at: self.started_at,
            wall_s: wall.as_secs_f64(),
            cpu_user_s: usage.user_s,
            cpu_system_s: usage.system_s,
            cpu_contention: self.contention.share(cpu_s, self.start.elapsed().as_secs_f64()),
            peak_memory_bytes: peak,
            peak_from_kernel: kernel_peak > history.peak,
            max_rss_bytes: usage.max_rss,
            peak_summed_rss_bytes: history.peak_summed_rss.max(usage.max_rss),
            levers: Levers {
                cpus: self.pinning.as_ref().map_or_else(
                    || Lever::not_applied("no pin was asked for"),
                    |it| it.lever(cores_used),
                ),
                isa: isa::lever(
                    limits.isa,
                    limits.isa.and_then(|_| Isa::of_host()),
                    &self.libraries,
                ),
                memory,
                machine_view: self.view.lever(),
                gpu: guard::gpu_lever(limits.guard, gpu.as_ref()),
            },
            gpu,
            cpus: self.pinning.map(|pinning| pinning.cpus),
            processes_ended: cleanup.ended,
            survivors: cleanup.survivors,
            processes: history.processes,
            samples: history.samples,
        }
    }
}
