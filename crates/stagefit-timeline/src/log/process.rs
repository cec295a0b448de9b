//! The processes that print to a log, known by their prefixes.

use std::collections::BTreeMap;

use memchr::memmem;
use stagefit_lines::{Prefix, leading_number};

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
    is_server: bool,
    pub(super) pid: Option<u32>,
    pub(super) stage: Option<u32>,
    pub(super) replica: u32,
    pub(super) first_s: f64,
    /// When it first printed under the name that it takes once its imports are done.
    pub(super) named_s: Option<f64>,
    /// When it last printed.
    last_s: Option<f64>,
    /// When the API server last printed before this process first did.
    pub(super) server_active_s: Option<f64>,
}

/// A pid, or without one a stage's tag.
type Key = (Option<u32>, Option<u32>);

#[derive(Debug, Default)]
pub(super) struct Processes {
    /// In order of their first lines.
    pub(super) all: Vec<Process>,
    /// Whether lines have their prefix while their process still imports, as from vLLM 0.31.
    pub(super) prefixed_while_importing: bool,
    /// Whether a child of the API server is printing from its imports, and has no prefix yet.
    pub(super) child_is_importing: bool,
    /// When the API server last printed about its own work, before any such child did.
    pub(super) server_active_s: Option<f64>,
    by_key: BTreeMap<Key, usize>,
}

impl Processes {
    /// The index of the process with this prefix.
    pub(super) fn identify(&mut self, prefix: Prefix, at_s: f64) -> usize {
        let key = (prefix.pid, prefix.stage.filter(|_| prefix.pid.is_none()));
        let index = match self.by_key.get(&key) {
            Some(&index) => index,
            None if self.all.len() >= MAX_PROCESSES && key != (None, None) => {
                return self.identify(Prefix::default(), at_s);
            }
            None => self.add(key, at_s),
        };
        let process = &mut self.all[index];
        if process.name != prefix.name {
            if !prefix.name.starts_with(b"VllmWorker-") {
                process.named_s.get_or_insert(at_s);
            }
            process.rename(prefix.name);
            self.prefixed_while_importing |= is_main_process(prefix.name);
        }
        process.stage = process.stage.or(prefix.stage);
        index
    }

    #[cold]
    fn add(&mut self, (pid, stage): Key, at_s: f64) -> usize {
        self.by_key.insert((pid, stage), self.all.len());
        self.all.push(Process {
            kind: if stage.is_some() { Kind::Host } else { Kind::Launcher },
            name: Vec::new(),
            is_server: false,
            pid,
            stage: None,
            replica: 0,
            first_s: at_s,
            named_s: None,
            last_s: None,
            server_active_s: self.server_active_s,
        });
        self.child_is_importing = false;
        self.all.len() - 1
    }

    /// Notes that a process printed a line about its own work.
    pub(super) fn note_activity(&mut self, index: usize, at_s: f64, is_stamped: bool) {
        let process = &mut self.all[index];
        process.last_s = Some(at_s);
        if is_stamped && process.pid.is_none() {
            self.child_is_importing = self.server_active_s.is_some();
        } else if process.is_server() && !self.child_is_importing {
            self.server_active_s = Some(at_s);
        }
    }
}

/// Python's name for the launcher, until the engine gives it another.
pub(super) fn is_main_process(name: &[u8]) -> bool {
    name == b"MainProcess"
}

impl Process {
    /// How long it had printed nothing by `at_s`.
    pub(super) fn silence_s(&self, at_s: f64) -> f64 {
        self.last_s.map_or(0.0, |last_s| at_s - last_s)
    }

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
        self.is_server = name.starts_with(b"APIServer") || name.starts_with(b"ApiServer");
        name.clone_into(&mut self.name);
    }

    pub(super) fn is_server(&self) -> bool {
        self.is_server
    }
}
