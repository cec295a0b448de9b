//! Run folders.

use std::fmt::Write;

use serde_json::json;
use stagefit_timeline::{Cause, Outcome, Source};
use stagefit_units::Bytes;

use crate::{assert_warns, critical_s, of_files, text};

/// The fixtures' timelines begin 5 s after this.
const STARTED_AT: f64 = 1_799_999_995.0;

fn run(status: &str, wall_s: f64) -> String {
    let process = |pid, start_s| json!({"pid": pid, "parent": 1, "name": "python", "start_s": start_s, "end_s": null});
    let sample =
        |t_s, gib: u64| json!({"t_s": t_s, "memory_bytes": gib << 30, "gpu_memory_bytes": null});
    json!({
        "schema": 1, "status": status, "returncode": 1, "started_at": STARTED_AT, "wall_s": wall_s,
        "processes": [process(7, 0.0), process(61, 11.0), process(90, 17.5), process(91, 17.75)],
        "samples": [sample(10.0, 1), sample(30.0, 3), sample(500.0, 9)],
    })
    .to_string()
}

/// An index by which the stamp `HH:00:00` is 3 s after launch.
fn index(log: &str) -> String {
    let (mut index, mut offset, mut at_s) = (String::new(), 0, 0);
    for line in log.split_inclusive('\n') {
        offset += line.len();
        if let Some((_, time)) = line.split_once(" 10:").or(line.split_once(" 12:")) {
            at_s = 3 + time[..2].parse::<u32>().unwrap() * 60 + time[3..5].parse::<u32>().unwrap();
        }
        writeln!(index, "{offset} {at_s}").unwrap();
    }
    index
}

#[test]
fn a_server_is_timed_from_launch_with_its_real_spawns() {
    let log = text("logs/vllm-two-ranks.log");
    let files = [
        ("stdout.log", &*log),
        ("lines.idx", &index(&log)),
        ("run.json", &run("timeout", 600.0)),
        ("server.json", r#"{"ready_s": 65.5, "first_answer_s": 70}"#),
    ];
    let start = of_files(&files).unwrap();
    assert_eq!((start.source, start.outcome, start.total_s), (Source::Run, Outcome::Ready, 65.5));
    assert_eq!(critical_s(&start, "process_start"), 7.0 + 6.0 + 7.5);
    assert_eq!(critical_s(&start, "engine_config"), 4.0);
    let host = start.memory.iter().find(|counter| counter.name == "host memory").unwrap();
    assert_eq!(host.points, [(10.0, Bytes::gib(1)), (30.0, Bytes::gib(3))]);

    let by_its_log = of_files(&files[..3]).unwrap();
    assert_eq!((by_its_log.outcome, by_its_log.total_s), (Outcome::Ready, 65.0));
}

#[test]
fn without_an_index_stamps_in_any_zone_are_tied_to_the_launch() {
    let log = text("logs/vllm-two-ranks.log");
    let start = of_files(&[("stdout.log", &log), ("run.json", &run("ok", 600.0))]).unwrap();
    assert_eq!(start.total_s, 5.0 + 62.0);
}

#[test]
fn a_start_that_the_runner_stopped_fails_in_its_phase() {
    let whole = text("logs/vllm-two-ranks.log");
    let log = &whole[..whole.find("(Worker_TP1 pid=91) INFO 05-04 10:00:41").unwrap()];
    for (status, cause) in [
        ("timeout", Cause::Timeout),
        ("out_of_memory", Cause::OutOfMemory),
        ("failed", Cause::Other),
    ] {
        let files =
            [("stdout.log", log), ("lines.idx", &index(log)), ("run.json", &run(status, 40.0))];
        let start = of_files(&files).unwrap();
        let failure = start.failure.unwrap();
        assert_eq!(
            (failure.cause, failure.phase.as_deref(), start.total_s),
            (cause, Some("load_weights"), 40.0)
        );
    }
}

#[test]
fn the_log_names_the_cause_before_the_exit_status() {
    let files = [
        ("stdout.log", "ModuleNotFoundError: No module named 'vllm'\n"),
        ("run.json", &run("failed", 1.0)),
    ];
    assert_eq!(of_files(&files).unwrap().failure.unwrap().line, Some(1));
}

#[test]
fn a_timeline_keeps_its_total_and_gains_the_logs_figures() {
    let (log, timeline) = (text("logs/omni-serial.log"), text("timelines/serial.json"));
    let files = [
        ("stdout.log", &*log),
        ("lines.idx", &index(&log)),
        ("run.json", &run("ok", 100.0)),
        ("timeline.json", &timeline),
        ("server.json", r#"{"ready_s": 86}"#),
    ];
    let bench = of_files(&files[..4]).unwrap();
    assert_eq!((bench.total_s, bench.stages[1].weights_gib), (80.0, Some(0.45)));
    assert_eq!((bench.phases["load_weights"], bench.phases["torch_compile"]), (7.0, 2.5));

    let server = of_files(&files).unwrap();
    assert_eq!((server.total_s, server.phases_by_stage["-"]["process_start"]), (86.0, 5.0));
}

#[test]
fn a_bench_result_stands_in_for_a_damaged_timeline() {
    let result = format!(r#"{{"init": {{"init_timeline": {}}}}}"#, text("timelines/parallel.json"));
    let start =
        of_files(&[("timeline.json", "{\"t0\": 1"), ("bench/model/a.json", &result)]).unwrap();
    assert_eq!(start.total_s, 44.0);
    assert_warns(&start, "timeline.json");
}

#[test]
fn a_command_that_sigkill_ended_ran_out_of_memory() {
    for code in ["-9", "137"] {
        let record =
            run("failed", 9.0).replace("\"returncode\":1", &format!("\"returncode\":{code}"));
        let start = of_files(&[("stdout.log", ""), ("run.json", &record)]).unwrap();
        assert_eq!(start.failure.unwrap().cause, Cause::OutOfMemory);
    }
}

#[test]
fn a_record_that_is_cut_down_still_counts_and_a_damaged_one_is_passed_over() {
    let start = of_files(&[("stdout.log", ""), ("run.json", r#"{"status": "timeout"}"#)]).unwrap();
    assert_eq!(start.failure.unwrap().cause, Cause::Timeout);

    let log = text("logs/vllm-two-ranks.log");
    let start = of_files(&[("stdout.log", &log), ("run.json", r#"{"wall_s": "long"}"#)]).unwrap();
    assert_warns(&start, "run.json");
}
