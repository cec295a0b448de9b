//! What the callers need of this machine: file descriptors, and cores that the workload is not on.

use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CpuSet as Mask, sched_getaffinity, sched_setaffinity};
use rustix::time::{ClockId, clock_gettime};
use stagefit_runner::{Limits, Pin};
use stagefit_units::CpuSet;

use crate::Error;

/// What stagefit has open beside its connections.
const OTHER_DESCRIPTORS: u64 = 32;

/// Refuses a number of connections that this process may not have open.
pub(crate) fn check_descriptors(connections: usize) -> Result<(), Error> {
    let needed = connections as u64 + OTHER_DESCRIPTORS;
    match getrlimit(Resource::Nofile).maximum {
        Some(allowed) if allowed < needed => Err(Error::TooFewDescriptors { needed, allowed }),
        _ => Ok(()),
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Resources {
    cores: Mask,
    /// Whether the workload runs on those cores too.
    pub(crate) shares_cores: bool,
}

impl Resources {
    /// The cores that `limits` leave, or all where they leave none.
    pub(crate) fn beside(limits: &Limits) -> Self {
        let allowed = sched_getaffinity(None).unwrap_or_default();
        let all: CpuSet = (0..Mask::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).collect();
        let taken = match &limits.pin {
            Some(Pin::Cores(count)) => stagefit_hardware::choose_cores(&all, *count),
            Some(Pin::List(cpus)) => cpus.clone(),
            None => all.clone(),
        };
        let mut spare = Mask::new();
        all.iter().filter(|&cpu| !taken.contains(cpu)).for_each(|cpu| spare.set(cpu));
        let shares_cores = spare.count() == 0;
        Self { cores: if shares_cores { allowed } else { spare }, shares_cores }
    }

    /// Moves this thread, and those that it starts, to the callers' cores.
    pub(crate) fn enter(self) {
        // If the kernel refuses, the callers' lag still shows what sharing costs.
        let _ = sched_setaffinity(None, &self.cores);
    }

    /// Lets this process have so many connections open. Workloads launched later inherit the limit.
    pub(crate) fn allow_connections(connections: usize) -> Result<(), Error> {
        check_descriptors(connections)?;
        let needed = connections as u64 + OTHER_DESCRIPTORS;
        let limit = getrlimit(Resource::Nofile);
        if limit.current.is_some_and(|current| current < needed) {
            setrlimit(Resource::Nofile, Rlimit { current: Some(needed), ..limit })
                .map_err(|errno| Error::io("raise the limit on open files")(errno.into()))?;
        }
        // The kernel holds up new connections while it doubles the table of descriptors, so that
        // is done now. If it fails, the table grows as it would have.
        let highest = i32::try_from(needed - 1).unwrap_or_default();
        let _ = rustix::io::fcntl_dupfd_cloexec(std::io::stderr(), highest);
        Ok(())
    }

    /// This process's CPU time so far, for each of the callers' cores.
    pub(crate) fn cpu_time_per_core(self) -> Duration {
        let cpu_time: Duration =
            clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default();
        cpu_time / self.cores.count().max(1)
    }
}
