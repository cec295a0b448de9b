//! When the command's output was written, as lines of `OFFSET SECONDS`: the bytes before the offset
//! were there by that time. The output itself is never read, so its size costs nothing.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

/// After each this many entries, the next ones are twice as far apart.
const ENTRIES_PER_STEP: u32 = 20_000;

pub(super) struct OutputIndex {
    log: File,
    index: File,
    offset: u64,
    entries: u32,
    spacing: Duration,
    next_at: Duration,
}

impl OutputIndex {
    pub(super) fn create(path: &Path, log: File, spacing: Duration) -> io::Result<Self> {
        Ok(Self {
            log,
            index: File::create(path)?,
            offset: 0,
            entries: 0,
            spacing: spacing / 2,
            next_at: Duration::ZERO,
        })
    }

    pub(super) fn look_if_due(&mut self, now: Duration) {
        if now >= self.next_at {
            self.look(now);
        }
    }

    pub(super) fn look(&mut self, now: Duration) {
        let Some(length) =
            self.log.metadata().ok().map(|log| log.len()).filter(|&length| length > self.offset)
        else {
            return;
        };
        // On a full disk the run is worth more than its index.
        let _ = self.index.write_all(format!("{length} {:.3}\n", now.as_secs_f64()).as_bytes());
        self.entries += 1;
        if self.entries.is_multiple_of(ENTRIES_PER_STEP) {
            self.spacing *= 2;
        }
        (self.offset, self.next_at) = (length, now + self.spacing);
    }
}
