//! The edge fork's files.

use serde_json::{Value, json};
use stagefit_timeline::{Analysis, Error, FindingKind, Outcome, Source};
use stagefit_units::StageId;

use crate::{assert_warns, critical_s, finding, of_files, of_fixture, text};

#[test]
fn a_serial_start_runs_through_both_stages() {
    let start = of_fixture("timelines/serial.json");
    assert_eq!((start.total_s, start.phases["engine_core_init"]), (80.0, 32.25));
    assert_eq!(start.phases_by_stage["-"]["stages_init"], 80.0);
    assert_eq!(start.self_time["engine_core_init"], 4.25 + 6.0);
    assert_eq!(critical_s(&start, "process_start"), 20.0 + 25.0);
    // The wait for the lock is explained by the work that held it.
    assert_eq!(
        (critical_s(&start, "g3_device_lock"), critical_s(&start, "cudagraph_capture")),
        (0.0, 10.0)
    );
    let first = &start.critical_path[0];
    assert_eq!((&*first.name, first.within.as_deref()), ("unattributed", Some("stages_init")));
    assert_eq!(finding(&start, FindingKind::SerialStages).unwrap().at_stake_s, 36.875);
}

#[test]
fn a_parallel_start_runs_through_the_slowest_stage() {
    let start = of_fixture("timelines/parallel.json");
    assert_eq!((start.phases["process_start"], critical_s(&start, "process_start")), (46.0, 21.0));
    assert!(start.critical_path.iter().all(|step| step.stage_id != Some(StageId(1))));
    assert_eq!(finding(&start, FindingKind::SerialStages), None);
}

#[test]
fn a_stage_follows_the_one_that_it_waited_for_and_not_one_that_ran_beside_it() {
    let phase = |stage, start, end| json!({"name": "load_model", "stage_id": stage, "start": start, "end": end});
    let timeline = json!({"t0": 0, "t_end": 50, "phases": [phase(0, 0, 20), phase(1, 0, 40), phase(2, 20, 50)]});
    let start = of_files(&[("t.json", &timeline.to_string())]).unwrap();
    let stages: Vec<_> = start.critical_path.iter().map(|step| step.stage_id.unwrap().0).collect();
    assert_eq!(stages, [0, 2]);
}

#[test]
fn a_bench_result_gives_its_timeline() {
    let bench = |timeline: &str| {
        format!(r#"{{"schema": 1, "rtf": NaN, "init": {{"init_timeline": {timeline}}}}}"#)
    };
    let start = of_files(&[("result.json", &bench(&text("timelines/serial.json")))]).unwrap();
    assert_eq!(start, of_fixture("timelines/serial.json"));
    assert!(matches!(of_files(&[("result.json", &bench("null"))]), Err(Error::NoTimeline { .. })));
}

#[test]
fn worker_files_show_where_a_start_stopped() {
    let start = of_fixture("timelines/workers-unfinished");
    assert_eq!(
        (start.source, start.outcome, start.total_s),
        (Source::WorkerFiles, Outcome::Incomplete, 48.0)
    );
    assert_warns(&start, "worker_21.jsonl:3: the record is cut off");
    assert_warns(&start, "stage 1 never finished starting: it stopped after init_device");
    assert_eq!(of_fixture("timelines/workers-unfinished/worker_20.jsonl").total_s, 20.0);
}

#[test]
fn a_damaged_record_costs_only_itself() {
    let timeline = r#"{"t0": 0, "t_end": NaN, "total_s": NaN, "phases": [
        {"name": "good", "start": 0, "end": 4},
        {"name": "backwards", "start": 3, "end": 1},
        {"name": "endless", "start": 1, "end": NaN, "dur_s": 0.0},
        {"name": "recovered", "start": 4, "end": Infinity, "dur_s": 2},
        {"name": "huge", "start": 0, "end": 1e300},
        "text"]}"#;
    let start = of_files(&[("t.json", timeline)]).unwrap();
    assert_eq!(json!(start.phases), json!({"backwards": 0.0, "good": 4.0, "recovered": 2.0}));
    assert_eq!((start.total_s, start.warnings.len()), (6.0, 5));
    assert_warns(&start, "phase 2: backwards ends before it starts");
}

#[test]
fn a_cut_or_newer_timeline_is_refused_with_the_reason() {
    let whole = text("timelines/serial.json");
    let error = |text: &str| of_files(&[("t.json", text)]).unwrap_err().to_string();
    assert!(error(&whole[..300]).contains("cut off"));
    assert!(error(&whole.replace("\"schema\": 1", "\"schema\": 2")).contains("upgrade stagefit"));
}

#[test]
fn an_analysis_survives_json() {
    let start = of_fixture("logs/omni-timeout.log");
    assert_eq!(serde_json::from_value::<Analysis>(json!(start)).unwrap(), start);
}

#[test]
fn slices_on_one_track_of_a_trace_nest() {
    for name in ["timelines/serial.json", "logs/vllm-two-ranks.log", "logs/omni-stage-tags.log"] {
        let (start, mut trace) = (of_fixture(name), Vec::new());
        start.write_trace(&mut trace).unwrap();
        let trace: Value = serde_json::from_slice(&trace).unwrap();
        let slices =
            trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == "X");
        let slices: Vec<_> = slices
            .map(|e| {
                ((&e["pid"], &e["tid"]), e["ts"].as_f64().unwrap(), e["dur"].as_f64().unwrap())
            })
            .collect();
        assert_eq!(slices.len(), start.spans.len() + start.critical_path.len());
        for (a, b) in slices.iter().flat_map(|a| slices.iter().map(move |b| (a, b))) {
            assert!(
                !(a.0 == b.0 && a.1 < b.1 && b.1 < a.1 + a.2 && a.1 + a.2 < b.1 + b.2),
                "{a:?} {b:?}"
            );
        }
    }
}
