//! stagefit's commands. Each one turns flags into a call of a library crate, and the result into a
//! view; the arithmetic and the parsing live in those crates.
//!
//! ```
//! let names: Vec<_> = stagefit::command().get_subcommands().map(|c| c.get_name().to_owned()).collect();
//! assert!(names.iter().any(|name| name == "fit"));
//! ```

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

mod cli;
mod commands;
mod exit;
mod flags;
mod output;
mod script;

pub use script::Script;

/// Runs `stagefit` with this process's arguments.
pub fn run() -> ExitCode {
    stagefit_runner::supervise_if_asked()
        .unwrap_or_else(|| exit::status(cli::Cli::parse().command.run()))
}

/// Runs one command under the name and flags of the Python script that it replaces.
pub fn run_script(script: Script) -> ExitCode {
    stagefit_runner::supervise_if_asked()
        .unwrap_or_else(|| exit::status(script.parse(std::env::args_os()).run()))
}

/// The definition of the command line, for generating references and completions.
pub fn command() -> clap::Command {
    cli::Cli::command()
}
