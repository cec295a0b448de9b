//! The engine's checks, and what each has to say.

use stagefit_units::{Bytes, Verdict};

use super::device::{Device, signed};
use super::rank::{Rank, Started};
use crate::change::listed;
use crate::{Cause, DeviceLedger, Engine, Finding, Flavour, Machine, Stage, StageFit};

type Found = (Verdict, Cause, String);

pub(super) fn of_stage(
    started: &Started,
    summary: &StageFit,
    engine: Engine,
    machine: &Machine,
    devices: &[Device],
) -> Vec<Finding> {
    let stage = started.stage;
    let busy = busy(started, engine, machine, devices);
    let refused = busy.as_ref().is_some_and(|found| found.0 == Verdict::DoesNotFit);
    let pool = started.worst().filter(|_| stage.has_cache()).and_then(|rank| {
        let found = small_pool(started, rank, &devices[rank.device]);
        found.or_else(|| thin_pool(stage, summary).filter(|_| !refused))
    });
    [missing_device(stage, machine), busy, pool, unknown(started)]
        .into_iter()
        .flatten()
        .map(|(verdict, cause, message)| Finding {
            verdict,
            cause,
            stage_id: Some(stage.id),
            message: capitalised(&message),
        })
        .collect()
}

pub(super) fn of_device(ledger: &DeviceLedger) -> Vec<Finding> {
    [admission(ledger), margin(ledger)]
        .into_iter()
        .flatten()
        .map(|(verdict, cause, message)| Finding {
            verdict,
            cause,
            stage_id: None,
            message: capitalised(&message),
        })
        .collect()
}

fn missing_device(stage: &Stage, machine: &Machine) -> Option<Found> {
    let ranks = stage.settings.ranks();
    let absent = stage.devices.iter().flatten().find(|&&it| machine.index_of(it).is_none());
    let message = if let Some(logical) = absent {
        let visible = match machine.card_count() {
            0 => "no card is visible".to_owned(),
            1 => "only device 0 is visible".to_owned(),
            cards => format!("only devices 0 to {} are visible", cards - 1),
        };
        format!("{stage} is placed on logical device {logical}, but {visible}.")
    } else {
        let listed = stage.devices.iter().map(Vec::len).min().unwrap_or(0);
        ((listed as u64) < ranks)
            .then(|| format!("{stage} has {ranks} ranks, but `devices` gives it {listed}."))?
    };
    Some((Verdict::DoesNotFit, Cause::MissingDevice, message))
}

/// With a pool set in bytes, vLLM's GPU worker still checks the fraction; its CPU worker does not.
fn busy(started: &Started, engine: Engine, machine: &Machine, devices: &[Device]) -> Option<Found> {
    let checks = engine.flavour == Flavour::Vllm && !machine.is_cpu();
    let sized_by_fraction = |rank: &&Rank| checks || rank.budget.is_some();
    let rank =
        started.ranks.iter().filter(sized_by_fraction).find(|rank| rank.asked > rank.free)?;
    let (verdict, outcome) = if checks || machine.is_cpu() {
        (Verdict::DoesNotFit, "the engine refuses to start")
    } else {
        (Verdict::Marginal, "it takes all that is free, and the engine warns")
    };
    let message = format!(
        "{} asks for {} ({} of {}), but {} is free when it starts: {outcome}.",
        started.stage,
        rank.asked,
        started.limits.gpu_memory_utilization,
        devices[rank.device].ledger.name,
        rank.free,
    );
    Some((verdict, Cause::DeviceBusy, message))
}

fn small_pool(started: &Started, rank: &Rank, device: &Device) -> Option<Found> {
    let (stage, footprint) = (started.stage, &started.footprints[rank.footprint]);
    let request = footprint.pool_for(1).unwrap_or(Bytes(1));
    if rank.pool >= signed(request) {
        return None;
    }
    let each = if started.ranks.len() > 1 { " on its worst rank" } else { "" };
    let floor = footprint.floor().bytes;
    let mut message = match (rank.budget, started.limits.max_model_len) {
        (Some(budget), _) if rank.pool <= 0 => {
            let at_least = if footprint.floor_is_known() { "" } else { "at least " };
            format!(
                "{stage} needs {at_least}{floor} before any KV cache{each}, but its budget is {budget}."
            )
        }
        (_, length) => format!(
            "{stage} is left {} of KV cache{each}, but one request of {} takes {request}.",
            Bytes(rank.pool as u64),
            length.map_or("the longest length".to_owned(), |length| format!("{length} tokens")),
        ),
    };
    let least = (floor + request).fraction_of(device.ledger.total_bytes);
    if rank.budget == Some(rank.asked) && footprint.missing(stage).is_empty() && least <= 1.0 {
        message =
            format!("{message} It needs a fraction of at least {}.", (least * 1e3).ceil() / 1e3);
    }
    Some((Verdict::DoesNotFit, Cause::KvCacheTooSmall, message))
}

fn thin_pool(stage: &Stage, summary: &StageFit) -> Option<Found> {
    let (margin, error) = (Bytes(summary.margin_bytes?.try_into().ok()?), summary.error_bytes);
    let message = format!(
        "{stage} has {margin} of KV cache beyond one request, and its estimates may be off by {error}."
    );
    (margin < error).then_some((Verdict::Marginal, Cause::ThinMargin, message))
}

fn unknown(started: &Started) -> Option<Found> {
    let missing = started.footprints[0].missing(started.stage);
    let message = format!("{} has unknown {}.", started.stage, listed(&missing));
    (!missing.is_empty()).then_some((Verdict::Unknown, Cause::UnknownStage, message))
}

fn admission(ledger: &DeviceLedger) -> Option<Found> {
    let demand = ledger.admission_bytes.filter(|&demand| demand > ledger.total_bytes)?;
    let message = format!(
        "a parallel start is refused on {}: the fractions, 2 GiB for each stage with graphs and \
         2 GiB more come to {demand} of {}.",
        ledger.name, ledger.total_bytes,
    );
    Some((Verdict::DoesNotFit, Cause::AdmissionRefused, message))
}

fn margin(ledger: &DeviceLedger) -> Option<Found> {
    let DeviceLedger { name, used_bytes, available_bytes, error_bytes, .. } = ledger;
    let gap = Bytes(ledger.margin_bytes.unsigned_abs());
    if ledger.margin_bytes < 0 {
        let message = format!(
            "{name} is {gap} short: the pipeline takes {used_bytes}, and {available_bytes} is available."
        );
        return Some((Verdict::DoesNotFit, Cause::OutOfMemory, message));
    }
    let message =
        format!("{name} has {gap} to spare, and its estimates may be off by {error_bytes}.");
    (gap < *error_bytes).then_some((Verdict::Marginal, Cause::ThinMargin, message))
}

fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
