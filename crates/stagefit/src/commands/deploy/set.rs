use std::path::{Path, PathBuf};

use serde::Serialize;
use similar::TextDiff;
use stagefit_deploy::{Change, Update, Warning};
use stagefit_report::deploy as view;

use super::Input;
use crate::output::{self, Format};

/// Change values in a deploy file, and keep every other byte
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  stagefit deploy set speech.yaml stages.1.enforce_eager=true async_chunk=false
  stagefit deploy set speech.yaml 'stages.*.max_num_seqs=4' --dry-run
  stagefit deploy set speech.yaml stages.0.env.OMP_NUM_THREADS=4 --overlay -o edge.yaml")]
pub(super) struct Args {
    #[command(flatten)]
    input: Input,

    /// What to set. After `stages` comes a stage's id, or * for all; the value is YAML
    #[arg(required = true, value_name = "KEY=VALUE")]
    updates: Vec<String>,

    /// Write here [default: in place, leaving a .yaml.bak]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    /// Write only the changes, as an overlay on FILE
    #[arg(long, requires = "output")]
    overlay: bool,

    /// Show the diff, and write nothing
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Outcome<'a> {
    file: &'a Path,
    dry_run: bool,
    backup: Option<&'a Path>,
    changes: &'a [Change],
    pinned: &'a [String],
    warnings: &'a [Warning],
    diff: &'a str,
}

impl Args {
    pub(super) fn run(self) -> anyhow::Result<()> {
        let updates: Vec<Update> =
            self.updates.iter().map(|text| text.parse()).collect::<Result<_, _>>()?;
        let deploy = self.input.load()?;
        let file = self.output.as_deref().unwrap_or(deploy.path());
        let (edit, before) = if self.overlay {
            (deploy.overlay(&updates, file)?, "")
        } else {
            (deploy.edit_to(&updates, file)?, deploy.text())
        };
        let backup = if self.dry_run { None } else { edit.save()? };
        edit.warnings().iter().for_each(output::warn);

        let diff = TextDiff::from_lines(before, edit.text()).unified_diff().to_string();
        let outcome = Outcome {
            file,
            dry_run: self.dry_run,
            backup: backup.as_deref(),
            changes: edit.changes(),
            pinned: edit.pinned(),
            warnings: edit.warnings(),
            diff: &diff,
        };
        self.format.print(&outcome, || {
            if self.dry_run {
                view::proposed(&edit, &diff)
            } else {
                view::saved(&edit, outcome.backup)
            }
        })
    }
}
