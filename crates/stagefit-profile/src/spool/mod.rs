//! Reads the agents' spool while the program runs, so that it never piles up on disk.

mod nesting;
mod record;
mod tally;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rustix::time::{ClockId, clock_gettime};

use nesting::Nesting;
pub(crate) use nesting::Stretch;
use record::{RECORD_BYTES, Record};
pub(crate) use tally::{Tally, Times};

/// The agents' clock.
pub(crate) fn now_ns() -> u64 {
    let now = clock_gettime(ClockId::Monotonic);
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// Segments are named `PROCESS.NUMBER`, and locked for as long as their process has them mapped.
pub(crate) struct Spool {
    folder: PathBuf,
    processes: BTreeMap<String, Process>,
    tally: Tally,
    buffer: Vec<u8>,
}

struct Process {
    number: usize,
    nesting: Nesting,
    /// The last moment at which it is known to have been alive.
    alive_ns: u64,
}

impl Spool {
    /// `most_stretches` are kept for a trace.
    pub(crate) fn new(folder: PathBuf, most_stretches: usize) -> Self {
        let tally = Tally::new(most_stretches);
        Self { folder, processes: BTreeMap::new(), tally, buffer: Vec::new() }
    }

    /// Takes in the segments that their processes have let go of.
    pub(crate) fn poll(&mut self) {
        // Whatever failed is still there, and fails again in `finish`, which reports it.
        let _ = self.read_segments(false);
    }

    /// Takes in all that is left, once the program has ended.
    pub(crate) fn finish(mut self) -> (Tally, Option<io::Error>) {
        let failure = self.read_segments(true).err();
        for process in self.processes.into_values() {
            process.nesting.close(process.alive_ns, &mut self.tally.of(process.number));
        }
        (self.tally, failure)
    }

    fn read_segments(&mut self, ended: bool) -> io::Result<()> {
        let mut busy = None;
        for (name, _, path) in segments(&self.folder)? {
            if busy.as_ref() == Some(&name) {
                continue;
            }
            let file = File::open(&path)?;
            let now_ns = now_ns();
            // A segment is locked before it gets its size, so an empty one may be about to be.
            if ended || (file.metadata()?.len() > 0 && file.try_lock().is_ok()) {
                self.read(&name, file)?;
                fs::remove_file(path)?;
            } else {
                Self::process(&mut self.processes, &mut self.tally, &name).alive_ns = now_ns;
                busy = Some(name);
            }
        }
        Ok(())
    }

    fn read(&mut self, name: &str, mut file: File) -> io::Result<()> {
        self.buffer.clear();
        file.read_to_end(&mut self.buffer)?;
        let process = Self::process(&mut self.processes, &mut self.tally, name);
        let mut sink = self.tally.of(process.number);
        for record in self.buffer.as_chunks::<RECORD_BYTES>().0.iter().filter_map(Record::decode) {
            match record {
                Record::Count { site, amount } => sink.count(site, amount),
                Record::Event(event) => {
                    process.alive_ns = process.alive_ns.max(event.at_ns);
                    process.nesting.take(event, &mut sink);
                }
            }
        }
        Ok(())
    }

    fn process<'a>(
        processes: &'a mut BTreeMap<String, Process>,
        tally: &mut Tally,
        name: &str,
    ) -> &'a mut Process {
        processes.entry(name.to_owned()).or_insert_with(|| Process {
            number: tally.add_process(name),
            nesting: Nesting::default(),
            alive_ns: 0,
        })
    }
}

/// Each segment's process, number and path, in order.
fn segments(folder: &Path) -> io::Result<Vec<(String, u64, PathBuf)>> {
    let identify = |path: PathBuf| {
        let (process, number) = path.file_name()?.to_str()?.split_once('.')?;
        Some((process.to_owned(), number.parse().ok()?, path.clone()))
    };
    let mut segments = Vec::new();
    for entry in fs::read_dir(folder)? {
        segments.extend(identify(entry?.path()));
    }
    segments.sort();
    Ok(segments)
}
