//! Which runs an experiment has.

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use stagefit_hardware::{Profile, Target};
use stagefit_runner::find_program;

use crate::execute::Launch;
use crate::workload::{BENCH_FOLDER, Program, absolute};
use crate::{Error, PlannedLaunch, Settings, Variant, Workload};

const MOST_RUNS: usize = 10_000;

/// What an experiment varies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// The target.
    #[default]
    HwEmulation,
    /// The variant.
    InitProfile,
}

impl Kind {
    /// Where the Python script keeps its results in a `checkout` of the edge fork; without one,
    /// `stagefit-results/KIND`.
    pub fn usual_output_dir(self, checkout: Option<&Path>) -> PathBuf {
        match checkout {
            Some(repo) => repo
                .join(BENCH_FOLDER)
                .join("edge_results")
                .join(self.to_string().replace('-', "_")),
            None => Path::new("stagefit-results").join(self.to_string()),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::HwEmulation => "hw-emulation",
            Self::InitProfile => "init-profile",
        })
    }
}

/// One run.
#[derive(Clone, Debug)]
pub(crate) struct Job {
    pub(crate) name: String,
    pub(crate) workload: Workload,
    pub(crate) variant: Variant,
    pub(crate) target: Option<Target>,
    pub(crate) round: usize,
}

/// Runs to make, in order.
#[derive(Clone, Debug)]
pub struct Experiment {
    pub(crate) kind: Kind,
    pub(crate) settings: Settings,
    pub(crate) host: Profile,
    /// Those of every shard.
    pub(crate) jobs: Vec<Job>,
}

impl Experiment {
    /// Runs a workload once on each target.
    pub fn hw_emulation(
        cases: impl IntoIterator<Item = (Target, Workload)>,
        settings: Settings,
    ) -> Result<Self, Error> {
        let job = |(target, workload): (Target, Workload)| Job {
            name: target.name.clone(),
            workload,
            variant: Variant::default(),
            target: Some(target),
            round: 0,
        };
        Self::new(Kind::HwEmulation, cases.into_iter().map(job).collect(), settings)
    }

    /// Starts a workload in each of the named variants, or in its usual ones; the first is the
    /// baseline. Repeats are interleaved, so that a drift of the machine falls on all alike.
    pub fn init_profile(
        workload: &Workload,
        variants: &[String],
        target: Option<&Target>,
        settings: Settings,
    ) -> Result<Self, Error> {
        let variants = workload.select(variants)?;
        let job = |round, variant: &Variant| Job {
            name: if settings.repeat > 1 {
                format!("{}_r{round}", variant.name)
            } else {
                variant.name.clone()
            },
            workload: workload.clone(),
            variant: variant.clone(),
            target: target.cloned(),
            round,
        };
        let rounds = (0..settings.repeat)
            .flat_map(|round| variants.iter().map(move |variant| (round, variant)));
        let jobs = rounds.take(MOST_RUNS + 1).map(|(round, variant)| job(round, variant)).collect();
        Self::new(Kind::InitProfile, jobs, settings)
    }

    fn new(kind: Kind, jobs: Vec<Job>, mut settings: Settings) -> Result<Self, Error> {
        if !(1..=MOST_RUNS).contains(&jobs.len()) || !(1..=MOST_RUNS).contains(&settings.repeat) {
            return Err(Error::Usage(format!(
                "an experiment has from 1 to {MOST_RUNS} runs and repeats"
            )));
        }
        let mut names = HashSet::new();
        if let Some(job) = jobs.iter().find(|job| !names.insert(&job.name)) {
            return Err(Error::Usage(format!(
                "`{}` is named twice, and each run needs a folder of its own",
                job.name
            )));
        }
        if let Some(job) = jobs.iter().find(|job| job.name.starts_with('.')) {
            return Err(Error::Usage(format!(
                "`{}` cannot name a run's folder; rename the file",
                job.name
            )));
        }
        // Runs may have another working folder.
        settings.python =
            find_program(settings.python.as_os_str(), None, None).unwrap_or(settings.python);
        settings.prompts = settings.prompts.as_deref().map(absolute).transpose()?;
        settings.deploy = settings.deploy.as_deref().map(absolute).transpose()?;
        Ok(Self { kind, settings, host: stagefit_hardware::probe_host(), jobs })
    }

    /// The machine that the runs are made on.
    pub fn host(&self) -> &Profile {
        &self.host
    }

    /// What each run of this shard would launch, with its files under `folder`. This checks the
    /// programs, prompts and deploy files, and starts nothing.
    pub fn launches(&self, folder: &Path) -> Result<Vec<PlannedLaunch>, Error> {
        let folder = absolute(folder)?;
        self.own_jobs()
            .map(|job| Ok(Launch::prepare(self, job, &folder.join(&job.name))?.planned(job)))
            .collect()
    }

    /// Whole rounds stay together where there are enough, so that a variant meets its baseline on
    /// the same machine.
    pub(crate) fn own_jobs(&self) -> impl Iterator<Item = &Job> {
        let rounds = self.jobs.last().map_or(0, |job| job.round + 1);
        let is_own = move |position, job: &Job| {
            self.settings.shard.is_none_or(|shard| {
                shard.takes(if rounds >= shard.count { job.round } else { position })
            })
        };
        self.jobs
            .iter()
            .enumerate()
            .filter(move |(position, job)| is_own(*position, job))
            .map(|(_, job)| job)
    }

    pub(crate) fn model(&self, job: &Job) -> Option<String> {
        self.settings.model.clone().or_else(|| match (&job.workload.program, self.kind) {
            (Program::File(file), _) => file.model.clone(),
            (Program::Bench(_), Kind::HwEmulation) => {
                Some("Qwen/Qwen3-TTS-12Hz-0.6B-CustomVoice".to_owned())
            }
            (Program::Bench(_), Kind::InitProfile) => {
                Some("Qwen/Qwen3-TTS-12Hz-1.7B-CustomVoice".to_owned())
            }
        })
    }
}
