use std::ffi::OsString;

use clap::Parser;

use crate::cli::{Cli, Command};

/// A Python script whose command line stagefit accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Script {
    /// `hw_emulation.py`.
    HwEmulation,
    /// `init_profile.py`.
    InitProfile,
    /// `configure_stage_memory.py`.
    ConfigureStageMemory,
}

impl Script {
    pub(crate) fn parse(self, arguments: impl Iterator<Item = OsString>) -> Command {
        let command = match self {
            Self::HwEmulation => "hw-emulation",
            Self::InitProfile => "init-profile",
            Self::ConfigureStageMemory => "size",
        };
        Cli::parse_from(["stagefit".into(), command.into()].into_iter().chain(arguments.skip(1)))
            .command
    }
}
