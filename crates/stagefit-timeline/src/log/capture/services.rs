//! The engine's lines among those of other services, as `docker compose logs` and
//! `kubectl logs --prefix` mix them.

use std::sync::LazyLock;

use regex::bytes::Regex;
use stagefit_lines::{Header, Line};

use crate::log::tables::TABLES;

/// A stamp or a colour may come before the name.
static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    let colour = r"(?:\x1b\[[0-9;]*m)?";
    let name = r"(?:([\w.-]+) +\| |\[(pod/[\w./-]+)\] |([\w.-]+) exited with code )";
    Regex::new(&format!(r"(?-u)^(?:\d\S+Z )?{colour}{name}")).expect("it is valid")
});

/// The services of a log that are engines. Only the first is read.
pub(super) struct Services {
    engines: Vec<Vec<u8>>,
}

impl Services {
    /// None if no engine's lines have a label.
    pub(super) fn among(head: &[Vec<u8>]) -> Option<Self> {
        let mut engines: Vec<Vec<u8>> = Vec::new();
        for line in head {
            let new = label(line).filter(|name| !engines.iter().any(|known| known == name));
            engines.extend(new.filter(|_| is_of_an_engine(line)).map(<[u8]>::to_vec));
        }
        (!engines.is_empty()).then_some(Self { engines })
    }

    pub(super) fn admits(&self, line: &Line) -> bool {
        label(line.text).is_none_or(|name| name == self.engines[0])
    }

    pub(super) fn warning(&self) -> Option<String> {
        let names: Vec<_> = self.engines.iter().map(|name| String::from_utf8_lossy(name)).collect();
        let (read, others) = names.split_first().filter(|(_, others)| !others.is_empty())?;
        Some(format!(
            "the log mixes several engines; this is {read}. For {}, give its log alone",
            others.join(" or ")
        ))
    }
}

fn label(line: &[u8]) -> Option<&[u8]> {
    let names = LABEL.captures(line)?;
    Some(names.iter().skip(1).flatten().next()?.as_bytes())
}

fn is_of_an_engine(line: &[u8]) -> bool {
    let mut candidates = Vec::new();
    TABLES.keywords.find(line, &mut candidates);
    let mut rules = candidates.iter().filter_map(|&index| TABLES.lines.get(index));
    let header = Header::of(line);
    header.prefix().pid.is_some()
        || header.elapsed.is_some()
        || rules.any(|rule| !rule.marks("ready") && rule.line.read(line).is_some())
}
