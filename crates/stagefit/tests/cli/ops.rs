//! `stagefit ops`.

use serde_json::json;

use crate::support::{Scratch, fixture};

/// A folder in which `ops.csv` is an eager frame and three replays, after `edit`.
fn with_report(edit: impl FnOnce(String) -> String) -> Scratch {
    let traced = std::fs::read_to_string(fixture("ops/ops_perf_results_traced.csv")).unwrap();
    let scratch = Scratch::new();
    scratch.write("ops.csv", edit(traced));
    scratch
}

fn traced() -> Scratch {
    with_report(|report| report)
}

#[test]
fn the_table_answers_first_and_compares_the_frames() {
    let printed = traced().run("ops ops.csv", 0);
    assert_eq!(printed.stderr, "");
    insta::with_settings!({snapshot_path => "ops_snapshots", prepend_module_to_snapshot => false}, {
        insta::assert_snapshot!("table", printed.stdout);
    });
}

#[test]
fn json_keeps_modules_apart_from_their_rollups() {
    let result = traced().run("ops ops.csv --json --top 1", 0).json();
    assert_eq!(result["op_count"], 8);
    assert_eq!(result["device_time_ns"], 3_560_000);
    assert_eq!(result["modules"][0]["name"], "img.resnet");
    assert_eq!(result["modules"][0]["device_time_ns"], 1_510_000);
    assert_eq!(result["rollups"][0]["device_time_ns"], 2_500_000);
    assert_eq!(result["slowest_ops"].as_array().unwrap().len(), 1);
    assert_eq!(
        (&result["bound"], &result["eager"]["bound"]),
        (&json!("kernels"), &json!("dispatch"))
    );
}

#[test]
fn a_named_window_inherits_only_when_asked() {
    let scratch = traced();
    let window = "ops ops.csv --json --start-signpost frame2 --end-signpost frame2_end";
    assert_eq!(scratch.run(window, 0).json()["modules"][0]["name"], "frame2");
    let result = scratch.run(&format!("{window} --attribute-from eager_frame"), 0).json();
    assert_eq!(result["modules"][0]["device_time_ns"], 1_518_000);
}

#[test]
fn a_different_order_is_refused_with_both_ops() {
    let scratch = with_report(|report| report.replacen("Relu", "Gelu", 1));
    let refused = scratch.run("ops ops.csv --attribute-from eager_frame", 2);
    refused.complains_of(&["at op 2", "Gelu on row 5", "Relu on row 19"]);
    assert!(!refused.stderr.contains("--op-support-count"));
    scratch.run("ops ops.csv", 0).complains_of(&["warning: the replay has no modules", "Gelu"]);
}

#[test]
fn labels_stay_text_in_csv_and_markdown() {
    let scratch = with_report(|report| report.replace("head.det", "=SUM(A1)|x"));
    let printed = scratch.run("ops ops.csv --markdown --csv each.csv --summary-csv sums.csv", 0);
    assert!(printed.stdout.contains("| =SUM(A1)\\|x | 2 |"), "{}", printed.stdout);
    let each = scratch.read("each.csv");
    assert!(
        each.starts_with(
            "row,op,module,device,device_time_ns,gap_ns\n18,Conv2d,img.stem,0,900000,\n"
        )
    );
    assert!(each.ends_with("25,Softmax,'=SUM(A1)|x,0,60000,600\n"), "{each}");
    assert!(scratch.read("sums.csv").contains("\nmodule,'=SUM(A1)|x,2,560000,1200,0.157303\n"));
}

#[test]
fn a_long_frame_has_one_header_and_every_op() {
    let scratch = Scratch::new();
    let ops = "Add,tt_dnn_device,0,5\n".repeat(5000);
    scratch
        .write("ops.csv", format!("OP CODE,OP TYPE,DEVICE ID,DEVICE KERNEL DURATION [ns]\n{ops}"));
    scratch.run("ops ops.csv --csv each.csv", 0).complains_of(&["gaps are unknown"]);
    assert_eq!(scratch.read("each.csv").lines().count(), 5001);
}

#[test]
fn the_trace_nests_modules_over_their_ops() {
    let scratch = traced();
    scratch.run("ops ops.csv --trace trace.json", 0);
    let trace = scratch.read_json("trace.json");
    let events = trace["traceEvents"].as_array().unwrap();
    let in_first_replay = |name: &str| {
        let event = events.iter().find(|event| event["pid"] == 2 && event["name"] == name).unwrap();
        (event["ts"].as_f64().unwrap(), event["dur"].as_f64().unwrap())
    };
    assert_eq!(in_first_replay("img"), (0.0, 2501.8));
    assert_eq!(in_first_replay("img.stem"), (0.0, 990.6));
    assert_eq!(in_first_replay("Relu"), (900.6, 90.0));
    assert_eq!(events.iter().filter(|event| event["name"] == "process_name").count(), 4);
}

#[test]
fn a_folder_gives_its_newest_report() {
    let scratch = traced();
    let report = scratch.read("ops.csv");
    scratch.write("out/reports/b/ops_perf_results_2026_02_01_09_00_00.csv", &report);
    scratch.write("out/reports/a/ops_perf_results_old_2026_01_31_09_00_00.csv", "stale");
    let printed = scratch.run("ops out --json", 0);
    printed.complains_of(&["2 reports"]);
    assert_eq!(printed.json()["op_count"], 8);
    scratch.write("empty/notes.txt", "").run("ops empty", 2).complains_of(&["ops_perf_results"]);
}

#[test]
fn the_report_is_never_overwritten() {
    let scratch = traced();
    let before = scratch.read("ops.csv");
    scratch.run("ops ops.csv --csv ./ops.csv", 2).complains_of(&["overwritten"]);
    assert_eq!(scratch.read("ops.csv"), before);
}

#[test]
fn bad_input_names_the_file_and_the_cause() {
    let unknown = traced().run("ops ops.csv --start-signpost fram2", 2);
    unknown.complains_of(&["ops.csv", "did you mean `frame2`", "`eager_frame`, `img.stem`"]);
    let cut = with_report(|report| report[..report.len() - 5].to_owned());
    cut.run("ops ops.csv", 2).complains_of(&["ops.csv", "(46) is cut off"]);
    traced().run("ops missing.csv", 2).complains_of(&["missing.csv", "cannot be read"]);
}
