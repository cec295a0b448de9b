//! Repository chores, benchmarks and GPU runs: `cargo xtask --help`.
#![allow(clippy::print_stdout, clippy::print_stderr, reason = "this is a terminal program")]

use std::process::ExitCode;

use clap::Parser;

mod bench;
mod workspace;

#[derive(Debug, Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    Bench(bench::Args),
}

fn main() -> anyhow::Result<ExitCode> {
    match Task::parse() {
        Task::Bench(args) => args.run(),
    }
}
