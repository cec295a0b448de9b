use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use duct::cmd;
use serde_json::json;
use stagefit_units::Bytes;

use crate::{Bench, Goal, measure, workspace};

const LOG_BYTES: usize = 1_000_000_000;
const MAX_MEMORY: Bytes = Bytes::mib(50);
const MAX_TIMES_GREP: f64 = 5.0;

/// Ten times the spans may take this many times as long.
const MAX_GROWTH: f64 = 15.0;

/// What a busy engine prints at level DEBUG.
const CHATTER: &str = "\
(APIServer pid=7) INFO:     192.0.2.9:40112 - \"POST /v1/chat/completions HTTP/1.1\" 200 OK
(EngineCore pid=61) DEBUG 05-04 10:01:02 [v1/worker/gpu_model_runner.py:5342] ubatch_slices: None, ubatch_slices_padded: None
(Worker_TP1 pid=91) DEBUG 05-04 10:01:02 [compilation/cuda_graph.py:271] Capturing a cudagraph on (PIECEWISE,BatchDescriptor(num_tokens=256, num_reqs=None))
(APIServer pid=7) INFO 05-04 10:01:02 [v1/metrics/loggers.py:259] Engine 000: Avg prompt throughput: 812.4 tokens/s, Running: 9 reqs, Waiting: 0 reqs, GPU KV cache usage: 3.1%
";

pub(crate) fn goals(bench: &Bench) -> anyhow::Result<Vec<Goal>> {
    let start = fs::read_to_string(workspace::root().join("fixtures/logs/vllm-two-ranks.log"))?;
    let before_ready = start.find("(APIServer pid=7) INFO 05-04 10:01:02").unwrap_or(0);
    Ok(vec![
        large_log(bench, "timeline: a 1 GB log of a start, then serving", (&start, ""))?,
        large_log(bench, "timeline: a 1 GB log, all before ready", start.split_at(before_ready))?,
        many_spans(bench)?,
    ])
}

fn large_log(
    bench: &Bench,
    subject: &'static str,
    (head, tail): (&str, &str),
) -> anyhow::Result<Goal> {
    let path = bench.scratch.path().join("large.log");
    let mut file = BufWriter::new(File::create(&path)?);
    file.write_all(head.as_bytes())?;
    for _ in 0..LOG_BYTES / CHATTER.len() {
        file.write_all(CHATTER.as_bytes())?;
    }
    file.write_all(tail.as_bytes())?;
    file.flush()?;

    let ours = cmd!(&bench.stagefit, "timeline", &path, "--json");
    let result: serde_json::Value = serde_json::from_str(&ours.read()?)?;
    anyhow::ensure!(result["outcome"] == "ready", "the large log was not read to its ready line");
    let grep = cmd!("grep", "-c", "took", &path);
    let (timeline_s, grep_s) =
        measure::race(3, || measure::quietly(&ours), || measure::quietly(&grep))?;
    let (ratio, memory) = (timeline_s / grep_s, measure::peak_memory(&ours)?);
    Ok(Goal {
        subject,
        target: "within 5 times grep -c, in under 50 MiB",
        measured: format!(
            "{ratio:.1} times ({timeline_s:.2} s against {grep_s:.2} s), in {memory}"
        ),
        met: ratio <= MAX_TIMES_GREP && memory < MAX_MEMORY,
    })
}

fn many_spans(bench: &Bench) -> anyhow::Result<Goal> {
    let command = |spans: usize| {
        let path = bench.scratch.path().join(format!("{spans}.json"));
        write_timeline(&path, spans)?;
        anyhow::Ok(cmd!(&bench.stagefit, "timeline", path, "--json"))
    };
    let (large, small) = (command(100_000)?, command(10_000)?);
    let (large_s, small_s) =
        measure::race(5, || measure::quietly(&large), || measure::quietly(&small))?;
    let growth = large_s / small_s;
    Ok(Goal {
        subject: "timeline: from 10,000 to 100,000 spans",
        target: "at most 15 times as long",
        measured: format!("{growth:.1} times ({small_s:.3} s to {large_s:.3} s)"),
        met: growth <= MAX_GROWTH,
    })
}

/// Eight stages whose spans nest and overlap.
fn write_timeline(path: &Path, spans: usize) -> anyhow::Result<()> {
    let phase = |index: usize| {
        let (start, stage) = (index as f64 * 0.01, index % 8);
        let end = start + [0.02, 0.3, 4.0, 0.07, 0.005][index % 5];
        let name = format!("phase_{}", index % 37);
        json!({"name": name, "start": start, "end": end, "stage_id": stage, "pid": 100 + stage, "role": "worker"})
    };
    let phases: Vec<_> = (0..spans).map(phase).collect();
    let timeline =
        json!({"schema": 1, "t0": 0.0, "t_end": spans as f64 * 0.01 + 4.0, "phases": phases});
    Ok(stagefit_files::write_json(path, &timeline)?)
}
