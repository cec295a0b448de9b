//! Timing and peak memory of commands and closures.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Context;
use duct::Expression;
use procfs::process::Process;
use stagefit_units::Bytes;

/// The median seconds that each of two jobs takes. They alternate, so that a busy machine slows
/// both alike, after one untimed round that fills the caches.
pub(crate) fn race(
    rounds: usize,
    mut ours: impl FnMut() -> anyhow::Result<()>,
    mut peer: impl FnMut() -> anyhow::Result<()>,
) -> anyhow::Result<(f64, f64)> {
    ours()?;
    peer()?;
    let (mut our_times, mut peer_times) = (Vec::new(), Vec::new());
    for _ in 0..rounds {
        our_times.push(seconds(&mut ours)?);
        peer_times.push(seconds(&mut peer)?);
    }
    Ok((median(our_times), median(peer_times)))
}

pub(crate) fn seconds(job: impl FnOnce() -> anyhow::Result<()>) -> anyhow::Result<f64> {
    let start = Instant::now();
    job()?;
    Ok(start.elapsed().as_secs_f64())
}

pub(crate) fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Runs a command and discards what it prints. Its output goes to a pipe, because some programs
/// stop early when they see `/dev/null`.
pub(crate) fn quietly(command: &Expression) -> anyhow::Result<()> {
    command.stdout_capture().stderr_capture().run()?;
    Ok(())
}

/// The peak resident memory of a command's own process.
pub(crate) fn peak_memory(command: &Expression) -> anyhow::Result<Bytes> {
    let running = command.stdout_null().stderr_null().start()?;
    let process = Process::new(i32::try_from(running.pids()[0])?)?;
    let mut peak = None;
    while running.try_wait()?.is_none() {
        peak = process.status().ok().and_then(|status| status.vmhwm).or(peak);
        thread::sleep(Duration::from_millis(2));
    }
    peak.map(Bytes::kib).context("the command ended before its memory could be read")
}
