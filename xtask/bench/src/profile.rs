//! What a hook costs the program, in time and in memory.

use std::fs;

use anyhow::{Context, ensure};
use duct::cmd;
use serde_json::Value;
use stagefit_units::Bytes;

use crate::{Bench, Goal, workspace};

const FEW_CALLS: u64 = 100_000;
const MANY_CALLS: u64 = 10_000_000;
/// The allocator's own variation between two runs.
const MEMORY_SLACK: f64 = 1.1;

pub(crate) fn goals(bench: &Bench) -> anyhow::Result<Vec<Goal>> {
    Ok(vec![call_cost(bench)?, memory(bench)?])
}

fn call_cost(bench: &Bench) -> anyhow::Result<Goal> {
    let (printed, _) = profile(bench, "cost")?;
    let [ours, peer] = printed[..] else { anyhow::bail!("expected two costs, got {printed:?}") };
    Ok(Goal {
        subject: "profile: cost of a hooked call",
        target: "at most that of a wrapper like profile_bottleneck.py's",
        measured: format!("{:.2}× ({ours:.0} ns against {peer:.0} ns)", ours / peer),
        met: ours <= peer,
    })
}

fn memory(bench: &Bench) -> anyhow::Result<Goal> {
    let peak_after = |calls: u64| {
        let (printed, counted) = profile(bench, &calls.to_string())?;
        ensure!(counted == calls, "{counted} of {calls} calls were counted");
        Ok(Bytes::kib(*printed.first().context("no peak was printed")? as u64))
    };
    let (few, many) = (peak_after(FEW_CALLS)?, peak_after(MANY_CALLS)?);
    Ok(Goal {
        subject: "profile: the program's memory over ten million calls",
        target: "within 10% of that over 100,000",
        measured: format!("{:.2}× ({many} against {few})", many.fraction_of(few)),
        met: many <= few.scale(MEMORY_SLACK),
    })
}

/// The figures that the load printed, and the calls that its profile counted.
fn profile(bench: &Bench, load: &str) -> anyhow::Result<(Vec<f64>, u64)> {
    let script = workspace::root().join("fixtures/profile/overhead.py");
    let hook = "__main__:hooked=hooked";
    let command = cmd!(
        &bench.stagefit,
        "profile",
        "-q",
        "--json",
        "--hook",
        hook,
        "--",
        "python3",
        script,
        load
    );
    let summary: Value =
        serde_json::from_str(&command.dir(bench.scratch.path()).stderr_null().read()?)?;
    let log = summary["metadata"]["console_log"].as_str().context("there is no console log")?;
    let printed: Result<_, _> =
        fs::read_to_string(log)?.split_whitespace().map(str::parse).collect();
    Ok((printed?, summary["stages"][0]["calls"].as_u64().context("no call was timed")?))
}
