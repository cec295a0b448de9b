use std::path::PathBuf;

use anyhow::Context;

use crate::exit::Exit;

mod analyse;
mod record;

const EXAMPLES: &str = "\
Examples:
  stagefit ops generated/profiler/baseline
  stagefit ops ops_perf_results.csv --start-signpost decode --end-signpost decode_end
  stagefit ops ops_perf_results.csv --attribute-from eager_frame --trace ops.trace.json
  stagefit ops ops_perf_results.csv --ignore-signposts --csv ops.csv
  stagefit ops record --driver driver.yaml -- bench.py";

/// Attribute the device time in a Tenstorrent op report to modules
///
/// With no window given, it reads the rounds (frame, frame2, ...) and takes their modules from
/// `eager_frame`. In a report without those it reads from the last signpost on, as tt-perf-report
/// does.
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES, args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub(crate) struct Args {
    /// An op report, or a profiler folder whose newest report is read
    // Optional in type only, so that a subcommand can take its place.
    #[arg(value_name = "CSV", required = true)]
    report: Option<PathBuf>,

    #[command(flatten)]
    analyse: analyse::Analyse,

    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    Record(record::Args),
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<Exit> {
        match self.command {
            Some(Command::Record(args)) => args.run(),
            None => {
                self.analyse.run(&self.report.context("give an op report, or a profiler folder")?)
            }
        }
    }
}
