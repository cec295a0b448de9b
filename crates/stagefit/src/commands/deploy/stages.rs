use std::env;

use stagefit_report::deploy as view;

use super::Input;
use crate::output::Format;

/// Show each stage's settings and devices, and what looks wrong in the file
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  stagefit deploy stages speech.yaml
  stagefit deploy stages speech.yaml --platform cuda --visible-devices 4,5")]
pub(super) struct Args {
    #[command(flatten)]
    input: Input,

    #[arg(
        long,
        value_name = "LIST",
        help = "The devices that the launcher will see [default: $CUDA_VISIBLE_DEVICES, or all]"
    )]
    visible_devices: Option<String>,

    #[command(flatten)]
    format: Format,
}

impl Args {
    pub(super) fn run(self) -> anyhow::Result<()> {
        let visible = self.visible_devices.or_else(|| env::var("CUDA_VISIBLE_DEVICES").ok());
        let overview = self.input.load()?.overview(visible.as_deref())?;
        self.format.print(&overview, || view::stages(&overview))
    }
}
