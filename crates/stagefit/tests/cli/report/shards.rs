//! One experiment from the folders of its shards.

use serde_json::{Value, json};

use super::{assert_in_order, save_edited, text_of};
use crate::support::Scratch;

fn names(result: &Value) -> Vec<&Value> {
    result["rows"].as_array().unwrap().iter().map(|row| &row["config"]).collect()
}

/// The stored experiment's case `index`, as shard `index` of 2 that began at `time`.
fn save_shard(scratch: &Scratch, time: &str, index: usize, edit: impl FnOnce(&mut Value)) {
    save_edited(scratch, &format!("out/{time}-shard-{index}"), |summary| {
        summary["timestamp"] = json!(time);
        summary["shard"] = json!({"index": index, "count": 2});
        summary["rows"] = json!([summary["rows"][index - 1]]);
        edit(summary);
    });
}

#[test]
fn shards_merge_in_the_planned_order_and_a_missing_one_is_named() {
    let scratch = Scratch::new();
    scratch.write("w.yaml", "command: ['true']\nvariants: [{name: a}, {name: b}, {name: c}]");
    let command = "init-profile --workload w.yaml --output-dir out";
    for shard in ["3/3", "1/3"] {
        scratch.run(&format!("{command} --shard {shard}"), 0);
    }
    let printed = scratch.run("report out --json", 0);
    printed.complains_of(&["Missing shards: 2/3."]);
    assert_eq!(names(&printed.json()["results"][0]), ["a", "c"]);
    let text = text_of(&scratch.read("out/report.html"));
    assert_in_order(&text, &["Missing shards: 2/3.", "Not finished: b.", command]);
    assert!(!text.contains("--shard"));
    scratch.run("compare out out --fail-on failure", 1);

    scratch.run(&format!("{command} --shard 2/3"), 0);
    let whole = &scratch.run("report out --json", 0).json()["results"][0];
    assert_eq!(names(whole), ["a", "b", "c"]);
    assert_eq!(whole["missing_shards"], json!([]));
    scratch.run("compare out out --fail-on failure", 0);
}

#[test]
fn a_shard_that_ran_again_replaces_the_older_and_unlike_hosts_are_named() {
    let scratch = Scratch::new();
    save_shard(&scratch, "1", 1, |_| {});
    save_shard(&scratch, "2", 2, |_| {});
    save_shard(&scratch, "3", 2, |summary| {
        summary["rows"][0]["init_s"] = json!(99.0);
        summary["host"]["cpu_model"] = json!("Xeon");
    });
    let printed = scratch.run("report out/3-shard-2 out/1-shard-1 out/2-shard-2 --json", 0);
    printed.complains_of(&["the newest is taken: 2/2", "unlike hosts", "against Xeon"]);
    assert_eq!(printed.json()["results"][0]["rows"][1]["init_s"], 99.0);
    assert!(scratch.path("out/report.html").exists());
}

#[test]
fn shards_of_another_experiment_are_never_merged() {
    let scratch = Scratch::new();
    save_shard(&scratch, "1", 1, |summary| summary["settings"]["strict"] = json!("true"));
    save_shard(&scratch, "2", 2, |_| {});
    scratch.run("report out", 0).complains_of(&["Left out", "1-shard-1", "Missing shards: 1/2"]);
    let by_name = scratch.run("report out/1-shard-1 out/2-shard-2", 2);
    by_name.complains_of(&["different experiments", "strict `true` against `false`"]);
}

#[test]
fn a_damaged_shard_is_left_out_unless_it_is_the_newest() {
    let scratch = Scratch::new();
    save_shard(&scratch, "2", 1, |_| {});
    scratch.write("out/1-shard-2/summary.json", "{");
    scratch.run("report out", 0).complains_of(&["Left out", "1-shard-2", "Missing shards: 2/2"]);

    // Older results must not pass for the newest.
    scratch.write("out/3-shard-2/summary.json", "{");
    scratch.run("report out", 2).complains_of(&["3-shard-2"]);
}
