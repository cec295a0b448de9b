use std::path::PathBuf;

use serde::Serialize;
use stagefit_experiment::across::{Check, Contrast, Gathered, Regression};

use crate::exit::Exit;
use crate::output::Format;

/// Show how two experiments differ, and whether that is more than noise
///
/// Exits with 1 if --fail-on finds a regression.
#[derive(Debug, clap::Args)]
#[command(after_help = "Checks for --fail-on:
  any                 all of those below, at the usual thresholds
  10%                 the same, with this threshold for every figure
  verdict             a worse verdict, no longer keeping up, or a requirement now missed
  failure             a run that now fails or did not finish; every other check includes this
  missing             a case or config that only the base has
  FIGURE[=THRESHOLD]  start, first-request, first-audio, playback-start, rtf, first-token,
                      tokens-per-s, memory or gpu-memory, worse by more than the threshold
                      and the noise. The usual threshold is 10% (5% for memory), and twice
                      that for a single run

Examples:
  stagefit compare results/main results/branch
  stagefit compare base new --fail-on any --markdown > comment.md
  stagefit compare base new --fail-on verdict,start=5%,memory=256MiB")]
pub(crate) struct Args {
    /// A result folder, a summary.json, or an output folder (its newest experiment is taken)
    base: PathBuf,

    /// The results to judge, in the same forms
    new: PathBuf,

    /// What counts as a regression, separated by commas
    #[arg(long, value_name = "CHECKS", value_delimiter = ',', num_args = 0..=1, default_missing_value = "any")]
    fail_on: Vec<Check>,

    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Judged<'a> {
    #[serde(flatten)]
    contrast: &'a Contrast,
    regressions: Option<&'a [Regression]>,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<Exit> {
        let contrast =
            Contrast::between(&Gathered::open(&self.base)?, &Gathered::open(&self.new)?)?;
        let found = contrast.regressions(&self.fail_on)?;
        let regressions = Some(&found[..]).filter(|_| !self.fail_on.is_empty());
        let judged = Judged { contrast: &contrast, regressions };
        self.format.print(&judged, || stagefit_report::compare::page(&contrast, regressions))?;
        Ok(Exit::yes_if(found.is_empty()))
    }
}
