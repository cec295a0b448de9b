//! The root cause among a log's errors.
//!
//! One failure is reported by each process that it brings down, and the last traceback is the
//! least telling. Logs also hold errors that the engine caught and survived.

use stagefit_units::StageId;

use super::lanes::Lanes;
use super::process::Kind;
use super::scan::{Fault, Start};
use super::tables::Tells;
use crate::{Cause, Failure, Stage};

/// Lengths are suggested in whole blocks.
const BLOCK_TOKENS: f64 = 16.0;

pub(super) fn root_fault(start: &Start) -> Option<&Fault> {
    let telling = |tells| start.faults.iter().filter(move |fault| fault.hit.rule.tells == tells);
    let fatal = |tells| telling(tells).filter(|fault| !is_survived(start, fault));
    let exception = fatal(Tells::Exception).next();
    let named = fatal(Tells::Cause).min_by_key(|fault| fault.hit.rule.warning);
    let is_timeout = |fault: &Fault| fault.hit.rule.cause == Cause::Timeout;
    match (named, exception) {
        // A process that crashed makes whoever waits for it time out.
        (Some(named), Some(crash))
            if is_timeout(named) && !is_timeout(crash) && crash.hit.line < named.hit.line =>
        {
            Some(crash)
        }
        (None, None) => {
            // Where processes share a prefix, another's progress can hide a fatal error.
            let echo = fatal(Tells::Echo).next()?;
            let earlier = |tells| telling(tells).rfind(|fault| fault.hit.line < echo.hit.line);
            earlier(Tells::Cause).or(earlier(Tells::Exception)).or(Some(echo))
        }
        _ => named.or(exception),
    }
}

/// Whether the start went on after an error.
fn is_survived(start: &Start, fault: &Fault) -> bool {
    let is_anonymous = start.processes.all[fault.hit.process].pid.is_none();
    let later = &start.events[start.events.partition_point(|event| event.line <= fault.hit.line)..];
    fault.hit.rule.cause != Cause::Timeout
        && later.iter().any(|event| {
            let is_progress = event.rule.took.is_some() || !event.rule.marks.is_empty();
            let by_anyone = is_anonymous && fault.hit.rule.tells != Tells::Cause;
            is_progress
                && !event.rule.marks("idle")
                && (by_anyone || event.process == fault.hit.process)
        })
}

pub(super) fn failure(start: &Start, lanes: &Lanes, stages: &[Stage], fault: &Fault) -> Failure {
    let cause = fault.hit.rule.cause;
    let in_stage = start.processes.all[fault.hit.process].kind != Kind::Launcher;
    let printed_by = in_stage.then(|| lanes.of_process(fault.hit.process).stage);
    let stage_id = fault.hit.stage().map(StageId).or(printed_by);
    let stage = stages.iter().rfind(|stage| stage_id.is_none_or(|id| id == stage.stage_id));
    let refines = |other: &&Fault| other.hit.rule.refines && other.hit.rule.cause == cause;
    let advised = start.faults.iter().find(refines).unwrap_or(fault);
    Failure {
        stage_id,
        phase: fault.hit.rule.phase.clone(),
        line: Some(fault.hit.line),
        ..Failure::new(cause, fault.message.clone(), remedy(advised, stage))
    }
}

/// The first of a fault's remedies whose figures are all known.
fn remedy(fault: &Fault, stage: Option<&Stage>) -> String {
    let derived = derived_figures(fault, stage);
    let printed = fault.hit.values.iter().map(|(name, _)| (*name, fault.hit.number(name)));
    let figures: Vec<_> =
        printed.chain(derived).filter_map(|(name, value)| Some((name, value?))).collect();
    let filled = fault.hit.rule.remedies.iter().map(|remedy| {
        figures.iter().fold(remedy.clone(), |text, (name, value)| {
            text.replace(&format!("{{{name}}}"), &value.to_string())
        })
    });
    filled.into_iter().find(|remedy| !remedy.contains('{')).unwrap_or_default()
}

fn derived_figures(fault: &Fault, stage: Option<&Stage>) -> [(&'static str, Option<f64>); 4] {
    let printed = |name| fault.hit.number(name);
    let fitting = || Some((printed("free")? / printed("total")? * 100.0).floor() / 100.0);
    let needed = || {
        let stage = stage?;
        let shortfall = -stage.kv_cache_gib.filter(|&gib| gib < 0.0)? / stage.device_total_gib?;
        Some(((stage.gpu_memory_utilization? + shortfall) * 100.0).ceil() / 100.0)
    };
    let longest = || {
        let tokens = printed("length")? * printed("available")? / printed("needed")?;
        Some((tokens / BLOCK_TOKENS).floor() * BLOCK_TOKENS)
    };
    let is_fraction = |fraction: &f64| (0.01..1.0).contains(fraction);
    [
        ("fitting_fraction", fitting().filter(is_fraction)),
        ("needed_fraction", needed().filter(is_fraction)),
        ("longest", longest().filter(|tokens| tokens.is_normal() && *tokens > 0.0)),
        ("longer_limit", printed("limit").map(|limit_s| (limit_s * 2.0).ceil())),
    ]
}
