use std::path::Path;

use stagefit_deploy::Edit;

use super::{clipped, counted};
use crate::{Line, Page, Table, Tone, cells};

const VALUE_WIDTH: usize = 32;

/// An edit that was written, and the backup that it left.
pub fn saved(edit: &Edit, backup: Option<&Path>) -> Page {
    let file = edit.deploy().path().display();
    let mut answer = match edit.changes().len() {
        0 => format!("No value changes: {file} has these already."),
        count => format!("Changed {} in {file}.", counted(count, "value")),
    };
    answer.extend(backup.map(|backup| format!(" The old file is {}.", backup.display())));
    changes(edit, answer)
}

/// An edit that was not written, with its unified diff.
pub fn proposed(edit: &Edit, diff: &str) -> Page {
    let (count, file) = (counted(edit.changes().len(), "value"), edit.deploy().path().display());
    let mut page =
        changes(edit, format!("This would change {count} in {file}. Nothing was written."));
    let toned = |line: &str| match line.as_bytes().first() {
        Some(b'+') => Tone::Good.paint(line),
        Some(b'-') => Tone::Bad.paint(line),
        _ => Tone::Faint.paint(line),
    };
    if !diff.is_empty() {
        page.drawing(diff.lines().map(toned));
    }
    page
}

fn changes(edit: &Edit, answer: String) -> Page {
    let shown = |value: Option<&str>| -> Line {
        value
            .map_or_else(|| Tone::Faint.paint("not set").into(), |v| clipped(v, VALUE_WIDTH).into())
    };
    let mut table = Table::new().text("key").text("before").text("after");
    for change in edit.changes() {
        table.row(cells![
            &change.key,
            shown(change.before.as_deref()),
            shown(change.after.as_deref())
        ]);
    }
    let mut page = Page::new();
    page.paragraph(answer);
    if !edit.changes().is_empty() {
        page.table(table);
    }
    if !edit.pinned().is_empty() {
        page.paragraph(format!(
            "To keep the edit from spreading through an anchor or an interpolation, what was shared \
             is now written out for {}.",
            edit.pinned().join(", ")
        ));
    }
    page
}
