//! The pin to cores. Any thread may widen its own affinity, and ONNX Runtime's do.

use std::collections::BTreeSet;
use std::fs;

use rustix::process::Pid;
use rustix::thread::{CpuSet as Mask, sched_getaffinity, sched_setaffinity};
use stagefit_units::CpuSet;

use crate::{Lever, Pin};

const MOST_NAMES: usize = 4;

pub(super) struct Pinning {
    wanted: Pin,
    pub(super) cpus: CpuSet,
    repairs: usize,
    escapers: BTreeSet<String>,
}

impl Pinning {
    pub(super) fn choose(wanted: &Pin) -> Result<Self, String> {
        let unreadable = |error| format!("cannot read the CPU affinity: {error}");
        let own = sched_getaffinity(None).map_err(unreadable)?;
        let cpus = match wanted {
            Pin::Cores(count) => stagefit_hardware::choose_cores(&cpus_in(&own), *count),
            Pin::List(list) => {
                // As with taskset, the kernel decides which of the list can be had.
                let granted =
                    sched_setaffinity(None, &mask_of(list)).and_then(|()| sched_getaffinity(None));
                sched_setaffinity(None, &own).map_err(unreadable)?;
                granted.map(|mask| cpus_in(&mask)).unwrap_or_default()
            }
        };
        if cpus.is_empty() {
            return Err(format!(
                "none of the CPUs asked for is available; choose from {}",
                cpus_in(&own)
            ));
        }
        Ok(Self { wanted: wanted.clone(), cpus, repairs: 0, escapers: BTreeSet::new() })
    }

    pub(super) fn mask(&self) -> Mask {
        mask_of(&self.cpus)
    }

    /// Puts back each thread of a process that may run outside the pinned set.
    pub(super) fn repair(&mut self, pid: i32) {
        let pinned = self.mask();
        for thread in fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten() {
            let Some(id) =
                thread.file_name().to_str().and_then(|id| id.parse().ok()).and_then(Pid::from_raw)
            else {
                continue;
            };
            let escaped = sched_getaffinity(Some(id))
                .is_ok_and(|mask| mask != pinned && !self.contains(&mask));
            if escaped && sched_setaffinity(Some(id), &pinned).is_ok() {
                self.repairs += 1;
                if self.escapers.len() < MOST_NAMES {
                    self.escapers.extend(
                        fs::read_to_string(thread.path().join("comm"))
                            .map(|name| name.trim().to_owned()),
                    );
                }
            }
        }
    }

    fn contains(&self, mask: &Mask) -> bool {
        self.cpus.iter().filter(|&cpu| mask.is_set(cpu)).count() == mask.count() as usize
    }

    pub(super) fn lever(&self, cores_used: f64) -> Lever {
        let mut lever = Lever::held(format!(
            "pinned to {}, using {cores_used:.2} cores on average",
            self.cpus.in_words()
        ));
        let got = self.cpus.len();
        match &self.wanted {
            Pin::Cores(count) if got < *count => {
                lever.weaken(format!("the host has {got} of the {count} cores"))
            }
            Pin::List(list) if got < list.len() => {
                lever.weaken(format!("the rest of {list} is not available"))
            }
            _ => {}
        }
        if self.repairs > 0 {
            let names = Vec::from_iter(self.escapers.clone()).join(", ");
            lever.weaken(format!(
                "threads that escaped were put back ({} in all: {names})",
                self.repairs
            ));
        }
        lever
    }
}

pub(super) fn allowed_cpus() -> CpuSet {
    sched_getaffinity(None).map(|mask| cpus_in(&mask)).unwrap_or_default()
}

fn mask_of(cpus: &CpuSet) -> Mask {
    let mut mask = Mask::new();
    cpus.iter().filter(|&cpu| cpu < Mask::MAX_CPU).for_each(|cpu| mask.set(cpu));
    mask
}

fn cpus_in(mask: &Mask) -> CpuSet {
    (0..Mask::MAX_CPU).filter(|&cpu| mask.is_set(cpu)).collect()
}
