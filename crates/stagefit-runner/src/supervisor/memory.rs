//! A tree's memory with shared pages counted once.
//!
//! Exact shares cost a walk of the page tables, tens of milliseconds per GiB. So they are read
//! seldom, and in between each share follows its process's own counts, which cost nothing.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use stagefit_units::Bytes;

use super::process::{self, Resident, Snapshot};

/// The pause after a walk, in multiples of the time that it took.
const CALM_PAUSE: u32 = 800;
const ALERT_PAUSE: u32 = 10;
/// Less shared memory than this is not worth a walk.
const LITTLE: Bytes = Bytes::mib(8);

/// What was last known for certain of a process.
#[derive(Clone, Copy, Default)]
struct Share {
    bytes: Bytes,
    resident: Resident,
    minor_faults: u64,
    forked: bool,
}

pub(super) struct MemoryMeter {
    shares: HashMap<i32, Share>,
    last_walk: Instant,
    walk_cost: Duration,
    /// The pause while there are signs of change. It grows while those signs prove false.
    doubt_pause: u32,
    lost_a_sharer: bool,
}

impl MemoryMeter {
    pub(super) fn new() -> Self {
        Self {
            shares: HashMap::new(),
            last_walk: Instant::now(),
            walk_cost: Duration::ZERO,
            doubt_pause: ALERT_PAUSE,
            lost_a_sharer: false,
        }
    }

    /// The tree's memory now. Near `limit`, shares are read more often.
    pub(super) fn measure(&mut self, processes: &[Snapshot], limit: Option<Bytes>) -> Bytes {
        let summed: Bytes = processes.iter().map(|process| process.resident.held()).sum();
        let may_share =
            processes.iter().any(|process| process.forked || process.resident.shared > LITTLE);
        if processes.len() < 2 || !may_share {
            self.shares = processes
                .iter()
                .map(|process| (process.pid, Share::of(process, process.resident.held())))
                .collect();
            return summed;
        }
        self.follow_births_and_exits(processes);
        let estimate = self.estimate(processes);
        let pause = match limit {
            Some(limit) if estimate > limit => 0,
            Some(limit) if summed > limit && estimate > limit.scale(0.9) => ALERT_PAUSE,
            _ if self.lost_a_sharer || self.unexplained_faults(processes) > estimate / 10 => {
                self.doubt_pause
            }
            _ => CALM_PAUSE,
        };
        if self.last_walk.elapsed() < self.walk_cost * pause || !self.walk(processes) {
            return estimate;
        }
        let exact = self.estimate(processes);
        let surprised = exact.0.abs_diff(estimate.0) > estimate.0 / 50;
        self.doubt_pause =
            if surprised { ALERT_PAUSE } else { (self.doubt_pause * 2).min(CALM_PAUSE) };
        exact
    }

    fn follow_births_and_exits(&mut self, processes: &[Snapshot]) {
        let find = |pid: i32| {
            processes
                .binary_search_by_key(&pid, |process| process.pid)
                .ok()
                .map(|at| &processes[at])
        };
        let before = self.shares.len();
        // A process that has run a new program since has a new address space.
        self.shares
            .retain(|&pid, share| find(pid).is_some_and(|process| process.forked == share.forked));
        self.lost_a_sharer |= self.shares.len() < before;
        for process in processes {
            self.shares.entry(process.pid).or_insert_with(|| {
                let inherited = if process.forked { process.resident } else { Resident::default() };
                Share { resident: inherited, forked: process.forked, ..Share::default() }
            });
        }
    }

    /// Anonymous growth is private. Shared growth may be one segment that all have mapped.
    fn estimate(&self, processes: &[Snapshot]) -> Bytes {
        let (mut private, mut shared) = (Bytes::ZERO, Bytes::ZERO);
        for (now, share) in
            processes.iter().map(|process| (process.resident, self.shares[&process.pid]))
        {
            let shared_growth = now.shared.saturating_sub(share.resident.shared);
            private +=
                (share.bytes + now.held()).saturating_sub(share.resident.held() + shared_growth);
            shared = shared.max(shared_growth);
        }
        (private + shared)
            .max(processes.iter().map(|process| process.resident.held()).max().unwrap_or_default())
    }

    /// A write to an inherited page copies it, which shows as a fault but not as growth.
    fn unexplained_faults(&self, processes: &[Snapshot]) -> Bytes {
        let unexplained = |process: &Snapshot| {
            let share = self.shares[&process.pid];
            let faulted = Bytes(procfs::page_size())
                * process.minor_faults.saturating_sub(share.minor_faults);
            faulted
                .saturating_sub(process.resident.anonymous.saturating_sub(share.resident.anonymous))
        };
        processes.iter().map(unexplained).sum()
    }

    /// Reads exact shares. Pages that one process lets go during the walk would count again in the
    /// next one's share, so such a walk is thrown away.
    fn walk(&mut self, processes: &[Snapshot]) -> bool {
        let start = own_cpu_time();
        let shares: Vec<_> =
            processes.iter().map(|process| process::proportional(process.pid)).collect();
        (self.last_walk, self.walk_cost) = (Instant::now(), own_cpu_time().saturating_sub(start));

        let mut read = HashMap::new();
        for (process, bytes) in processes.iter().zip(shares) {
            let resident = process::resident(process.pid).unwrap_or_default();
            if resident.held() + LITTLE < process.resident.held() {
                return false;
            }
            // A process that may not be inspected is charged for all that it maps.
            read.insert(
                process.pid,
                Share { resident, ..Share::of(process, bytes.unwrap_or(resident.held())) },
            );
        }
        (self.shares, self.lost_a_sharer) = (read, false);
        true
    }
}

impl Share {
    fn of(process: &Snapshot, bytes: Bytes) -> Self {
        Self {
            bytes,
            resident: process.resident,
            minor_faults: process.minor_faults,
            forked: process.forked,
        }
    }
}

fn own_cpu_time() -> Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn process(pid: i32, forked: bool, anonymous: u64, shared: u64) -> Snapshot {
        let resident = Resident {
            anonymous: Bytes::mib(anonymous),
            shared: Bytes::mib(shared),
            file: Bytes::gib(1),
        };
        Snapshot { pid, forked, resident, ..Snapshot::default() }
    }

    /// A meter that is never due for a walk.
    fn between_walks() -> MemoryMeter {
        MemoryMeter { walk_cost: Duration::from_hours(1), ..MemoryMeter::new() }
    }

    #[test]
    fn a_fork_adds_only_what_it_grows_by() {
        let mut meter = between_walks();
        assert_eq!(meter.measure(&[process(1, false, 400, 0)], None), Bytes::mib(400));
        assert_eq!(
            meter.measure(&[process(1, false, 400, 0), process(2, true, 400, 0)], None),
            Bytes::mib(400)
        );
        assert_eq!(
            meter.measure(&[process(1, false, 400, 0), process(2, true, 450, 0)], None),
            Bytes::mib(450)
        );
    }

    #[test]
    fn a_segment_that_two_processes_map_counts_once() {
        let tree = [process(1, false, 10, 300), process(2, false, 20, 300)];
        assert_eq!(between_walks().measure(&tree, None), Bytes::mib(330));
    }
}
