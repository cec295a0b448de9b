//! Running an experiment's jobs in order, into a result folder.

use std::path::Path;

use stagefit_runner::{Interrupt, Status};

use crate::execute::Processes;
use crate::experiment::Job;
use crate::{Error, Experiment, Results, Row};

/// What an experiment is doing.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Progress<'a> {
    /// A run begins.
    Starting {
        /// Its name.
        name: &'a str,
        /// Its place among this shard's runs, from 1.
        number: usize,
        /// How many those are.
        of: usize,
    },
    /// What the current run is busy with.
    Doing(&'a str),
    /// A run has ended, and its row is saved.
    Finished(&'a Row),
}

/// Turns a job into a row. Scheduling is tested without processes through this.
pub(crate) trait Executor {
    fn execute(&mut self, job: &Job, folder: &Path, doing: &mut dyn FnMut(&str)) -> Row;
}

impl Experiment {
    /// Makes each run that `results` lacks, until `interrupt` is raised.
    pub fn run(
        &self,
        results: &mut Results,
        interrupt: &Interrupt,
        progress: impl FnMut(Progress),
    ) -> Result<(), Error> {
        self.run_with(&mut Processes::new(self, interrupt), results, interrupt, progress)
    }

    fn run_with(
        &self,
        executor: &mut impl Executor,
        results: &mut Results,
        interrupt: &Interrupt,
        mut progress: impl FnMut(Progress),
    ) -> Result<(), Error> {
        let of = self.own_jobs().count();
        for (number, job) in (1..).zip(self.own_jobs()) {
            let rows = &mut results.summary.rows;
            if interrupt.signal().is_some() {
                break;
            }
            if rows
                .iter()
                .any(|row| row.name() == job.name && row.status != Some(Status::Interrupted))
            {
                continue;
            }
            progress(Progress::Starting { name: &job.name, number, of });
            let row = executor.execute(job, &results.folder.join(&job.name), &mut |doing| {
                progress(Progress::Doing(doing))
            });
            rows.retain(|earlier| earlier.name() != job.name);
            rows.push(row.clone());
            results.save()?;
            progress(Progress::Finished(&row));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Settings, Workload};

    /// Fails `b_r0`, and is interrupted in the run that `interrupt_at` names.
    struct Scripted {
        interrupt_at: &'static str,
        interrupt: Interrupt,
        ran: Vec<String>,
    }

    impl Executor for Scripted {
        fn execute(&mut self, job: &Job, _: &Path, _: &mut dyn FnMut(&str)) -> Row {
            self.ran.push(job.name.clone());
            let mut status = if job.name == "b_r0" { Status::Failed } else { Status::Ok };
            if job.name == self.interrupt_at {
                self.interrupt.raise(2);
                status = Status::Interrupted;
            }
            Row { config: Some(job.name.clone()), status: Some(status), ..Row::default() }
        }
    }

    fn experiment(settings: Settings) -> Experiment {
        let workload =
            Workload::parse("command: x\nvariants: [{name: a}, {name: b}]", Path::new("w.yaml"))
                .unwrap();
        Experiment::init_profile(&workload, &[], None, Settings { repeat: 2, ..settings }).unwrap()
    }

    fn ran(
        experiment: &Experiment,
        mut results: Results,
        interrupt_at: &'static str,
    ) -> Vec<String> {
        let interrupt = Interrupt::default();
        let mut executor = Scripted { interrupt_at, interrupt: interrupt.clone(), ran: Vec::new() };
        experiment.run_with(&mut executor, &mut results, &interrupt, |_| {}).unwrap();
        executor.ran
    }

    #[test]
    fn repeats_interleave_and_a_resume_runs_only_what_is_unfinished() {
        let (output, experiment) = (tempfile::tempdir().unwrap(), experiment(Settings::default()));
        assert_eq!(
            ran(&experiment, experiment.begin(output.path(), &[]).unwrap(), "a_r1"),
            ["a_r0", "b_r0", "a_r1"]
        );

        let saved = Results::open(output.path()).unwrap();
        assert_eq!(saved.summary.missing(), ["a_r1", "b_r1"]);
        assert_eq!(ran(&experiment, experiment.resume(saved).unwrap(), ""), ["a_r1", "b_r1"]);
        assert_eq!(Results::open(output.path()).unwrap().summary.rows.len(), 4);
    }

    #[test]
    fn a_resume_with_other_settings_is_refused() {
        let output = tempfile::tempdir().unwrap();
        let earlier = experiment(Settings::default()).begin(output.path(), &[]).unwrap();
        let refusal = experiment(Settings { strict: true, ..Settings::default() })
            .resume(earlier)
            .unwrap_err();
        assert!(refusal.to_string().contains("another strict"), "{refusal}");
    }

    #[test]
    fn a_shard_takes_whole_rounds_where_it_can() {
        let names = |shard: &str| {
            let experiment =
                experiment(Settings { shard: shard.parse().ok(), ..Settings::default() });
            experiment.own_jobs().map(|job| job.name.clone()).collect::<Vec<_>>()
        };
        assert_eq!(names("2/2"), ["a_r1", "b_r1"]);
        assert_eq!(names("1/3"), ["a_r0", "b_r1"]);
    }
}
