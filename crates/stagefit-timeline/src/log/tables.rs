//! The tables in `data/`, whose headers explain their fields.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use stagefit_lines::Keywords;

use super::template::Template;
use crate::Cause;

pub(super) static TABLES: LazyLock<Tables> = LazyLock::new(Tables::load);

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct LineRule {
    pub(super) line: Template,
    pub(super) took: Option<String>,
    pub(super) begins: Option<String>,
    #[serde(default)]
    pub(super) marks: Vec<String>,
    #[serde(default)]
    pub(super) says: BTreeMap<String, String>,
    #[serde(default)]
    pub(super) launcher: bool,
    #[serde(default)]
    pub(super) opens: bool,
    #[serde(default)]
    pub(super) unprefixed: bool,
}

impl LineRule {
    pub(super) fn marks(&self, mark: &str) -> bool {
        self.marks.iter().any(|own| own == mark)
    }

    /// Whether the line shows that a start has come further.
    pub(super) fn is_progress(&self) -> bool {
        (self.took.is_some() || !self.marks.is_empty()) && !self.marks("idle")
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Tells {
    #[default]
    Cause,
    Exception,
    Echo,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct FaultRule {
    pub(super) line: Template,
    pub(super) cause: Cause,
    pub(super) remedies: Vec<String>,
    #[serde(default)]
    pub(super) tells: Tells,
    #[serde(default)]
    pub(super) warning: bool,
    #[serde(default)]
    pub(super) refines: bool,
    #[serde(default)]
    pub(super) any_program: bool,
    pub(super) counts_from: Option<String>,
    pub(super) phase: Option<String>,
    pub(super) unless: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Stretch {
    pub(super) phase: String,
    #[serde(default)]
    pub(super) from: Vec<String>,
    #[serde(default)]
    pub(super) from_last: Vec<String>,
    #[serde(default)]
    pub(super) to: Vec<String>,
    #[serde(default)]
    pub(super) to_last: Vec<String>,
    pub(super) sure: Option<bool>,
    #[serde(default)]
    pub(super) lingers: bool,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Stretches {
    pub(super) launcher: Vec<Stretch>,
    pub(super) stage: Vec<Stretch>,
    pub(super) llama_cpp: Vec<Stretch>,
}

pub(super) struct Tables {
    pub(super) lines: Vec<LineRule>,
    pub(super) faults: Vec<FaultRule>,
    pub(super) stretches: Stretches,
    /// The keywords of `lines`, then those of `faults`.
    pub(super) keywords: Keywords,
    /// The keywords of the lines that open a start.
    pub(super) openers: Keywords,
}

impl Tables {
    fn load() -> Self {
        let lines: Vec<LineRule> = table(include_str!("../../data/lines.yaml"));
        let faults: Vec<FaultRule> = table(include_str!("../../data/faults.yaml"));
        let templates = lines.iter().map(|rule| &rule.line).chain(faults.iter().map(|f| &f.line));
        Self {
            keywords: searcher(templates),
            openers: searcher(lines.iter().filter(|rule| rule.opens).map(|rule| &rule.line)),
            stretches: table(include_str!("../../data/stretches.yaml")),
            lines,
            faults,
        }
    }
}

fn table<T: DeserializeOwned>(yaml: &str) -> T {
    serde_yaml::from_str(yaml).expect("the table is valid")
}

fn searcher<'a>(templates: impl Iterator<Item = &'a Template>) -> Keywords {
    Keywords::new(&templates.map(Template::keyword).collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalogue;

    #[test]
    fn every_template_compiles_and_has_a_keyword() {
        let faults = TABLES.faults.iter().map(|rule| &rule.line);
        for template in TABLES.lines.iter().map(|rule| &rule.line).chain(faults) {
            assert!(template.keyword().len() >= 6, "{}", template.regex());
            assert!(template.regex().captures_len() >= 1);
        }
    }

    #[test]
    fn every_phase_is_in_the_catalogue() {
        let Stretches { launcher, stage, llama_cpp } = &TABLES.stretches;
        let stretches = launcher.iter().chain(stage).chain(llama_cpp);
        let timed = TABLES.lines.iter().filter_map(|rule| rule.took.as_ref());
        for phase in timed.chain(stretches.map(|stretch| &stretch.phase)) {
            assert!(catalogue::phase(phase).is_some(), "{phase}");
        }
    }
}
