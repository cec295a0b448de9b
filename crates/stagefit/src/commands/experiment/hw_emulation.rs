use stagefit_experiment::{Experiment, Kind, Settings};
use stagefit_hardware::Target;

use super::flags::names;
use super::{ExperimentCommand, Flags, Workloads};
use crate::cli::Command;
use crate::commands::targets;

/// Run a workload inside each hardware class's limits: does it fit, start, and keep up?
///
/// The memory verdict carries over to the board. Times are this host's: the result says which limits
/// held.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  stagefit hw-emulation --cases jetson_orin_8g,x86_cpu_avx2
  stagefit hw-emulation --cases my_board.json --workload vllm --model Qwen/Qwen3-0.6B -- --max-model-len 2048
  stagefit hw-emulation --resume")]
pub(crate) struct Args {
    /// Targets from `stagefit targets`, or paths of profiles, separated by commas
    #[arg(
        long,
        value_name = "A,B",
        value_delimiter = ',',
        default_value = "x86_cpu_avx2,x86_cpu_avx512,x86_cpu_amx,arm64_cpu_logic"
    )]
    cases: Vec<String>,

    #[command(flatten)]
    flags: Flags,
}

impl ExperimentCommand for Args {
    const KIND: Kind = Kind::HwEmulation;

    fn from_command(command: Command) -> Option<Self> {
        if let Command::HwEmulation(args) = command { Some(args) } else { None }
    }

    fn flags(&mut self) -> &mut Flags {
        &mut self.flags
    }

    fn list(&self, _: &mut Workloads) -> anyhow::Result<()> {
        targets::list(self.flags.format)
    }

    fn define(&self, workloads: &mut Workloads, settings: Settings) -> anyhow::Result<Experiment> {
        let targets: Vec<Target> =
            names(&self.cases).iter().map(|case| Target::find(case)).collect::<Result<_, _>>()?;
        let chosen: Vec<_> = targets
            .iter()
            .map(|target| workloads.choose(Some(target)))
            .collect::<Result<_, _>>()?;
        Ok(Experiment::hw_emulation(targets.into_iter().zip(chosen), settings)?)
    }
}
