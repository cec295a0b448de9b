//! Differences, their uncertainty, and `--fail-on`.

use serde_json::{Value, json};

use super::{assert_in_order, save_edited};
use crate::support::Scratch;

/// A folder with the stored experiment as `base`, and as `new` after `edit`.
fn base_and(edit: impl FnOnce(&mut Value)) -> Scratch {
    let scratch = Scratch::new();
    save_edited(&scratch, "base", |_| {});
    save_edited(&scratch, "new", edit);
    scratch
}

/// The kinds of regression that `checks` find.
#[track_caller]
fn found(scratch: &Scratch, checks: &str, status: i32) -> Value {
    let judged = scratch.run(&format!("compare base new --json --fail-on {checks}"), status).json();
    judged["regressions"].as_array().unwrap().iter().map(|it| it["kind"].clone()).collect()
}

#[test]
fn results_do_not_differ_from_themselves() {
    let judged = base_and(|_| {}).run("compare base new --fail-on --json", 0).json();
    assert_eq!((&judged["warnings"], &judged["regressions"]), (&json!([]), &json!([])));
    let shifts = judged["pairs"][1]["shifts"].as_array().unwrap();
    assert!(shifts.len() == 6 && shifts.iter().all(|shift| shift["difference"]["mean"] == 0.0));
}

#[test]
fn a_pull_request_gets_the_regression_and_each_figures_interval() {
    let scratch = Scratch::new();
    for (side, slow) in [("base", [9.0, 10.0, 11.0]), ("new", [12.0, 13.0, 14.0])] {
        let runs = [("slow", slow), ("same", [5.0, 6.0, 7.0])].into_iter().flat_map(|(name, times)| {
            (0..3).map(move |n| json!({"config": format!("{name}_r{n}"), "returncode": 0, "init_s": times[n]}))
        });
        let summary = json!({"schema": 1, "kind": "init-profile", "rows": runs.collect::<Value>()});
        scratch.write(&format!("{side}/summary.json"), summary.to_string());
    }
    // t is 2.776 at four degrees of freedom, and the error of the difference is the root of 2/3.
    assert_in_order(
        &scratch.run("compare base new --fail-on start --markdown", 1).stdout,
        &[
            "**1 regression.** Figures: 1 worse, 1 within noise.",
            "- **slow**: start went from 10.0 s to 13.0 s; a change of 1.00 s is allowed.",
            "| slow | start | 10.0 s | 13.0 s | +3.00 s ± 2.27 s | +30.0% | **worse** |",
            "| same | start | 6.00 s | 6.00 s | +0 s ± 2.27 s | +0.0% | within noise |",
        ],
    );
    scratch.run("compare base new", 0);
    scratch.run("compare base new --fail-on start=4s", 0);
    scratch.run("compare new base --fail-on 0%", 0);
}

#[test]
fn a_check_fails_only_on_its_own_subject() {
    let scratch = base_and(|summary| {
        summary["rows"][0]["peak_memory_bytes"] = json!(1_u64 << 30);
        summary["rows"][0]["verdict"] = json!("marginal");
        summary["rows"].as_array_mut().unwrap().pop();
        summary["planned"].as_array_mut().unwrap().pop();
    });
    assert_eq!(found(&scratch, "any", 1), json!(["verdict", "figure", "missing"]));
    assert_eq!(found(&scratch, "memory=256MiB", 1), json!(["figure"]));
    assert_eq!(found(&scratch, "memory=1GiB,start,rtf,failure", 0), json!([]));
    assert_in_order(&scratch.run("compare base new", 0).stdout, &["fits → marginal"]);
}

#[test]
fn a_run_without_the_figure_does_not_pass_its_check() {
    let failed = base_and(|summary| summary["rows"][0]["status"] = json!("timeout"));
    assert_eq!(found(&failed, "start", 1), json!(["failure"]));
    let unmeasured = base_and(|summary| summary["rows"][0]["init_s"] = Value::Null);
    assert_eq!(found(&unmeasured, "start", 1), json!(["unmeasured"]));
    let interrupted = base_and(|summary| summary["rows"][0]["status"] = json!("interrupted"));
    assert_eq!(found(&interrupted, "start", 1), json!(["unfinished"]));
}

#[test]
fn whatever_else_changed_is_a_warning() {
    let scratch = base_and(|summary| {
        summary["host"]["cpu_model"] = json!("Xeon");
        summary["settings"]["arguments"] = json!("--fast");
        summary["rows"][1]["levers"]["cpus"]["state"] = json!("partial");
        for row in summary["rows"].as_array_mut().unwrap() {
            row["cpu_contention"] = json!(0.02);
        }
    });
    assert_in_order(
        &scratch.run("compare base new --fail-on any", 0).stdout,
        &[
            "The hosts differ: CPU AMD EPYC against Xeon.",
            "The load differs",
            "against 2%.",
            "The settings differ: arguments none against `--fast`.",
            "The levers differ in small_board: cpus held against partial.",
        ],
    );
}
