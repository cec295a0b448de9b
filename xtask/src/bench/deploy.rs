use super::{Bench, Goal};

pub(super) fn goals(_bench: &Bench) -> anyhow::Result<Vec<Goal>> {
    anyhow::bail!("the deploy benchmarks are not built yet")
}
