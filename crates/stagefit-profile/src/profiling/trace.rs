//! The calls as a Chrome trace.

use std::cmp::Reverse;
use std::io;
use std::path::Path;

use stagefit_timeline::chrome::{TraceWriter, Track};

use crate::Error;
use crate::spool::Stretch;

/// The longest spans of a run.
#[derive(Clone, Debug)]
pub struct Trace {
    spans: Vec<Span>,
    seen: u64,
    origin_ns: u64,
}

#[derive(Clone, Debug)]
pub(super) struct Span {
    pub(super) pid: u32,
    pub(super) stage: String,
    pub(super) stretch: Stretch,
}

impl Trace {
    pub(super) fn new(mut spans: Vec<Span>, seen: u64, origin_ns: u64) -> Self {
        spans.sort_by_key(|Span { pid, stretch, .. }| {
            (*pid, stretch.thread, stretch.start_ns, Reverse(stretch.end_ns), stretch.id)
        });
        Self { spans, seen, origin_ns }
    }

    /// How many spans were too short to be among those kept.
    pub fn left_out(&self) -> u64 {
        self.seen - self.spans.len() as u64
    }

    /// Writes a file that Perfetto and `chrome://tracing` open.
    pub fn write(&self, path: &Path) -> Result<(), Error> {
        Ok(stagefit_files::write(path, self.encode().map_err(Error::at(path))?)?)
    }

    fn encode(&self) -> io::Result<Vec<u8>> {
        let mut trace = TraceWriter::new(Vec::new())?;
        for process in self.spans.chunk_by(|a, b| a.pid == b.pid) {
            let pid = process[0].pid;
            trace.name_process(pid, &format!("python {pid}"))?;
            let mut threads: Vec<_> =
                process.chunk_by(|a, b| a.stretch.thread == b.stretch.thread).collect();
            threads.sort_by_key(|spans| spans[0].stretch.start_ns);
            let mut next_tid = 1;
            for (number, spans) in threads.into_iter().enumerate() {
                let first = Track { pid, tid: next_tid };
                next_tid += self.write_thread(&mut trace, first, number + 1, spans)?;
            }
        }
        trace.finish()
    }

    /// Returns how many tracks the thread took.
    fn write_thread(
        &self,
        trace: &mut TraceWriter<Vec<u8>>,
        first: Track,
        number: usize,
        spans: &[Span],
    ) -> io::Result<u32> {
        let seconds = |at_ns: u64| at_ns.saturating_sub(self.origin_ns) as f64 / 1e9;
        let (mut layout, mut labelled) = (Rows::default(), 0);
        for Span { stage, stretch, .. } in spans {
            let row = layout.place(*stretch) as u32;
            let lane = Track { tid: first.tid + row, ..first };
            if row == labelled {
                labelled += 1;
                let suffix = if row == 0 { String::new() } else { format!(", tasks {row}") };
                trace.name_thread(lane, &format!("thread {number}{suffix}"))?;
            }
            trace.slice(lane, stage, seconds(stretch.start_ns)..seconds(stretch.end_ns), &())?;
        }
        Ok(labelled)
    }
}

/// The open spans on each of a thread's rows. Tasks overlap, and slices on one row may only nest.
#[derive(Default)]
struct Rows(Vec<Vec<Stretch>>);

impl Rows {
    /// Under its parent if that place is free, and otherwise on the first empty row.
    fn place(&mut self, stretch: Stretch) -> usize {
        for open in &mut self.0 {
            while open.pop_if(|top| top.end_ns <= stretch.start_ns).is_some() {}
        }
        let holds = |top: &Stretch| Some(top.id) == stretch.parent && top.end_ns >= stretch.end_ns;
        let row = (self.0.iter().position(|open| open.last().is_some_and(holds)))
            .or_else(|| self.0.iter().position(Vec::is_empty))
            .unwrap_or(self.0.len());
        if row == self.0.len() {
            self.0.push(Vec::new());
        }
        self.0[row].push(stretch);
        row
    }
}
