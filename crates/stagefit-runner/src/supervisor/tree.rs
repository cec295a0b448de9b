//! Which processes descend from the supervisor. As a subreaper it inherits every orphan, so
//! ancestry finds them all, whatever session or group they move to.

use std::collections::{BTreeMap, HashSet};
use std::fs;

use super::process::{self, Snapshot};

pub(super) struct Tree {
    supervisor: i32,
    members: BTreeMap<i32, Member>,
    /// Processes known to be someone else's, which need not be read again.
    strangers: HashSet<i32>,
    newest_pid: Option<String>,
}

struct Member {
    start_ticks: u64,
    last_seen: Option<Snapshot>,
}

impl Tree {
    pub(super) fn new() -> Self {
        let supervisor = rustix::process::getpid().as_raw_nonzero().get();
        Self { supervisor, members: BTreeMap::new(), strangers: HashSet::new(), newest_pid: None }
    }

    /// Every member now, in the order of their ids.
    pub(super) fn snapshot(&mut self) -> Vec<Snapshot> {
        // While no process is born, there is none to find.
        let loadavg = fs::read_to_string("/proc/loadavg").unwrap_or_default();
        let newest_pid =
            loadavg.split_whitespace().nth(4).filter(|pid| *pid != "0").map(str::to_owned);
        if newest_pid.is_none() || newest_pid != self.newest_pid {
            self.newest_pid = newest_pid.filter(|_| self.adopt_newcomers());
        }
        self.members.retain(|&pid, member| {
            let now = Snapshot::read(pid, member.last_seen.as_ref());
            member.last_seen = now.filter(|process| process.start_ticks == member.start_ticks);
            member.last_seen.is_some()
        });
        self.members.values().filter_map(|member| member.last_seen.clone()).collect()
    }

    /// Returns whether each new process could be placed. One whose parent died just now cannot.
    fn adopt_newcomers(&mut self) -> bool {
        let all: HashSet<i32> = process::all_pids().collect();
        self.strangers.retain(|pid| all.contains(pid));
        let is_new = |pid: &i32| !self.members.contains_key(pid) && !self.strangers.contains(pid);
        let mut unplaced: Vec<_> =
            all.iter().copied().filter(is_new).filter_map(process::stat).collect();
        loop {
            let before = unplaced.len();
            unplaced.retain(|stat| {
                if stat.ppid == self.supervisor || self.members.contains_key(&stat.ppid) {
                    self.members
                        .insert(stat.pid, Member { start_ticks: stat.starttime, last_seen: None });
                } else if stat.pid == self.supervisor
                    || stat.ppid == 0
                    || self.strangers.contains(&stat.ppid)
                {
                    self.strangers.insert(stat.pid);
                } else {
                    return true;
                }
                false
            });
            if unplaced.len() == before {
                return unplaced.is_empty();
            }
        }
    }
}
