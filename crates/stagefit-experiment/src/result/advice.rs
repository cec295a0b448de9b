//! The change to make when a run does not fit or does not keep up.

use stagefit_hardware::Target;
use stagefit_units::Verdict;

use super::{Budget, Peaks, Pool, Row};

/// A wait shorter than this is lost in a player's own buffer.
const AUDIBLE_STALL_MS: f64 = 50.0;

pub(crate) fn advice(row: &Row, target: &Target, peaks: &Peaks) -> Vec<String> {
    let tightest = row.memory.as_ref().and_then(|memory| memory.tightest());
    let memory = tightest.and_then(|pool| on_memory(row, pool, target, peaks));
    memory.into_iter().chain(on_pace(row)).collect()
}

fn on_memory(row: &Row, pool: &Pool, target: &Target, peaks: &Peaks) -> Option<String> {
    let (kind, peak, budget) = (pool.kind, pool.peak_bytes, pool.budget_bytes);
    let cause = match pool.verdict {
        Verdict::DoesNotFit if row.succeeded() => {
            format!("It needs {} more {kind} memory than the budget", peak.saturating_sub(budget))
        }
        Verdict::DoesNotFit => format!(
            "It was {} over the {kind} budget when it ended, and may need more",
            peak.saturating_sub(budget)
        ),
        Verdict::Marginal => format!(
            "Only {} of {kind} memory is left, which another run may take",
            budget.saturating_sub(peak)
        ),
        _ => return None,
    };
    let shrink = if row.deploy_config.is_some() && !peaks.devices.is_empty() {
        "Lower the stages' fractions, by hand or with `stagefit size`"
    } else {
        "Shrink the model or its caches"
    };
    let larger = smallest_that_holds(peaks, target)
        .filter(|_| row.succeeded())
        .map(|name| format!(", or take a target such as {name}"));
    Some(format!("{cause}. {shrink}{}.", larger.unwrap_or_default()))
}

fn smallest_that_holds(peaks: &Peaks, like: &Target) -> Option<String> {
    let holds = |target: &Target| {
        Budget::new(&target.profile, None).judge(peaks).verdict(true) == Verdict::Fits
    };
    let alike = |target: &Target| {
        target.profile.class() == like.profile.class() && target.name != like.name
    };
    let candidates =
        Target::catalogue().into_iter().filter(|target| alike(target) && holds(target));
    candidates
        .min_by_key(|target| (target.profile.gpu_mem_bytes, target.profile.usable_ram()))
        .map(|target| target.name)
}

fn on_pace(row: &Row) -> Option<String> {
    let (rtf, stall_ms) = (row.rtf_total_p50?, row.stall_p50.unwrap_or(0.0));
    if rtf > 1.0 {
        return Some(format!(
            "Speech takes {rtf:.2} times as long to make as to play. `stagefit profile` finds the stage to speed up."
        ));
    }
    (stall_ms > AUDIBLE_STALL_MS).then(|| {
        format!("A player that starts at first audio runs dry. Have it wait {stall_ms:.0} ms, or send a longer first chunk.")
    })
}
