use std::path::Path;

use stagefit_deploy::{Deploy, Origin, Provenance};

use super::{clipped, counted};
use crate::{Line, Page, Table, Tone, cells};

const VALUE_WIDTH: usize = 30;

/// Each value of a flattened document with its file and line, and under it, what it overrode.
pub fn origins(deploy: &Deploy, values: &[Provenance]) -> Page {
    let files: Vec<&Path> = [deploy.path()].into_iter().chain(deploy.bases()).collect();
    let overriding = values.iter().filter(|value| !value.overrode.is_empty()).count();
    let mut page = Page::new();
    page.paragraph(format!(
        "{} has {} from {}, with {}.",
        deploy.path().display(),
        counted(values.len(), "value"),
        counted(files.len(), "file"),
        counted(overriding, "override"),
    ));
    page.list(deploy.bases().map(|base| format!("base: {}", base.display())));

    let place =
        |origin: Option<&Origin>| origin.map(|at| short_place(at, &files)).unwrap_or_default();
    let faint = |text: &str| Tone::Faint.paint(clipped(text, VALUE_WIDTH));
    let mut table = Table::new().text("key").text("value").text("from");
    let mut open: Vec<&str> = Vec::new();
    for value in values {
        let key = nested_key(&mut table, &mut open, &value.key);
        let note = |what| Tone::Faint.paint(format!("{}  {what}", indent(open.len())));
        let tone = if value.overrode.is_empty() { Tone::Plain } else { Tone::Strong };
        let shown = tone.paint(clipped(&value.value.to_string(), VALUE_WIDTH));
        table.row(cells![key, shown, place(value.origin.as_ref())]);
        if let Some(expression) = &value.expression {
            table.row([note("(written as)"), faint(expression)]);
        }
        for old in &value.overrode {
            let from = Tone::Faint.paint(place(old.origin.as_ref()));
            table.row([note("(overrode)"), faint(&old.value.to_string()), from]);
        }
    }
    page.table(table);
    page
}

/// The last step of `key`, indented, after a row for each step above it that is not yet `open`.
/// Whole paths would not fit a terminal.
fn nested_key<'a>(table: &mut Table, open: &mut Vec<&'a str>, key: &'a str) -> Line {
    let mut steps: Vec<&str> = if key.contains('"') { vec![key] } else { key.split('.').collect() };
    let last = steps.pop().unwrap_or_default();
    let shared = open.iter().zip(&steps).take_while(|(a, b)| a == b).count();
    for (depth, step) in steps.iter().enumerate().skip(shared) {
        table.row([format!("{}{step}:", indent(depth))]);
    }
    *open = steps;
    format!("{}{last}", indent(open.len())).into()
}

fn indent(depth: usize) -> String {
    "  ".repeat(depth)
}

/// The file's name alone, unless another file of the chain has it too.
fn short_place(at: &Origin, files: &[&Path]) -> String {
    let namesakes = files.iter().filter(|file| file.file_name() == at.file.file_name()).count();
    match at.file.file_name() {
        Some(name) if namesakes == 1 => format!("{}:{}", name.display(), at.line),
        _ => at.to_string(),
    }
}
