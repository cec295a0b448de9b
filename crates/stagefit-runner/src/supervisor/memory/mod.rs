//! What a board must hold for a tree: its private and shared memory, with each page counted once,
//! and the mapped files that it keeps reading.
//!
//! Exact figures cost a walk of the page tables, over 10 ms for each GiB. So walks are rationed,
//! and in between each part follows the counts that the kernel keeps anyway.

use stagefit_units::Bytes;

use super::process::Snapshot;
use crate::MemoryParts;

mod interval;
mod mapped;
mod private;
mod ration;
mod segments;
mod shared;
mod smaps;
mod spikes;

use interval::{Interval, Moment};
use mapped::MappedFiles;
use private::PrivateMemory;
use ration::{Need, Ration};
use shared::SharedMemory;
use smaps::Walker;
use spikes::Spikes;

/// Less memory than this is not worth a walk.
const LITTLE: Bytes = Bytes::mib(8);
/// Nor is this share of a large tree, unless a limit lies within it.
const TOLERANCE: f64 = 0.02;

/// Why the memory is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Occasion {
    Sample,
    /// A server is ready, or has answered some requests. What it reads from now on, it reads to serve.
    Checkpoint,
}

/// The most that the tree held since the last reading.
pub(super) struct Reading {
    pub(super) parts: MemoryParts,
    /// The part of that which was given back before it could be sampled.
    pub(super) spike: Bytes,
}

pub(super) struct MemoryMeter {
    /// Where the verdict or the guard turns, and so where exact figures matter most.
    limit: Option<Bytes>,
    previous: Moment,
    private: PrivateMemory,
    shared: SharedMemory,
    mapped: MappedFiles,
    spikes: Spikes,
    walker: Walker,
    ration: Ration,
    ran_since_walk: bool,
    locked_at_walk: Bytes,
    peak: Bytes,
    peak_unevictable: Bytes,
}

impl MemoryMeter {
    /// Notes the state of the machine before the tree is launched.
    pub(super) fn new(limit: Option<Bytes>) -> Self {
        let previous = Moment::now(&[]);
        Self {
            limit,
            private: PrivateMemory::default(),
            shared: SharedMemory::new(previous.system_shared),
            previous,
            mapped: MappedFiles::default(),
            spikes: Spikes::default(),
            walker: Walker::default(),
            ration: Ration::new(),
            ran_since_walk: false,
            locked_at_walk: Bytes::ZERO,
            peak: Bytes::ZERO,
            peak_unevictable: Bytes::ZERO,
        }
    }

    pub(super) fn measure(&mut self, processes: &[Snapshot], occasion: Occasion) -> Reading {
        let now = Moment::now(processes);
        let previous = std::mem::replace(&mut self.previous, now.clone());
        let interval = Interval::between(&previous, &now);
        self.ran_since_walk |= interval.has_activity();
        self.private.follow(&interval);
        self.shared.follow(&interval);

        let estimate = self.estimate(&now);
        let need = self.need(&now, estimate, occasion);
        let resident = processes.iter().map(|process| process.resident.total).sum();
        let mut parts = estimate;
        if need.is_some_and(|need| self.ration.allows(need, resident)) {
            let start = super::sys::thread_cpu_time();
            self.walk(&interval, occasion);
            parts = self.estimate(&now);
            let surprise = parts.host().0.abs_diff(estimate.host().0);
            let found_news = surprise > estimate.host().0 / 50 || self.mapped.is_undecided();
            self.ration.charge(start, resident, found_news);
            // Pages that were taken and lazily freed since the last sample were needed meanwhile.
            let lately_needed = parts.private_bytes + self.private.lately_freed(&interval);
            parts.private_bytes =
                lately_needed.min(estimate.private_bytes).max(parts.private_bytes);
        }

        let spike = self.spikes.follow(&interval, parts);
        parts.private_bytes += spike;
        self.peak = self.peak.max(parts.host());
        self.peak_unevictable = self.peak_unevictable.max(parts.unevictable());
        Reading { parts, spike }
    }

    /// The memory that the last reading gave to `processes`, which are some of the tree's.
    pub(super) fn part_of<'a>(&self, processes: impl Iterator<Item = &'a Snapshot>) -> Bytes {
        let of_process = |process: &Snapshot| {
            self.private.of(process) + self.shared.of(process) + self.mapped.of(process)
        };
        processes.map(of_process).sum()
    }

    /// The most that the tree held while processes went from their last sample to their end.
    /// `largest` is the kernel's peak for any one process, known once all have been reaped.
    pub(super) fn peak_of_ended(&self, largest: Bytes) -> Option<MemoryParts> {
        self.spikes.of_ended(largest)
    }

    /// The highest resident size of one process. The kernel's own mark is reset as spikes are read.
    pub(super) fn largest_process(&self) -> Bytes {
        self.spikes.largest_process()
    }

    fn estimate(&self, now: &Moment) -> MemoryParts {
        let (mapped_bytes, locked_bytes) = self.mapped.estimate(&now.processes);
        MemoryParts {
            private_bytes: self.private.estimate(&now.processes),
            shared_bytes: self.shared.estimate(now),
            mapped_bytes,
            locked_bytes,
            gpu_bytes: None,
        }
    }

    fn need(&self, now: &Moment, estimate: MemoryParts, occasion: Occasion) -> Option<Need> {
        let crosses = |peak: Bytes, amount: Bytes| {
            self.limit.is_some_and(|limit| peak <= limit && amount > limit)
        };
        if occasion == Occasion::Checkpoint
            || crosses(self.peak_unevictable, estimate.unevictable())
        {
            return Some(Need::Now);
        }
        let processes = &now.processes;
        let (of_private, of_shared) = (self.private.doubt(processes), self.shared.doubt(processes));
        let at_most = estimate.host() + of_private + of_shared + self.mapped.uncounted(processes);
        let tolerance = LITTLE.max(estimate.host().scale(TOLERANCE));
        let of_files = of_shared + self.mapped.doubt(processes);
        match () {
            () if !self.ran_since_walk || processes.is_empty() => None,
            () if crosses(self.peak, at_most) => Some(Need::Urgent),
            () if locked(processes) != self.locked_at_walk => Some(Need::Urgent),
            () if at_most < self.peak => Some(Need::Routine),
            () if of_files > tolerance => Some(Need::Doubt),
            () if of_files + of_private > tolerance => Some(Need::Check),
            () => Some(Need::Routine),
        }
    }

    fn walk(&mut self, interval: &Interval, occasion: Occasion) {
        let processes = &interval.now.processes;
        let walks: Vec<_> = processes.iter().map(|it| self.walker.walk(it.pid)).collect();
        self.private.learn(processes, &walks);
        self.shared.learn(interval, &walks);
        self.mapped.learn(processes, &walks, occasion == Occasion::Checkpoint);
        self.ran_since_walk = false;
        self.locked_at_walk = locked(processes);
    }
}

fn locked(processes: &[Snapshot]) -> Bytes {
    processes.iter().map(|process| process.resident.locked).sum()
}
