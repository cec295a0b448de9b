//! Bad input names its cause, and writes nothing.

use serde_json::json;

use super::{save_edited, stored};
use crate::support::Scratch;

#[test]
fn what_is_not_a_result_is_refused() {
    let scratch = Scratch::new();
    scratch.write("empty/notes.txt", "Buy milk.\n").write("other.json", r#"{"name": 1}"#);
    scratch
        .write("blank.json", "")
        .write("cut/summary.json", r#"{"rows": [{"case": "a", "init_s": 1"#);
    scratch.write("deep.json", format!("{{\"rows\": {}", "[".repeat(100_000)));
    scratch.write("fit.json", r#"{"schema": 2, "verdict": [], "devices": 1}"#);
    save_edited(&scratch, "newer", |summary| summary["schema"] = json!(2));
    save_edited(&scratch, "nameless", |summary| summary["rows"][1] = json!({"init_s": 1}));
    save_edited(&scratch, "shard", |summary| summary["shard"] = json!({"index": 3, "count": 2}));
    let refusals = [
        ("absent", "No such file"),
        ("empty", "there is no summary.json here"),
        ("empty/notes.txt", "is not a result"),
        ("other.json", "is not a result"),
        ("blank.json", "is empty"),
        ("cut", "not a whole summary.json"),
        ("deep.json", "line 1"),
        ("fit.json", "needs a newer stagefit"),
        ("newer", "needs a newer stagefit"),
        ("nameless", "row 2 has neither"),
        ("shard", "3/2"),
    ];
    for (path, cause) in refusals {
        scratch.run(&format!("report {path} -o r.html"), 2).complains_of(&[path, cause]);
        scratch.run(&format!("compare {path} {}", stored("version-1")), 2).complains_of(&[path]);
    }
    assert!(!scratch.path("r.html").exists());
}

#[test]
fn a_report_replaces_nothing_but_html() {
    let scratch = Scratch::new();
    save_edited(&scratch, "r", |_| {});
    scratch.run("report r -o r/summary.json", 2).complains_of(&["would be replaced"]);
    assert_eq!(scratch.read_json("r/summary.json")["schema"], 1);
}

#[test]
fn a_comparison_that_could_tell_nothing_is_refused() {
    let scratch = Scratch::new();
    save_edited(&scratch, "base", |_| {});
    scratch.write("other/summary.json", r#"{"rows": [{"case": "z", "returncode": 0}]}"#);
    let refusals = [
        (stored("scripts/init-profile"), "compare two of one kind"),
        ("other".to_owned(), "no run has the same name"),
        ("base --fail-on gpu-memory".to_owned(), "could never fail"),
        ("base --fail-on start=5".to_owned(), "50ms or 2s"),
        ("base --fail-on speed".to_owned(), "first-audio"),
    ];
    for (rest, cause) in refusals {
        scratch.run(&format!("compare base {rest}"), 2).complains_of(&[cause]);
    }
}
