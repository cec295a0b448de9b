//! The processes that print to a log, known by their prefixes.

use std::collections::BTreeMap;

use memchr::memmem;

use super::header::{Prefix, leading_number};

/// Lines of further processes count as having no prefix.
const MAX_PROCESSES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// The API server, or whatever prints without a prefix.
    Launcher,
    /// In early vLLM-Omni, the process between the orchestrator and a stage's core: it has a
    /// stage's tag and no pid.
    Host,
    Core,
    Worker,
}

#[derive(Debug)]
pub(super) struct Process {
    pub(super) kind: Kind,
    pub(super) name: Vec<u8>,
    pub(super) pid: Option<u32>,
    pub(super) stage: Option<u32>,
    pub(super) replica: u32,
    pub(super) first_s: f64,
    /// When the API server last printed before this process first did.
    pub(super) server_active_s: Option<f64>,
}

#[derive(Debug, Default)]
pub(super) struct Processes {
    /// In order of their first lines.
    pub(super) all: Vec<Process>,
    by_key: BTreeMap<(Option<u32>, Option<u32>), usize>,
    server_active_s: Option<f64>,
}

impl Processes {
    /// The index of the process with this prefix.
    pub(super) fn identify(&mut self, prefix: Prefix, at_s: f64) -> usize {
        let key = (prefix.pid, prefix.stage.filter(|_| prefix.pid.is_none()));
        if self.all.len() >= MAX_PROCESSES && key != (None, None) && !self.by_key.contains_key(&key)
        {
            return self.identify(Prefix::default(), at_s);
        }
        let index = *self.by_key.entry(key).or_insert(self.all.len());
        if index == self.all.len() {
            self.all.push(Process {
                kind: if key.1.is_some() { Kind::Host } else { Kind::Launcher },
                name: Vec::new(),
                pid: prefix.pid,
                stage: None,
                replica: 0,
                first_s: at_s,
                server_active_s: self.server_active_s,
            });
        }
        let process = &mut self.all[index];
        if process.name != prefix.name {
            process.rename(prefix.name);
        }
        process.stage = process.stage.or(prefix.stage);
        index
    }

    /// Notes that a process printed a line about its own work.
    pub(super) fn note_activity(&mut self, index: usize, at_s: f64) {
        if self.all[index].is_server() {
            self.server_active_s = Some(at_s);
        }
    }
}

impl Process {
    /// A worker renames itself once it knows its rank.
    fn rename(&mut self, name: &[u8]) {
        let after =
            |label: &str| Some(&name[memmem::find(name, label.as_bytes())? + label.len()..]);
        let number = |label| Some(leading_number(after(label)?)?.0);
        self.kind = match (after("Worker"), after("EngineCore").or(after("DiffusionProc"))) {
            (Some(_), _) => Kind::Worker,
            (None, Some(_)) => Kind::Core,
            (None, None) => Kind::Launcher,
        };
        self.stage = self.stage.or(number("_stage"));
        let replica = number("_replica").or(number("_DP")).or(number("EngineCore_"));
        self.replica = replica.unwrap_or(self.replica);
        name.clone_into(&mut self.name);
    }

    pub(super) fn is_server(&self) -> bool {
        self.name.starts_with(b"APIServer") || self.name.starts_with(b"ApiServer")
    }
}
