//! What a job launches: its command, environment, limits and files.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::Serialize;
use stagefit_hardware::{PROFILE_VARIABLE, Target};
use stagefit_plan::FitReport;
use stagefit_runner::{Limits, Secrets, Spec, find_program};
use tempfile::TempDir;

use super::server::Server;
use super::{bench, deploy, imports};
use crate::experiment::Job;
use crate::result::Budget;
use crate::workload::{Placeholder, Program, WorkloadFile, fill};
use crate::{Error, Experiment};

/// What a run would launch, with secrets hidden.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PlannedLaunch {
    /// The run's name.
    pub name: String,
    /// The program and its arguments. A server's port is chosen anew when it really runs.
    pub command: Vec<String>,
    /// The variables that are added, apart from those of the limits.
    pub env: IndexMap<String, String>,
    /// The working folder, if it is not the current one.
    pub working_dir: Option<PathBuf>,
    /// The limits.
    pub limits: Limits,
    /// What is done to the deploy file.
    pub notes: Vec<String>,
}

/// A job that is ready to start. Dropping it removes its fresh caches.
pub(crate) struct Launch {
    pub(super) spec: Spec,
    pub(super) server: Option<Server>,
    pub(super) deploy: Option<PathBuf>,
    /// Whether the engine's own memory budgets are the target's.
    pub(super) has_target_budgets: bool,
    pub(super) predicted: Option<FitReport>,
    pub(super) notes: Vec<String>,
    files: Vec<(PathBuf, String)>,
    caches: Vec<TempDir>,
}

impl Launch {
    /// Reads and checks all that the job needs. Nothing is written to `folder` yet.
    pub(crate) fn prepare(
        experiment: &Experiment,
        job: &Job,
        folder: &Path,
    ) -> Result<Self, Error> {
        let mut launch = Self {
            spec: Spec::new([""; 0], folder),
            server: None,
            deploy: None,
            has_target_budgets: false,
            predicted: None,
            notes: Vec::new(),
            files: Vec::new(),
            caches: Vec::new(),
        };
        launch.spec.timeout = Some(experiment.settings.timeout);
        launch.spec.set_env("VLLM_OMNI_INIT_TIMELINE", folder.join("timeline.json"));
        if let Some(target) = &job.target {
            launch.emulate(experiment, target);
        }
        match &job.workload.program {
            Program::Bench(repo) => bench::prepare(&mut launch, experiment, job, repo)?,
            Program::File(file) => launch.fill_templates(experiment, job, file)?,
        }
        for name in job.variant.cache_variables() {
            let cache = TempDir::with_prefix("stagefit-cache-")
                .map_err(Error::io("make a folder for a fresh cache"))?;
            launch.spec.set_env(name, cache.path());
            launch.caches.push(cache);
        }
        if experiment.settings.imports {
            imports::prepare(&mut launch)?;
        }
        let (spec, program) = (&launch.spec, Path::new(&launch.spec.command[0]));
        if !matches!(&job.workload.program, Program::File(file) if file.own_python.as_deref() == Some(program))
        {
            find_program(
                program.as_os_str(),
                spec.var("PATH").as_deref(),
                spec.working_dir.as_deref(),
            )?;
        }
        Ok(launch)
    }

    /// Notes a file to write into the run's folder, and returns its path.
    pub(super) fn add_file(&mut self, name: &str, text: String) -> PathBuf {
        let path = self.spec.folder.join(name);
        self.files.push((path.clone(), text));
        path
    }

    pub(super) fn write_files(&self) -> Result<(), Error> {
        Ok(self.files.iter().try_for_each(|(path, text)| stagefit_files::write(path, text))?)
    }

    pub(crate) fn planned(&self, job: &Job) -> PlannedLaunch {
        let secrets = Secrets::from_env(&self.spec.env);
        let shown = |(name, value): &(OsString, OsString)| {
            let setting = secrets
                .hide_in_command(&[format!("{}={}", name.display(), value.display())])
                .concat();
            setting.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned()))
        };
        PlannedLaunch {
            name: job.name.clone(),
            command: secrets.hide_in_command(&self.spec.command),
            env: self.spec.env.iter().filter_map(shown).collect(),
            working_dir: self.spec.working_dir.clone(),
            limits: self.spec.limits.clone(),
            notes: self.notes.clone(),
        }
    }

    fn emulate(&mut self, experiment: &Experiment, target: &Target) {
        self.spec.limits = Limits::emulating(target);
        if experiment.settings.strict {
            self.spec.limits.guard =
                Budget::new(&target.profile, experiment.settings.reserve).guard();
        }
        let profile =
            self.add_file("hw_profile.json", format!("{:#}\n", target.profile.to_fork_json()));
        self.spec.set_env(PROFILE_VARIABLE, profile);

        let (cards, host_cards) = (target.profile.gpus.len(), &experiment.host.gpus);
        self.spec.sample_gpus = cards > 0;
        if cards == 0 && self.spec.var("VLLM_TARGET_DEVICE").is_none() {
            self.spec.set_env("VLLM_TARGET_DEVICE", "cpu");
        }
        if cards < host_cards.len() {
            // vLLM reads this list as numbers, so only a MIG slice goes by its UUID.
            let name = |gpu: &stagefit_hardware::Gpu| {
                gpu.uuid.clone().filter(|_| gpu.mig).unwrap_or_else(|| gpu.index.to_string())
            };
            self.spec.set_env(
                "CUDA_VISIBLE_DEVICES",
                host_cards[..cards].iter().map(name).collect::<Vec<_>>().join(","),
            );
        }
    }

    fn fill_templates(
        &mut self,
        experiment: &Experiment,
        job: &Job,
        file: &WorkloadFile,
    ) -> Result<(), Error> {
        let (settings, workload) = (&experiment.settings, &job.workload.name);
        let deploy = deploy::for_workload(self, experiment, job, file)?;
        let mut server = file
            .uses(Placeholder::Port)
            .then(|| Server::plan(experiment, job, file))
            .transpose()?;
        let lacks = |what: &str, flag: &str| {
            Error::Usage(format!("the workload {workload} needs {what}; give {flag}"))
        };
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let value = |placeholder| match placeholder {
            Placeholder::Model => experiment.model(job).ok_or_else(|| lacks("a model", "--model")),
            Placeholder::Deploy | Placeholder::DeployJson => deploy
                .as_ref()
                .map(|deploy| {
                    text(if placeholder == Placeholder::Deploy {
                        &deploy.yaml
                    } else {
                        &deploy.json
                    })
                })
                .ok_or_else(|| lacks("a deploy file", "--deploy")),
            Placeholder::Port => server
                .as_ref()
                .map(|it| it.address.port().to_string())
                .ok_or_else(|| lacks("a port", "{port} in `command`")),
            Placeholder::Python => Ok(text(file.own_python.as_ref().unwrap_or(&settings.python))),
            Placeholder::Dir => Ok(text(&file.folder)),
            Placeholder::Output => Ok(text(&self.spec.folder)),
        };
        let words = file.command.0.iter().chain(&job.variant.args.0).map(|word| fill(word, value));
        let command: Vec<String> =
            words.chain(settings.arguments.iter().cloned().map(Ok)).collect::<Result<_, _>>()?;
        let variables = file
            .env
            .iter()
            .chain(&job.variant.env)
            .map(|(name, text)| Ok((name.into(), fill(text, value)?.into())));
        let variables: Vec<_> = variables.collect::<Result<_, Error>>()?;

        self.spec.command = command.into_iter().map(Into::into).collect();
        self.spec.env.extend(variables);
        self.spec.working_dir.clone_from(&file.working_dir);
        if let Some(server) = &mut server {
            server.take_api_key(&self.spec);
        }
        self.server = server;
        Ok(())
    }
}
