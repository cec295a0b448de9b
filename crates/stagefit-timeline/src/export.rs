//! An analysis as a Chrome trace.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde_json::json;
use stagefit_units::StageId;

use crate::chrome::{TraceWriter, Track};
use crate::span::tidy;
use crate::{Analysis, Span};

const CRITICAL_PATH: Track = Track { pid: 1, tid: 1 };

/// How many of a stage's tracks are tried for a span before it gets a new one.
const TRACKS_TRIED: usize = 64;

impl Analysis {
    /// Writes a trace that opens in Perfetto: the critical path, then a process for the launcher
    /// and for each stage, with memory as counters.
    pub fn write_trace(&self, out: impl Write) -> io::Result<()> {
        let mut writer = TraceWriter::new(out)?;
        self.write_critical_path(&mut writer)?;

        let mut by_stage = BTreeMap::<Option<StageId>, Vec<&Span>>::from([(None, Vec::new())]);
        for span in &self.spans {
            by_stage.entry(span.stage_id).or_default().push(span);
        }
        for counter in &self.memory {
            by_stage.entry(counter.stage_id).or_default();
        }
        for (pid, (stage_id, spans)) in (CRITICAL_PATH.pid + 1..).zip(by_stage) {
            let name = stage_id.map_or_else(|| "launcher".to_owned(), |id| format!("stage {id}"));
            writer.name_process(pid, &name)?;
            write_spans(&mut writer, pid, spans)?;
            for counter in self.memory.iter().filter(|counter| counter.stage_id == stage_id) {
                for (at_s, amount) in &counter.points {
                    writer.counter(pid, &counter.name, *at_s, &[("GiB", amount.as_gib())])?;
                }
            }
        }
        writer.finish().map(drop)
    }

    fn write_critical_path(&self, writer: &mut TraceWriter<impl Write>) -> io::Result<()> {
        writer.name_process(CRITICAL_PATH.pid, "critical path")?;
        writer.name_thread(CRITICAL_PATH, "steps")?;
        for step in &self.critical_path {
            let args = json!({"stage_id": step.stage_id, "within": step.within});
            writer.slice(
                CRITICAL_PATH,
                &step.name,
                step.start_s..step.start_s + step.dur_s,
                &args,
            )?;
        }
        match &self.failure {
            Some(failure) => writer.instant(CRITICAL_PATH, "failure", self.total_s, failure),
            None => Ok(()),
        }
    }
}

/// Puts each span on the first track where it nests, since Perfetto drops slices that overlap.
fn write_spans(
    writer: &mut TraceWriter<impl Write>,
    pid: u32,
    mut spans: Vec<&Span>,
) -> io::Result<()> {
    spans.sort_by(|a, b| a.start_s.total_cmp(&b.start_s).then(b.end_s.total_cmp(&a.end_s)));
    let mut lanes = BTreeMap::<_, Vec<(Track, Vec<f64>)>>::new();
    let mut last_tid = 0;
    for span in spans {
        let tracks = lanes.entry((span.replica_id, span.role, span.pid)).or_default();
        let free = tracks.iter_mut().take(TRACKS_TRIED).position(|(_, open_ends)| {
            while open_ends.pop_if(|end_s| *end_s <= span.start_s).is_some() {}
            open_ends.last().is_none_or(|&end_s| span.end_s <= end_s)
        });
        let position = free.unwrap_or(tracks.len());
        if free.is_none() {
            last_tid += 1;
            let track = Track { pid, tid: last_tid };
            writer.name_thread(track, &track_name(span))?;
            tracks.push((track, Vec::new()));
        }
        let (track, open_ends) = &mut tracks[position];
        open_ends.push(span.end_s);
        let args = json!({
            "self_s": tidy(span.self_s), "basis": span.basis,
            "critical": span.critical, "unfinished": span.unfinished,
        });
        writer.slice(*track, &span.name, span.start_s.max(0.0)..span.end_s.max(0.0), &args)?;
    }
    Ok(())
}

fn track_name(span: &Span) -> String {
    let pid = span.pid.map(|pid| format!(", pid {pid}")).unwrap_or_default();
    format!("{:?}, replica {}{pid}", span.role, span.replica_id).to_lowercase()
}
