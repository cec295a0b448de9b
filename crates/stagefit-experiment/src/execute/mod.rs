//! One job, from its launch to its row.

use std::fs;
use std::path::Path;

use stagefit_hardware::Target;
use stagefit_runner::{Interrupt, Record, Run, Secrets, Status};
use stagefit_timeline::{Cause, Outcome};
use stagefit_units::{Bytes, Verdict};

use crate::experiment::Job;
use crate::result::{Budget, Peaks, REQUESTS_FILE, advice};
use crate::schedule::Executor;
use crate::workload::Program;
use crate::{Error, Experiment, Kind, Row};

mod bench;
mod cards;
mod deploy;
mod emulation;
mod imports;
mod last_line;
mod launch;
mod server;

pub(crate) use launch::Launch;
pub use launch::PlannedLaunch;

/// Runs jobs as real processes.
pub(crate) struct Processes<'a> {
    experiment: &'a Experiment,
    interrupt: &'a Interrupt,
    cards: Option<cards::Cards>,
}

impl Executor for Processes<'_> {
    fn execute(&mut self, job: &Job, folder: &Path, doing: &mut dyn FnMut(&str)) -> Row {
        let (experiment, name) = (self.experiment, Some(job.name.clone()));
        let of_cases = experiment.kind == Kind::HwEmulation;
        let target = job.target.as_ref();
        let mut row = Row {
            case: name.clone().filter(|_| of_cases),
            config: name.filter(|_| !of_cases),
            workload: Some(job.workload.name.clone()),
            variant: Some(job.variant.name.clone()),
            target: target.map(|target| target.name.clone()),
            note: target
                .filter(|_| of_cases)
                .map_or(&job.variant.note, |target| &target.note)
                .clone(),
            hardware_class: target.map(|target| target.profile.class().to_string()),
            verdict: target.map(|_| Verdict::Unknown),
            ..Row::default()
        };
        if let Err(error) = self.measure(job, folder, &mut row, doing) {
            row.status = row.status.or(Some(Status::Failed));
            row.error = Some(error.with_causes());
        }
        let requirements = &experiment.settings.requirements;
        (row.keeps_up, row.unmet) = (requirements.keeps_up(&row), requirements.unmet_by(&row));
        row
    }
}

impl<'a> Processes<'a> {
    pub(crate) fn new(experiment: &'a Experiment, interrupt: &'a Interrupt) -> Self {
        Self { experiment, interrupt, cards: cards::Cards::note_idle_state() }
    }

    fn measure(
        &self,
        job: &Job,
        folder: &Path,
        row: &mut Row,
        doing: &mut dyn FnMut(&str),
    ) -> Result<(), Error> {
        if folder.exists() {
            // What an interrupted attempt left must not pass for this one's result.
            fs::remove_dir_all(folder).map_err(Error::io(format!("clear {}", folder.display())))?;
        }
        let launch = Launch::prepare(self.experiment, job, folder)?;
        let secrets = Secrets::from_env(&launch.spec.env);
        row.cmd = secrets.hide_in_command(&launch.spec.command);
        (row.deploy_config, row.notes) = (launch.deploy.clone(), launch.notes.clone());
        row.predicted.clone_from(&launch.predicted);
        launch.write_files()?;
        if let Some(cards) = self.cards.as_ref().filter(|_| launch.spec.sample_gpus) {
            row.notes.extend(cards.wait_until_released(self.interrupt, doing));
        }

        let run = Run::start(&launch.spec, self.interrupt)?;
        let record = if let Some(server) = &launch.server {
            let (record, session) = server.drive(run, doing)?;
            session.save(folder)?;
            session.fill(row);
            record
        } else {
            doing("running");
            run.wait()?
        };
        fill_outcome(row, &record, launch.server.is_some());
        if let Program::Bench(_) = job.workload.program {
            row.hardware_class = bench::logged_class(folder);
            let requests = bench::fill(row, folder);
            stagefit_files::write_json(&folder.join(REQUESTS_FILE), &requests)?;
        }
        self.fill_start(row, job, folder, &record);
        let has_its_line = row.failure.as_ref().is_some_and(|failure| failure.line.is_some());
        if record.status == Status::Failed && !has_its_line {
            let last = last_line::of(folder).map(|line| secrets.hide(&line));
            row.notes.extend(last.map(|line| format!("Its last line was: {line}")));
        }
        if let Some(target) = &job.target {
            self.judge(row, target, &record, launch.has_target_budgets);
        }
        for text in
            row.error.iter_mut().chain(row.failure.iter_mut().map(|failure| &mut failure.message))
        {
            *text = secrets.hide(text);
        }
        Ok(())
    }

    fn judge(&self, row: &mut Row, target: &Target, record: &Record, has_target_budgets: bool) {
        let (settings, peaks) = (&self.experiment.settings, peaks(row, record));
        let memory = Budget::new(&target.profile, settings.reserve).judge(&peaks);
        let starved = has_target_budgets
            && row.failure.as_ref().is_some_and(|it| it.cause == Cause::KvCacheTooSmall);
        row.verdict = Some(if starved {
            Verdict::DoesNotFit
        } else {
            memory.verdict(row.status == Some(Status::Ok))
        });
        row.memory = Some(memory);
        row.advice = advice(row, target, &peaks);
        emulation::describe(row, &self.experiment.host, target, settings.strict);
    }

    /// The start's phases, or why it failed. A workload that shows neither simply has none.
    fn fill_start(&self, row: &mut Row, job: &Job, folder: &Path, record: &Record) {
        row.imports = imports::read(folder, record);
        let start = stagefit_timeline::analyze(folder).ok();
        if matches!(job.workload.program, Program::File(_)) && row.succeeded() {
            let ready = start
                .as_ref()
                .filter(|start| start.outcome == Outcome::Ready)
                .map(|start| start.total_s);
            row.init_s = row
                .init_s
                .or(ready)
                .or(row.wall_s.filter(|_| self.experiment.kind == Kind::InitProfile));
        }
        let Some(start) = start else { return };
        for step in &start.critical_path {
            *row.critical_phases.entry(step.name.clone()).or_default() += step.dur_s;
        }
        (row.total_s, row.attributed_fraction) = (Some(start.total_s), start.attributed_fraction);
        (row.phases, row.phases_by_stage, row.findings) =
            (start.phases, start.phases_by_stage, start.findings);
        row.failure =
            start.failure.filter(|_| !matches!(row.status, Some(Status::Ok | Status::Interrupted)));
    }
}

fn fill_outcome(row: &mut Row, record: &Record, is_server: bool) {
    let unserved = is_server && (row.init_s.is_none() || row.error.is_some());
    let status =
        if record.status == Status::Ok && unserved { Status::Failed } else { record.status };
    row.returncode = match status {
        Status::Ok => Some(0),
        Status::Timeout => Some(-1),
        _ => record.returncode,
    };
    let exit = match record.returncode.unwrap_or_default() {
        signal @ ..0 => format!("signal {} killed it", -signal),
        code => format!("it exited with {code}"),
    };
    row.error = match (status, row.error.take()) {
        (Status::Ok, _) => None,
        (Status::Failed, Some(request)) if record.status == Status::Ok => Some(request),
        (Status::Failed, Some(request)) => Some(format!("{exit}; {request}")),
        (Status::Failed, None) if unserved => Some(format!("{exit} before it was ready")),
        (Status::Timeout, Some(symptom)) => {
            record.stop_reason.as_ref().map(|reason| format!("{reason}; {symptom}"))
        }
        _ => record.stop_reason.clone().or(Some(exit)),
    };
    row.status = Some(status);
    (row.wall_s, row.cpu_contention) = (Some(record.wall_s), record.cpu_contention);
    row.levers = Some(record.levers.clone());
    row.peak_memory_bytes = Some(record.peak_memory_bytes);
    row.peak_rss_gib = Some(record.peak_summed_rss_bytes.as_gib());
    row.peak_gpu_mib = record.gpu.as_ref().map(|gpu| gpu.peak_bytes.as_mib().round() as u64);
    row.gpu_mib = row.peak_gpu_mib;
}

/// The supervisor's own figures, with the bench's for GPU memory where NVML gave none.
fn peaks(row: &Row, record: &Record) -> Peaks {
    let host = record.peak_memory_bytes;
    match (&record.gpu, row.peak_gpu_mib.filter(|&mib| mib > 0).map(Bytes::mib)) {
        (Some(gpu), _) => Peaks {
            host,
            devices: gpu.peak_bytes_by_device.clone(),
            combined: gpu.peak_combined_bytes,
        },
        (None, reported) => Peaks {
            host,
            devices: Vec::from_iter(reported),
            combined: host + reported.unwrap_or_default(),
        },
    }
}
