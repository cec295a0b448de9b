//! `stagefit ops record`, against stand-ins for ttnn and Tracy that write down each call.

use serde_json::{Value, json};

use super::run_with;
use crate::support::{Printed, Scratch, fixture};

const FRAME: &str = "op Conv, op Add, op Matmul, op Untilize";
const EAGER_WINDOW: &str = "signpost eager_frame, signpost img.stem, op Conv, signpost img.fpn, \
    op Add, signpost head, op Matmul, signpost out.pack, op Untilize, sync, \
    signpost eager_frame_end, flush";

#[track_caller]
fn record(scratch: &Scratch, flags: &str, status: i32) -> Printed {
    run_with(scratch, "tenstorrent", &format!("ops record -o out {flags}"), status)
}

fn calls(scratch: &Scratch) -> String {
    scratch.read("calls.txt").lines().collect::<Vec<_>>().join(", ")
}

fn round(label: &str) -> String {
    format!("signpost {label}, {FRAME}, sync, signpost {label}_end, flush")
}

#[track_caller]
fn assert_modules(analysis: &Value) {
    let modules = analysis["modules"].as_array().unwrap().iter();
    let mut times: Vec<_> =
        modules.map(|it| (it["name"].as_str(), it["device_time_ns"].as_f64())).collect();
    times.sort_by_key(|it| it.0);
    let expected = [("head", 600.0), ("img.fpn", 300.0), ("img.stem", 400.0), ("out.pack", 800.0)];
    assert_eq!(times, expected.map(|(name, time)| (Some(name), Some(time))));
}

fn edited(scratch: &Scratch, name: &str, from: &str, to: &str) {
    let text = std::fs::read_to_string(fixture(&format!("profile/tenstorrent/{name}"))).unwrap();
    scratch.write(name, text.replace(from, to));
}

#[test]
fn a_driver_compiles_signposts_captures_and_replays() {
    let scratch = Scratch::new();
    let flags = "--json --driver $F/driver.yaml -- $F/bench.py --input 'a b;$HOME' -v";
    assert_modules(&record(&scratch, flags, 0).json());
    let (first, second) = (round("frame"), round("frame2"));
    assert_eq!(
        calls(&scratch),
        format!(
            "{FRAME}, sync, flush, {EAGER_WINDOW}, capture, {FRAME}, sync, flush, {first}, {second}, close"
        )
    );

    let metadata = scratch.read_json("out/recording.json");
    assert_eq!(metadata["config"]["argv"], json!(["--input", "a b;$HOME", "-v"]));
    assert_eq!(
        (&metadata["trace"]["programs"], &metadata["program_cache_entries"]),
        (&json!(4), &json!(4))
    );
    let command: Vec<String> = serde_json::from_value(metadata["command"].clone()).unwrap();
    assert_eq!(
        command[..10].join(" "),
        "python3 -m tracy -r -p -v --no-web-server --op-support-count 6000 -o"
    );
    assert!(command[10].starts_with('/') && command[10].ends_with("/out"));
}

#[test]
fn no_eager_and_rounds_shorten_the_sequence() {
    let scratch = Scratch::new();
    record(&scratch, "--driver $F/driver.yaml --no-eager --rounds 1 -- python3 -m bench", 0);
    let replay = round("frame");
    assert_eq!(
        calls(&scratch),
        format!("{FRAME}, sync, flush, capture, {FRAME}, sync, flush, {replay}, close")
    );
}

#[test]
fn hooks_put_windows_around_a_script_that_drives_itself() {
    let scratch = Scratch::new();
    assert_modules(
        &record(&scratch, "--json --hooks $F/hooks.yaml --rounds 2 -- $F/bench.py", 0).json(),
    );
    let rounds = format!("sync, flush, {}, sync, flush, {}", round("frame"), round("frame2"));
    assert_eq!(
        calls(&scratch),
        format!("{FRAME}, sync, flush, {EAGER_WINDOW}, capture, {FRAME}, {rounds}, {FRAME}")
    );
}

#[test]
fn a_device_from_a_context_manager_is_found() {
    let scratch = Scratch::new();
    let script = "import ttnn\ndef step(): ttnn.op('Add')\nwith ttnn.manage_device(0): step()";
    scratch.write("managed.py", script);
    scratch.write("hooks.yaml", "hooks: [{target: '__main__:step', window: frame}]");
    record(&scratch, "--hooks hooks.yaml -- managed.py", 0);
    assert_eq!(
        calls(&scratch),
        "sync, flush, signpost frame, op Add, sync, signpost frame_end, flush"
    );
}

#[test]
fn a_graph_report_captures_one_frame_without_tracy() {
    let capture = format!("begin graph, fast=False, {FRAME}, sync, end graph");
    let import = "import graph_capture.json, fast=True";
    for (source, expected) in [
        ("--driver $F/driver.yaml", format!("{FRAME}, sync, {capture}, close, {import}")),
        (
            "--hooks $F/hooks.yaml",
            format!("{FRAME}, {capture}, {import}, capture, {}", [FRAME; 4].join(", ")),
        ),
    ] {
        let scratch = Scratch::new();
        scratch.write("graph/frame/db.sqlite", "an earlier report");
        let printed = record(&scratch, &format!("{source} --graph-report graph -- $F/bench.py"), 0);
        assert!(printed.stdout.contains("/graph/frame"));
        assert_eq!(calls(&scratch), expected);
        assert_eq!(scratch.path("graph/frame").read_dir().unwrap().count(), 2);
        assert!(!scratch.read("graph/frame/db.sqlite").contains("earlier"));
        let config = scratch.read_json("graph/frame/config.json");
        assert_eq!(
            (&config["report_name"], &config["cache_path"]),
            (&json!("frame"), &json!("kept"))
        );
    }
}

#[test]
fn the_memory_guard_exits_with_3() {
    let scratch = Scratch::new();
    scratch.write("hog.py", "import time\nheld = b'x' * (300 << 20)\ntime.sleep(600)");
    record(&scratch, "--max-rss-gb 0.1 -- hog.py", 3);
    assert_eq!(scratch.read_json("out/recording.json")["status"], "out_of_memory");
}

#[test]
fn neither_a_failure_nor_an_earlier_report_passes_for_a_recording() {
    let scratch = Scratch::new();
    record(&scratch, "-- $F/bench.py", 0);
    scratch.write("idle.py", "").write("crash.py", "import ttnn\nttnn.op('Add')\n1 / 0");
    record(&scratch, "-- idle.py", 1).complains_of(&["Tracy wrote no op report"]);
    record(&scratch, "-- crash.py", 1).complains_of(&["failed: ZeroDivisionError"]);
    run_with(&scratch, "stand_in", "ops record -- idle.py", 1).complains_of(&["has ttnn"]);
}

#[test]
fn misspelt_names_get_near_ones() {
    let scratch = Scratch::new();
    edited(&scratch, "driver.yaml", ".replay", ".repaly");
    record(&scratch, "--driver driver.yaml -- $F/bench.py", 1)
        .complains_of(&["did you mean `replay`"]);
    assert_eq!(calls(&scratch), "close");
    edited(&scratch, "driver.yaml", "target: .stem", "target: .stemm");
    record(&scratch, "--driver driver.yaml -- $F/bench.py", 0)
        .complains_of(&["the model has no `stemm`; did you mean `stem`"]);
}

#[test]
fn what_cannot_work_is_refused_before_the_run() {
    let scratch = Scratch::new();
    edited(&scratch, "driver.yaml", "capture: .capture\n", "");
    record(&scratch, "--driver driver.yaml -- $F/bench.py", 2)
        .complains_of(&["driver.yaml", "`capture`"]);
    record(&scratch, "-- absent.py", 2).complains_of(&["no script `absent.py`"]);
    record(&scratch, "--graph-report g -- $F/bench.py", 2).complains_of(&["graph: true"]);
    record(&scratch, "--max-rss-gb 0 -- $F/bench.py", 2).complains_of(&["positive"]);
    run_with(&scratch, "tenstorrent", "ops record -o 'my reports' -- $F/bench.py", 2)
        .complains_of(&["unquoted"]);
    assert!(!scratch.path("calls.txt").exists());
}
