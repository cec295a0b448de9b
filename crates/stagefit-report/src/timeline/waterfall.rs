use std::collections::BTreeSet;

use stagefit_timeline::{Activity, Analysis, Span};
use stagefit_units::StageId;

use super::{LEAST_SHARE, stage_label};
use crate::page::{Bar, Bars, Fill, Scale};
use crate::{Line, Page, Tone, format};

const MAX_ROWS: usize = 48;
const MAX_LABEL: usize = 36;
const MIN_BAR: usize = 10;

/// The columns of the stage and the time, and the spaces between all four.
const FIXED_COLUMNS: usize = 5 + 9 + 4;

/// The longer spans as bars on one time axis, `width` columns wide.
pub(super) fn waterfall(start: &Analysis, width: usize) -> Page {
    let spans = shown(start);
    let labels: Vec<String> = spans.iter().map(|span| label(span)).collect();
    let label_width = labels.iter().map(|label| label.chars().count()).fold(5, usize::max);
    let columns = width.saturating_sub(label_width + FIXED_COLUMNS).max(MIN_BAR);
    let row = |stage: &str, label: &str, time: &str| {
        format!("{stage:<5} {label:<label_width$} {time:>9}  ")
    };

    let axis = format!("0{:>1$}", format::seconds(start.total_s), columns - 1);
    let mut lines = vec![Line::from(Tone::Faint.paint(row("stage", "phase", "time") + &axis))];
    for (span, label) in spans.iter().zip(&labels) {
        let open = if span.unfinished { "+" } else { "" };
        let time = format!("{}{open}", format::seconds(span.dur_s()));
        let text = row(&stage_label(span.stage_id), label, &time);
        lines.push(Line::from(text) + bar(span, start.total_s, columns));
    }
    let mut legend = "█ on the critical path".to_owned();
    if spans.iter().any(|span| !span.critical) {
        legend += ", ░ beside it";
    }
    if spans.iter().any(|span| span.unfinished) {
        legend += ", + unfinished";
    }
    if let hidden @ 1.. = start.spans.len() - spans.len() {
        legend = format!("{legend}; shorter spans left out: {}", format::count(hidden as u64));
    }
    lines.push(Tone::Faint.paint(legend).into());
    let mut page = Page::new();
    page.chart(lines, bars(start, &spans));
    page
}

/// The critical path as one bar, over a bar for each span.
fn bars(start: &Analysis, spans: &[&Span]) -> Bars {
    let mut path = Bar::new(Tone::Strong.paint("critical path"), format::seconds(start.total_s));
    for step in &start.critical_path {
        let fill = match step.activity {
            Activity::Unattributed => Fill::Pale(Tone::Faint),
            _ => Fill::Solid(tone(step.stage_id)),
        };
        path = path.at(step.start_s, step.dur_s, fill, &step.name);
    }
    let bar = |span: &&Span| {
        let fill = if span.critical { Fill::Solid } else { Fill::Pale }(tone(span.stage_id));
        let open = if span.unfinished { ", unfinished" } else { "" };
        let bar = Bar::new(name(span), format!("{}{open}", format::seconds(span.dur_s())));
        Bar { depth: span.depth, ..bar }.at(span.start_s, span.dur_s(), fill, &span.name)
    };
    let mut bars = Bars::new(Scale::Seconds, [path].into_iter().chain(spans.iter().map(bar)));
    let stages: BTreeSet<_> = spans.iter().map(|span| span.stage_id).collect();
    let owner = |id: Option<StageId>| id.map_or("launcher".to_owned(), |id| format!("stage {id}"));
    bars.legend = stages.into_iter().map(|id| (Fill::Solid(tone(id)), owner(id))).collect();
    if spans.iter().any(|span| !span.critical) {
        "Pale bars run beside the critical path.".clone_into(&mut bars.caption);
    }
    bars
}

fn tone(stage_id: Option<StageId>) -> Tone {
    stage_id.map_or(Tone::Plain, |id| Tone::Series(id.0 as usize))
}

/// The longest spans and the unfinished ones, in the analysis's order.
fn shown(start: &Analysis) -> Vec<&Span> {
    let matters = |span: &Span| span.unfinished || span.dur_s() >= start.total_s * LEAST_SHARE;
    let mut rows: Vec<_> =
        start.spans.iter().enumerate().filter(|(_, span)| matters(span)).collect();
    rows.sort_by(|(_, a), (_, b)| b.dur_s().total_cmp(&a.dur_s()));
    rows.truncate(MAX_ROWS);
    rows.sort_by_key(|&(position, _)| position);
    rows.into_iter().map(|(_, span)| span).collect()
}

fn name(span: &Span) -> String {
    let replica =
        if span.replica_id > 0 { format!(" #{}", span.replica_id) } else { String::new() };
    format!("{}{replica}", span.name)
}

fn label(span: &Span) -> String {
    format!("{}{}", "  ".repeat(span.depth.min(6)), name(span)).chars().take(MAX_LABEL).collect()
}

fn bar(span: &Span, total_s: f64, columns: usize) -> Line {
    let column = |at_s: f64| (at_s / total_s * columns as f64).round() as usize;
    let first = column(span.start_s).min(columns - 1);
    let length = column(span.end_s).clamp(first + 1, columns) - first;
    Line::from(" ".repeat(first))
        + tone(span.stage_id).paint(if span.critical { "█" } else { "░" }.repeat(length))
}
