use stagefit_units::Bytes;

use crate::Pool;

const KV_ALLOWANCE_GIB: f64 = 3.0;

/// The fraction that `configure_stage_memory.py` gives each of `stages` stages on `card`: an equal
/// part of what is free beyond `headroom_gib`, but no more than an equal part of `model` plus 3 GiB.
///
/// It works in floating-point GiB, as the script does, so that the two round alike.
pub fn equal_share(card: &Pool, stages: usize, headroom_gib: f64, model: Option<Bytes>) -> f64 {
    let stages = stages.max(1) as f64;
    let available = (card.free.as_gib() - headroom_gib) / stages;
    let needed = model.map_or(available, |model| model.as_gib() / stages + KV_ALLOWANCE_GIB);
    let fraction = (available.min(needed) / card.total.as_gib()).max(0.04);
    // Decimal formatting rounds the exact value, as Python's `round` does; scaling by 1000 does not.
    format!("{fraction:.3}").parse().unwrap_or(fraction).min(0.95)
}
