//! A writer of Chrome's trace event format, which Perfetto and `chrome://tracing` open.
//!
//! Events go out as they are added, so a trace of any length takes constant memory. Times are
//! seconds from any origin, kept to the nanosecond. Slices on one track must nest or follow one
//! another: give work that overlaps partly a track of its own.
//!
//! ```
//! use stagefit_timeline::chrome::{TraceWriter, Track};
//!
//! let talker = Track { pid: 1, tid: 1 };
//! let mut trace = TraceWriter::new(Vec::new())?;
//! trace.name_process(talker.pid, "stage 0")?;
//! trace.name_thread(talker, "main")?;
//! trace.slice(talker, "weight_load", 0.5..2.0, &serde_json::json!({"shards": 4}))?;
//! trace.counter(talker.pid, "memory", 2.0, &[("GiB", 1.5)])?;
//! trace.instant(talker, "ready", 2.0, &())?;
//! let written: serde_json::Value = serde_json::from_slice(&trace.finish()?)?;
//! assert_eq!(written["traceEvents"][2]["dur"], 1_500_000.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::io::{self, Write};
use std::ops::Range;

use serde::Serialize;
use serde_json::{Map, Value, json};

/// One row of a trace: a thread of a process. The numbers need not be the system's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Track {
    /// The process.
    pub pid: u32,
    /// The thread within it.
    pub tid: u32,
}

/// Writes one trace. It is valid JSON only after [`finish`](Self::finish).
#[derive(Debug)]
pub struct TraceWriter<W> {
    out: W,
    separator: &'static [u8],
}

#[derive(Default, Serialize)]
struct Event<'a> {
    name: &'a str,
    ph: char,
    pid: u32,
    tid: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    ts: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dur: Option<f64>,
    #[serde(skip_serializing_if = "Value::is_null")]
    args: Value,
}

impl<'a> Event<'a> {
    fn new(ph: char, Track { pid, tid }: Track, name: &'a str, args: Value) -> Self {
        Self { name, ph, pid, tid, args, ..Self::default() }
    }
}

impl<W: Write> TraceWriter<W> {
    /// Starts a trace. Writes are small, so give a buffered `out`.
    pub fn new(mut out: W) -> io::Result<Self> {
        out.write_all(br#"{"displayTimeUnit":"ms","traceEvents":["#)?;
        Ok(Self { out, separator: b"\n" })
    }

    /// Labels a process.
    pub fn name_process(&mut self, pid: u32, name: &str) -> io::Result<()> {
        self.write(&Event::new('M', Track { pid, tid: 0 }, "process_name", json!({ "name": name })))
    }

    /// Labels a thread.
    pub fn name_thread(&mut self, track: Track, name: &str) -> io::Result<()> {
        self.write(&Event::new('M', track, "thread_name", json!({ "name": name })))
    }

    /// Adds a stretch of work. `args` is a struct or a map, or `&()` for none. Of two slices that
    /// start together, add the outer one first.
    pub fn slice(
        &mut self,
        track: Track,
        name: &str,
        seconds: Range<f64>,
        args: &impl Serialize,
    ) -> io::Result<()> {
        // Each end is rounded by itself, so slices that touch never come to overlap.
        let (start, end) = (nanoseconds(seconds.start), nanoseconds(seconds.end));
        self.write(&Event {
            ts: Some(start / 1e3),
            dur: Some((end - start).max(0.0) / 1e3),
            ..Event::new('X', track, name, serde_json::to_value(args)?)
        })
    }

    /// Marks a moment on a track. `args` is as for [`slice`](Self::slice).
    pub fn instant(
        &mut self,
        track: Track,
        name: &str,
        at_s: f64,
        args: &impl Serialize,
    ) -> io::Result<()> {
        let ts = Some(nanoseconds(at_s) / 1e3);
        self.write(&Event { ts, ..Event::new('i', track, name, serde_json::to_value(args)?) })
    }

    /// Sets the named series of a process's counter, which hold until they are next set.
    pub fn counter(
        &mut self,
        pid: u32,
        name: &str,
        at_s: f64,
        series: &[(&str, f64)],
    ) -> io::Result<()> {
        let finite = series.iter().filter(|(_, value)| value.is_finite());
        let args: Map<_, _> = finite.map(|&(key, value)| (key.to_owned(), value.into())).collect();
        let ts = Some(nanoseconds(at_s) / 1e3);
        self.write(&Event { ts, ..Event::new('C', Track { pid, tid: 0 }, name, args.into()) })
    }

    /// Ends the trace, flushes it, and gives the writer back.
    pub fn finish(mut self) -> io::Result<W> {
        self.out.write_all(b"\n]}\n")?;
        self.out.flush()?;
        Ok(self.out)
    }

    fn write(&mut self, event: &Event) -> io::Result<()> {
        self.out.write_all(std::mem::replace(&mut self.separator, b",\n"))?;
        Ok(serde_json::to_writer(&mut self.out, event)?)
    }
}

fn nanoseconds(seconds: f64) -> f64 {
    (seconds * 1e9).round()
}
