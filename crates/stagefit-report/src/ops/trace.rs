//! An analysis as a Chrome trace.

use std::collections::BTreeSet;
use std::io::{self, Write};

use serde_json::json;
use stagefit_ops::{Analysis, Frame, Nanoseconds, Op};
use stagefit_timeline::chrome::{TraceWriter, Track};

/// Writes each frame as a process that starts at zero, with a track of nested modules above a track
/// of ops. Ops are laid end to end with their gaps, so the trace adds up as the tables do.
pub fn write_trace<W: Write>(analysis: &Analysis, out: W) -> io::Result<W> {
    let mut writer = TraceWriter::new(out)?;
    for (pid, frame) in (1..).zip(analysis.frames()) {
        writer.name_process(pid, frame.extent().start.as_deref().unwrap_or("report"))?;
        for (lane, device) in (0..).zip(lanes(frame)) {
            let [modules, ops] = [1, 2].map(|offset| Track { pid, tid: 2 * lane + offset });
            let suffix = device.map(|device| format!(" on device {device}")).unwrap_or_default();
            writer.name_thread(modules, &format!("modules{suffix}"))?;
            writer.name_thread(ops, &format!("ops{suffix}"))?;
            let own = frame.ops().filter(|op| frame.is_merged() || op.device == device);
            write_modules(&mut writer, modules, placed(own.clone()))?;
            write_ops(&mut writer, ops, placed(own))?;
        }
    }
    writer.finish()
}

/// An op, with its start and end in seconds.
type Placed<'r> = (Op<'r>, f64, f64);

fn lanes(frame: &Frame) -> BTreeSet<Option<u16>> {
    frame.ops().map(|op| op.device.filter(|_| !frame.is_merged())).collect()
}

fn placed<'r>(ops: impl Iterator<Item = Op<'r>>) -> impl Iterator<Item = Placed<'r>> {
    ops.scan(Nanoseconds::default(), |clock, op| {
        let start = *clock + op.gap.unwrap_or_default();
        *clock = start + op.device_time.unwrap_or_default();
        Some((op, start.seconds(), clock.seconds()))
    })
}

fn write_ops<'r>(
    writer: &mut TraceWriter<impl Write>,
    track: Track,
    ops: impl Iterator<Item = Placed<'r>>,
) -> io::Result<()> {
    for (op, start, end) in ops {
        let args = json!({"module": op.module, "row": op.row, "device": op.device});
        if op.device_time.is_some() {
            writer.slice(track, op.name, start..end, &args)?;
        } else {
            writer.instant(track, op.name, start, &args)?;
        }
    }
    Ok(())
}

/// One slice for each run of ops in a module, inside one for each of the module's parents.
fn write_modules<'r>(
    writer: &mut TraceWriter<impl Write>,
    track: Track,
    ops: impl Iterator<Item = Placed<'r>>,
) -> io::Result<()> {
    let mut slices: Vec<(&str, f64, f64)> = Vec::new();
    let mut open: Vec<usize> = Vec::new();
    for (op, start, end) in ops {
        let path: Vec<_> = op.parents().chain([op.module]).collect();
        let shared = open.iter().zip(&path).take_while(|&(&slice, name)| slices[slice].0 == *name);
        open.truncate(shared.count());
        for &name in &path[open.len()..] {
            open.push(slices.len());
            slices.push((name, start, end));
        }
        for &slice in &open {
            slices[slice].2 = end;
        }
    }
    slices.into_iter().try_for_each(|(name, start, end)| writer.slice(track, name, start..end, &()))
}
