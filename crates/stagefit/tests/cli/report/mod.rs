//! `stagefit report` and `stagefit compare`.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Scratch, fixture};

mod browser;
mod compare;
mod html;
mod refusals;
mod scripts;
mod shards;

/// Markup in HTML, and in a Markdown table.
const MARKUP: &str = "<img src=x>\"'|*b*[l](u)</pre>";

/// A path under `fixtures/`, as one word of a command line.
fn quoted(name: &str) -> String {
    shlex::try_quote(&fixture(name)).unwrap().into_owned()
}

fn stored(name: &str) -> String {
    quoted(&format!("results/{name}"))
}

fn stored_json(name: &str) -> Value {
    serde_json::from_slice(&fs::read(fixture(&format!("results/{name}"))).unwrap()).unwrap()
}

/// Saves the stored `hw-emulation` summary in `folder`, as `edit` leaves it.
fn save_edited(scratch: &Scratch, folder: &str, edit: impl FnOnce(&mut Value)) {
    let mut summary = stored_json("version-1/summary.json");
    edit(&mut summary);
    scratch.write(&format!("{folder}/summary.json"), summary.to_string());
}

/// Saves the stored summary with [`MARKUP`] wherever a user's text can get.
fn save_with_markup(scratch: &Scratch, folder: &str) {
    save_edited(scratch, folder, |summary| {
        for place in ["/model", "/working_dir", "/command/1", "/host/cpu_model", "/planned/0"] {
            *summary.pointer_mut(place).unwrap() = json!(MARKUP);
        }
        let row = &mut summary["rows"][0];
        for place in ["/case", "/note", "/cmd/0", "/levers/cpus/evidence", "/notes/0"] {
            *row.pointer_mut(place).unwrap() = json!(MARKUP);
        }
        row["advice"] = json!([format!("`{MARKUP}` and {}", "unbroken".repeat(40))]);
        row["critical_phases"][MARKUP] = json!(1.0);
    });
}

/// Saves `runs` cases that each have a folder, made from the stored ones in turn.
fn save_many(scratch: &Scratch, folder: &str, runs: usize) {
    save_edited(scratch, folder, |summary| {
        let row = |number: usize| {
            let mut row = summary["rows"][number % 2].clone();
            let files = fixture(&format!("results/version-1/{}", row["case"].as_str().unwrap()));
            let name = format!("board_{number}");
            fs::create_dir_all(scratch.path(folder)).unwrap();
            std::os::unix::fs::symlink(files, scratch.path(folder).join(&name)).unwrap();
            row["case"] = json!(name);
            row
        };
        let rows: Vec<Value> = (0..runs).map(row).collect();
        summary["planned"] = rows.iter().map(|row| row["case"].clone()).collect();
        summary["rows"] = json!(rows);
    });
}

/// Makes a result of each kind that is no experiment, and gives their paths.
fn other_results(scratch: &Scratch) -> String {
    let (deploy, model) = (quoted("deploy/speech.yaml"), quoted("models/speech"));
    let question = format!("--config {deploy} --model {model} --json");
    scratch.write("fit.json", scratch.run(&format!("fit {question} --gpus 4GiB"), 1).stdout);
    let size = format!("size {question} --gpus 16GiB --auto --dry-run");
    scratch.write("size.json", scratch.run(&size, 0).stdout);
    let (ops, log) = (quoted("ops/ops_perf_results_traced.csv"), quoted("logs/omni-serial.log"));
    scratch.write("ops.json", scratch.run(&format!("ops {ops} --json"), 0).stdout);
    scratch.write("timeline.json", scratch.run(&format!("timeline {log} --json"), 0).stdout);
    scratch.run("run --output-dir run -- true", 0);
    scratch.write("main.py", "def talk(): pass\ntalk()\n");
    scratch
        .run("profile --profile-log-dir profile --hook __main__:talk=talker -- python3 main.py", 0);
    format!("fit.json size.json ops.json {ops} timeline.json {log} run profile")
}

/// What a reader sees of a document, on one line.
fn text_of(html: &str) -> String {
    let body = html.split_once("<body>").unwrap().1;
    body.split('<').map(|piece| piece.split_once('>').map_or(piece, |it| it.1)).collect()
}

/// Expects each of `phrases` in order, wherever lines are wrapped.
#[track_caller]
fn assert_in_order(text: &str, phrases: &[&str]) {
    let flowed = text.split_whitespace().collect::<Vec<_>>().join(" ");
    phrases.iter().fold(flowed.as_str(), |rest, phrase| {
        rest.split_once(phrase).unwrap_or_else(|| panic!("want `{phrase}` next in:\n{flowed}")).1
    });
}
