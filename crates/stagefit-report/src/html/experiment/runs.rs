//! Which runs a reader should look at first, and the list of them all.

use std::collections::HashSet;

use maud::{Markup, html};
use stagefit_experiment::Row;
use stagefit_experiment::across::Gathered;

use crate::html::run;
use crate::html::syntax::list;
use crate::{Line, experiment, format};

const MOST_CAUSES: usize = 12;
/// The runs that get charts. This is what keeps a report of thousands of runs quick.
const MOST_CHARTED: usize = 32;

pub(super) struct Runs<'a> {
    gathered: &'a Gathered,
    place: usize,
    /// The rows' indices, from the one that most needs a look.
    ranked: Vec<usize>,
    /// In the same order, the rows that have problems.
    troubled: Vec<(usize, Vec<Line>)>,
}

impl<'a> Runs<'a> {
    /// One of each config comes before repeats, and within that, trouble comes first.
    pub(super) fn new(gathered: &'a Gathered, place: usize) -> Self {
        let rows = &gathered.summary.rows;
        let mut seen = HashSet::new();
        let rank = |(index, row): (usize, &'a Row)| {
            let is_repeat = !seen.insert((row.group(), row.passed()));
            (is_repeat, row.passed(), row.advice.is_empty(), index)
        };
        let mut ranks: Vec<_> = rows.iter().enumerate().map(rank).collect();
        ranks.sort_unstable();
        let ranked: Vec<usize> = ranks.into_iter().map(|rank| rank.3).collect();
        let problems = ranked.iter().map(|&index| (index, experiment::problems(&rows[index])));
        let troubled = problems.filter(|(_, problems)| !problems.is_empty()).collect();
        Self { gathered, place, ranked, troubled }
    }

    pub(super) fn anchor(&self, index: usize) -> String {
        format!("run-{}-{index}", self.place)
    }

    pub(super) fn causes(&self) -> Markup {
        html! {
            @if !self.troubled.is_empty() {
                section.panel {
                    h2 { "Causes and remedies" }
                    .causes {
                        @for (index, problems) in self.troubled.iter().take(MOST_CAUSES) {
                            a href={ "#" (self.anchor(*index)) } { (self.gathered.summary.rows[*index].name()) }
                            (list(problems))
                        }
                    }
                    @if let more @ 1.. = self.troubled.len().saturating_sub(MOST_CAUSES) {
                        p.small { "And " (format::count(more as u64)) " more among the runs below." }
                    }
                }
            }
        }
    }

    pub(super) fn list(&self) -> Markup {
        let charted = &self.ranked[..self.ranked.len().min(MOST_CHARTED)];
        let (full, brief): (Vec<_>, Vec<_>) =
            (0..self.ranked.len()).partition(|index| charted.contains(index));
        let in_full = |row: &Row| run::in_full(row, self.gathered.run_folder(row).as_deref());
        html! {
            @if !full.is_empty() {
                section.panel.runs {
                    @for index in full { (self.entry(index, in_full)) }
                    @if !brief.is_empty() {
                        details.run.more {
                            summary {
                                b { "The other " (format::count(brief.len() as u64)) }
                                span.faint { "without charts; " code { "stagefit report FOLDER/RUN" } " draws one" }
                            }
                            @for index in brief { (self.entry(index, run::in_brief)) }
                        }
                    }
                }
            }
        }
    }

    fn entry(&self, index: usize, evidence: impl Fn(&Row) -> Markup) -> Markup {
        let row = &self.gathered.summary.rows[index];
        let is_among_causes = self.troubled.iter().take(MOST_CAUSES).any(|it| it.0 == index);
        html! {
            details.run open[index == self.ranked[0]] {
                summary { b { (row.name()) } span { (experiment::outcome(row)) } }
                // A link to something inside closed details opens them.
                div id=(self.anchor(index)) {
                    @if !is_among_causes { (list(&experiment::problems(row))) }
                    (evidence(row))
                }
            }
        }
    }
}
