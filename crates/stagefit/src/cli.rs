use clap::{Parser, Subcommand};

use crate::commands::{deploy, fit, ops, probe, profile, run, size, targets, timeline};
use crate::exit::Exit;

/// Does an inference pipeline fit, how long does it take to start, and does it keep up?
#[derive(Debug, Parser)]
#[command(name = "stagefit", version, max_term_width = 100)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
}

/// Each command's help is the doc comment of its `Args`.
#[derive(Debug, Subcommand)]
#[allow(clippy::large_enum_variant, reason = "one value exists per process")]
pub(crate) enum Command {
    Fit(fit::Args),
    Size(size::Args),
    Timeline(timeline::Args),
    Profile(profile::Args),
    Ops(ops::Args),
    Deploy(deploy::Args),
    Run(run::Args),
    Probe(probe::Args),
    Targets(targets::Args),
}

impl Command {
    pub(crate) fn run(self) -> anyhow::Result<Exit> {
        match self {
            Self::Fit(args) => args.run(),
            Self::Size(args) => args.run(),
            Self::Timeline(args) => args.run(),
            Self::Profile(args) => args.run(),
            Self::Ops(args) => args.run(),
            Self::Deploy(args) => args.run(),
            Self::Run(args) => args.run(),
            Self::Probe(args) => args.run(),
            Self::Targets(args) => args.run(),
        }
    }
}
