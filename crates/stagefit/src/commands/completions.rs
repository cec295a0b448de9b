use clap_complete::Shell;

use crate::exit::Exit;
use crate::output;

/// Print the completion script for a shell
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  stagefit completions bash > ~/.local/share/bash-completion/completions/stagefit
  stagefit completions fish > ~/.config/fish/completions/stagefit.fish")]
pub(crate) struct Args {
    /// The shell
    shell: Shell,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<Exit> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut crate::command(), "stagefit", &mut script);
        output::data(&String::from_utf8(script)?)?;
        Ok(Exit::Yes)
    }
}
