//! `stagefit timeline`.

use std::fs::{self, File};

use serde_json::json;

use crate::support::{Scratch, expect_status, fixture};

fn with_log(name: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("server.log", fs::read(fixture(&format!("logs/{name}.log"))).unwrap());
    scratch
}

#[test]
fn a_pipeline_gets_a_waterfall_a_critical_path_and_advice() {
    let printed = with_log("omni-serial").run("timeline server.log", 0);
    assert!(printed.stdout.lines().all(|line| line.chars().count() <= 100));
    for line in [
        "Ready in 90.0 s from the log's first stamp. The largest cost is process_start: 40.0 s, or 44.4%.",
        "1             code2wav_cudagraph",
        "Stage 0 loaded a warm compile cache.",
        "- 35.0 s at stake. Stages start one after another",
    ] {
        assert!(printed.stdout.contains(line), "want `{line}` in:\n{}", printed.stdout);
    }
    let (evidence, changes) = printed.stdout.split_once("What to change").unwrap();
    assert!(evidence.contains("The default time limits") && !changes.contains("--init-timeout"));
}

#[test]
fn a_failed_start_leads_with_its_cause_and_exits_with_1() {
    let scratch = with_log("vllm-out-of-memory");
    let printed = scratch.run("timeline server.log", 1).stdout;
    assert!(
        printed.starts_with("Failed after 15.0 s: out of memory in stage 0 during load_model.")
    );
    assert!(printed.contains("- Line 8: torch.OutOfMemoryError") && printed.contains("- Remedy: "));
    assert_eq!(
        scratch.run("timeline server.log --json", 1).json()["failure"]["cause"],
        "out_of_memory"
    );
}

#[test]
fn a_log_can_come_from_standard_input() {
    let mut command = Scratch::new().command(["timeline", "-", "--json"]);
    command.current_dir(fixture("")).stdin(File::open(fixture("logs/vllm-two-ranks.log")).unwrap());
    let result = expect_status(&mut command, 0).json();
    assert_eq!((&result["total_s"], &result["failure"]), (&json!(62.0), &json!(null)));
    assert_eq!(result["stages"][0]["kv_tokens"], 172_032);
}

#[test]
fn a_trace_holds_memory_and_never_replaces_its_source() {
    let scratch = with_log("vllm-two-ranks");
    scratch.run("timeline server.log --trace out/trace.json", 0).complains_of(&["out/trace.json"]);
    let trace = scratch.read_json("out/trace.json");
    let pool =
        trace["traceEvents"].as_array().unwrap().iter().find(|e| e["name"] == "KV pool per rank");
    assert_eq!(
        (&pool.unwrap()["ph"], &pool.unwrap()["args"]),
        (&json!("C"), &json!({"GiB": 10.5}))
    );

    scratch.run("timeline server.log --trace ./server.log", 2).complains_of(&["would replace"]);
    assert!(scratch.read("server.log").starts_with("INFO"));
}

#[test]
fn a_run_folder_is_read() {
    let scratch = with_log("vllm-two-ranks");
    scratch.run("run --output-dir out -- sh -c 'head -n 9 server.log; exit 3'", 1);
    let result = scratch.run("timeline out --json", 1).json();
    assert_eq!((&result["source"], &result["stages"][0]["ranks"]), (&json!("run"), &json!(2)));
    assert!(result["failure"]["message"].as_str().unwrap().contains("status 3"));
}

#[test]
fn damage_is_a_warning_and_nothing_to_read_is_an_error() {
    let scratch = Scratch::new();
    let workers = fixture("timelines/workers-unfinished");
    expect_status(&mut scratch.command(["timeline", &workers]), 0)
        .complains_of(&["cut off", "stage 1"]);
    scratch.write("notes.txt", "nothing of note").write("empty.log", "");
    scratch.run("timeline notes.txt", 2).complains_of(&["notes.txt", "nothing recognisable"]);
    scratch.run("timeline empty.log", 2).complains_of(&["empty.log is empty"]);
    scratch.run("timeline missing.log", 2).complains_of(&["cannot read missing.log"]);
}
