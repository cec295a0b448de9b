use super::{Bench, Goal};

pub(super) fn goals(_bench: &Bench) -> anyhow::Result<Vec<Goal>> {
    anyhow::bail!("the profile benchmarks are not built yet")
}
