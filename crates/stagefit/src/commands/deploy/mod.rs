use std::path::PathBuf;

use stagefit_deploy::{Deploy, EngineVersion, Options};

use crate::exit::Exit;

mod flatten;
mod set;
mod stages;

/// Read, explain and edit deploy files as the engine does
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  stagefit deploy stages speech.yaml
  stagefit deploy flatten edge.yaml --origins
  stagefit deploy set speech.yaml stages.1.enforce_eager=true")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    Flatten(flatten::Args),
    Stages(stages::Args),
    Set(set::Args),
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<Exit> {
        match self.action {
            Action::Flatten(args) => args.run(),
            Action::Stages(args) => args.run(),
            Action::Set(args) => args.run(),
        }?;
        Ok(Exit::Yes)
    }
}

/// A deploy file, and how to read it.
#[derive(Debug, clap::Args)]
struct Input {
    /// The deploy file
    file: PathBuf,

    /// Apply this platform's overrides: cuda, rocm, npu, xpu, musa or another under `platforms`
    #[arg(long, value_name = "NAME")]
    platform: Option<String>,

    /// Follow this release of vLLM-Omni; before 0.30 an overlay's `connectors` replace its base's
    #[arg(long, value_name = "VERSION", default_value_t)]
    engine_version: EngineVersion,
}

impl Input {
    fn load(&self) -> Result<Deploy, stagefit_deploy::Error> {
        let options = Options::default().engine_version(self.engine_version);
        Deploy::load(&self.file, &self.platform.iter().fold(options, Options::platform))
    }
}
