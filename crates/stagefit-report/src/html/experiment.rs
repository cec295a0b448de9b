//! An experiment: its verdicts, their causes and remedies, each run, and how to reproduce it.

use std::collections::HashSet;

use maud::{Markup, html};
use stagefit_experiment::across::Gathered;
use stagefit_experiment::{Kind, Row, Summary};
use stagefit_units::Verdict;

use super::outline::{self, Outline};
use super::syntax::{blocks, class, list};
use super::{breakdown, header, run};
use crate::{Line, Tone, experiment, format, hardware};

/// More cases than this are a table.
const MOST_CARDS: usize = 12;
const MOST_CAUSES: usize = 12;
/// The runs that get charts. This is what keeps a report of thousands of runs quick.
const MOST_CHARTED: usize = 32;

pub(super) fn article(gathered: &Gathered, place: usize) -> Markup {
    let summary = &gathered.summary;
    let runs = Runs::new(gathered, place);
    let unfinished = experiment::unfinished(summary);
    let warnings: Vec<Line> = gathered.warnings.iter().map(Line::from).chain(unfinished).collect();
    html! {
        (header(&summary.kind.to_string(), Some(&answer(summary)), &facts(summary)))
        @if !warnings.is_empty() { aside { @for warning in &warnings { p { (warning) } } } }
        @match summary.kind {
            Kind::HwEmulation => (cases(summary, &runs)),
            Kind::InitProfile => (configs(summary, &runs)),
        }
        (runs.list())
        (reproduction(gathered))
    }
}

pub(super) fn answer(summary: &Summary) -> Line {
    let of_configs = || Outline::of(&experiment::overview(summary)).answer.cloned();
    match summary.kind {
        _ if summary.rows.is_empty() => "No run has finished.".into(),
        Kind::HwEmulation => answer_of_cases(&summary.rows),
        Kind::InitProfile => of_configs().unwrap_or_default(),
    }
}

fn answer_of_cases(rows: &[Row]) -> Line {
    let count = |counts: &dyn Fn(&Row) -> bool| rows.iter().filter(|row| counts(row)).count();
    let of_all = |count: usize, noun: &str| {
        let tone = match count {
            0 => Tone::Bad,
            _ if count == rows.len() => Tone::Good,
            _ => Tone::Caution,
        };
        let plural = if rows.len() == 1 || noun.is_empty() { "" } else { "s" };
        tone.paint(format!("{count} of {}", rows.len())) + format!("{noun}{plural}")
    };
    let mut line = if rows.iter().any(|row| row.verdict.is_some()) {
        Line::from("It fits on ")
            + of_all(count(&|row| row.verdict == Some(Verdict::Fits)), " target")
    } else {
        Line::from("It ran in ") + of_all(count(&Row::succeeded), " case")
    };
    if rows.iter().any(|row| row.keeps_up.is_some()) {
        line = line + ", and keeps up on " + of_all(count(&|row| row.keeps_up == Some(true)), "");
    }
    let also = [
        (Tone::Caution, "Marginal", count(&|row| row.verdict == Some(Verdict::Marginal))),
        (Tone::Bad, "Failed", count(&|row| !row.succeeded())),
        (Tone::Bad, "Missed a requirement", count(&|row| row.succeeded() && !row.unmet.is_empty())),
    ];
    let also = also.into_iter().filter(|it| it.2 > 0);
    also.fold(line + ".", |line, (tone, what, count)| {
        line + " " + tone.paint(format!("{what} on {count}."))
    })
}

fn facts(summary: &Summary) -> Vec<(&'static str, String)> {
    let facts = [
        ("workload", summary.settings.get("workload").cloned()),
        ("model", summary.model.clone()),
        ("target", summary.settings.get("target").cloned()),
        ("host", summary.host.as_ref().map(hardware::summary)),
        ("begun", Some(date(&summary.timestamp))),
    ];
    facts
        .into_iter()
        .filter_map(|(name, fact)| Some((name, fact.filter(|it| !it.is_empty())?)))
        .collect()
}

/// `20260301-091500` as `2026-03-01 09:15`.
fn date(stamp: &str) -> String {
    if stamp.len() != 15 || !stamp.is_ascii() || &stamp[8..9] != "-" {
        return stamp.to_owned();
    }
    format!(
        "{}-{}-{} {}:{}",
        &stamp[..4],
        &stamp[4..6],
        &stamp[6..8],
        &stamp[9..11],
        &stamp[11..13]
    )
}

fn cases(summary: &Summary, runs: &Runs) -> Markup {
    let table = experiment::cases(&summary.rows);
    let as_cards = summary.rows.len() <= MOST_CARDS;
    html! {
        @if as_cards {
            .cards {
                @for (index, (row, cells)) in summary.rows.iter().zip(&table.rows).enumerate() {
                    // The table's first two columns are the case and its verdict.
                    a.card href={ "#" (runs.anchor(index)) } {
                        .top { h2 { (cells[0]) } span.verdict { (cells[1]) } }
                        p.faint { (row.note) }
                        (gauge(row))
                        dl {
                            @for (column, cell) in table.columns.iter().zip(cells).skip(2) {
                                div { dt { (column.title) } dd { (cell) } }
                            }
                        }
                    }
                }
            }
        }
        @if let Some(caution) = experiment::host_caution(summary) { p.small { (caution) } }
        (runs.causes())
        @if !as_cards { section.panel.tall { h2 { "Cases" } (table) } }
    }
}

/// How full the fullest pool got.
fn gauge(row: &Row) -> Markup {
    let Some(pool) = row.memory.as_ref().and_then(|memory| memory.tightest()) else {
        return html! {};
    };
    let share = pool.peak_bytes.fraction_of(pool.budget_bytes);
    let tone = format::verdict(row.verdict.unwrap_or(pool.verdict)).tone;
    html! {
        svg.gauge role="img" aria-label={ (format::percent(share)) " of the " (pool.kind) " budget" } {
            rect.(class(tone)) width=(format::percent(share.min(1.0))) height="100%" {}
        }
    }
}

fn configs(summary: &Summary, runs: &Runs) -> Markup {
    let page = experiment::overview(summary);
    let mut outline = Outline::of(&page);
    let advice = outline.take_advice();
    html! {
        @if !outline.lead.is_empty() {
            section.panel.tall {
                @if let Some(bars) = breakdown::starts(summary) { (bars) }
                (blocks(outline.lead))
            }
        }
        @if let Some(caution) = experiment::host_caution(summary) { p.small { (caution) } }
        (runs.causes())
        (outline::panels(&advice))
        (outline::panels(&outline.sections))
    }
}

struct Runs<'a> {
    gathered: &'a Gathered,
    place: usize,
    /// The rows' indices, from the one that most needs a look.
    ranked: Vec<usize>,
}

impl<'a> Runs<'a> {
    /// One of each config comes before repeats, and within that, trouble comes first.
    fn new(gathered: &'a Gathered, place: usize) -> Self {
        let mut seen = HashSet::new();
        let rank = |(index, row): (usize, &'a Row)| {
            let is_repeat = !seen.insert((row.group(), row.passed()));
            (is_repeat, row.passed(), row.advice.is_empty(), index)
        };
        let mut ranks: Vec<_> = gathered.summary.rows.iter().enumerate().map(rank).collect();
        ranks.sort_unstable();
        Self { gathered, place, ranked: ranks.into_iter().map(|rank| rank.3).collect() }
    }

    fn anchor(&self, index: usize) -> String {
        format!("run-{}-{index}", self.place)
    }

    fn causes(&self) -> Markup {
        let rows = &self.gathered.summary.rows;
        let troubled = self.ranked.iter().map(|&index| (index, experiment::problems(&rows[index])));
        let troubled: Vec<_> = troubled.filter(|(_, problems)| !problems.is_empty()).collect();
        html! {
            @if !troubled.is_empty() {
                section.panel {
                    h2 { "Causes and remedies" }
                    .causes {
                        @for (index, problems) in troubled.iter().take(MOST_CAUSES) {
                            a href={ "#" (self.anchor(*index)) } { (rows[*index].name()) }
                            (list(problems))
                        }
                    }
                    @if troubled.len() > MOST_CAUSES {
                        p.small { "And " (troubled.len() - MOST_CAUSES) " more among the runs below." }
                    }
                }
            }
        }
    }

    fn list(&self) -> Markup {
        let rows = &self.gathered.summary.rows;
        let charted = &self.ranked[..rows.len().min(MOST_CHARTED)];
        let run = |index: usize| {
            let row = &rows[index];
            html! {
                details.run open[index == self.ranked[0]] {
                    summary { b { (row.name()) } span { (experiment::outcome(row)) } }
                    // A link to something inside closed details opens them.
                    div id=(self.anchor(index)) {
                        @if charted.contains(&index) {
                            (run::in_full(row, self.gathered.run_folder(row).as_deref()))
                        } @else {
                            (run::in_brief(row))
                        }
                    }
                }
            }
        };
        let (full, brief): (Vec<_>, Vec<_>) =
            (0..rows.len()).partition(|index| charted.contains(index));
        html! {
            @if !full.is_empty() {
                section.panel.runs {
                    @for index in full { (run(index)) }
                    @if !brief.is_empty() {
                        details.run.more {
                            summary {
                                b { (format::count(brief.len() as u64)) " more runs" }
                                span.faint { "without charts; stagefit report FOLDER/RUN draws one" }
                            }
                            @for index in brief { (run(index)) }
                        }
                    }
                }
            }
        }
    }
}

fn reproduction(gathered: &Gathered) -> Markup {
    let summary = &gathered.summary;
    let folder =
        summary.working_dir.as_ref().map(|it| format::command(["cd", &it.to_string_lossy()]));
    html! {
        section.panel {
            h2 { "To reproduce it" }
            @if summary.command.is_empty() {
                p { "The Python script does not record its command. In the fork's checkout, this makes the same runs:" }
                pre.command { (format::command(scripts_command(summary))) }
            } @else {
                pre.command {
                    @if let Some(folder) = folder { (folder) "\n" }
                    (format::command(&summary.command))
                }
            }
            @if let Some(host) = &summary.host {
                @let page = hardware::profile(host);
                @let outline = Outline::of(&page);
                details.fold { summary { "The host" } (blocks(outline.lead)) (outline.parts()) }
            }
            @if let Some(shards) = crate::stored::shards(gathered) {
                details.fold { summary { "The shards" } (shards) }
            }
        }
    }
}

fn scripts_command(summary: &Summary) -> Vec<String> {
    let mut seen = HashSet::new();
    let names: Vec<&str> =
        summary.rows.iter().map(Row::group).filter(|name| seen.insert(*name)).collect();
    let flag = if summary.kind == Kind::HwEmulation { "--cases" } else { "--configs" };
    let mut words =
        vec!["stagefit".to_owned(), summary.kind.to_string(), flag.to_owned(), names.join(",")];
    words.extend(summary.model.iter().flat_map(|model| ["--model".to_owned(), model.clone()]));
    if summary.kind == Kind::InitProfile && summary.rows.len() > names.len() {
        words.extend(["--repeat".to_owned(), summary.rows.len().div_ceil(names.len()).to_string()]);
    }
    words
}
