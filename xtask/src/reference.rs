//! `docs/commands.md`, from each command's own `--help`.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::ExitCode;

use anyhow::ensure;

use crate::workspace;

const PAGE: &str = "docs/commands.md";
const INTRODUCTION: &str = "# Commands

`cargo xtask reference` generates this page from each command's `--help`.
";

/// Write the command reference
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Change nothing, and fail if the page is out of date
    #[arg(long)]
    check: bool,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let mut page = INTRODUCTION.to_owned();
        describe(&workspace::debug_binary("stagefit")?, &[], &mut page)?;
        let path = workspace::root().join(PAGE);
        if self.check {
            let is_current = fs::read_to_string(path).is_ok_and(|text| text == page);
            ensure!(is_current, "{PAGE} is out of date; run `cargo xtask reference`");
        } else {
            fs::write(path, page)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn describe(stagefit: &Path, command: &[&str], page: &mut String) -> anyhow::Result<()> {
    // Without a terminal to measure, help has the same width everywhere.
    let help = duct::cmd(stagefit, [command, &["--help"]].concat())
        .env_remove("COLUMNS")
        .env("NO_COLOR", "1")
        .stdin_null()
        .stderr_null()
        .read()?;
    let text: Vec<&str> = help.lines().map(str::trim_end).collect();
    let title = [&["stagefit"], command].concat().join(" ");
    write!(page, "\n## {title}\n\n```text\n{}\n```\n", text.join("\n"))?;
    subcommands(&help).try_for_each(|name| describe(stagefit, &[command, &[name]].concat(), page))
}

fn subcommands(help: &str) -> impl Iterator<Item = &str> {
    let list = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    list.take_while(|line| !line.is_empty())
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !["", "help"].contains(name))
}
