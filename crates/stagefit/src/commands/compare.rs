use crate::exit::Exit;

/// Not built yet
#[derive(Debug, clap::Args)]
pub(crate) struct Args {}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<Exit> {
        anyhow::bail!("`compare` is not built yet: {self:?}")
    }
}
