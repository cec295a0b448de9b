//! Interruption, resumption and shards.

use rustix::process::Signal;

use super::{column, results};
use crate::support::{Scratch, expect_status, send, wait_until};

/// Notes each launch, and hangs in `b` until the file `go` exists.
const WORKLOAD: &str =
    "command: [sh, -c, 'echo $0 >> launches; test $0 != b -o -e go || sleep 600']
variants: [{name: a, args: [a]}, {name: b, args: [b]}, {name: c, args: [c]}]";

#[test]
fn an_interrupted_experiment_keeps_its_finished_runs_and_resumes() {
    let scratch = Scratch::new();
    scratch.write("w.yaml", WORKLOAD).write("launches", "");
    let mut stagefit = scratch.start("init-profile --workload w.yaml --output-dir out");
    wait_until(|| scratch.read("launches") == "a\nb\n");
    send(&stagefit, Signal::INT);
    assert_eq!(stagefit.wait().unwrap().code(), Some(130));
    let saved = scratch.read_json(results(&scratch).join("summary.json"));
    assert_eq!(column(&saved, "status"), ["ok", "interrupted"]);

    scratch.write("go", "");
    let resumed = scratch.run("init-profile --resume out --json", 0).json();
    assert_eq!(column(&resumed, "status"), ["ok", "ok", "ok"]);
    assert_eq!(resumed["rows"][0], saved["rows"][0]);
    assert_eq!(scratch.read("launches"), "a\nb\nb\nc\n");
}

#[test]
fn a_timeout_ends_one_run_only() {
    let scratch = Scratch::new();
    scratch.write("w.yaml", WORKLOAD);
    let summary = scratch.run("init-profile --workload w.yaml --timeout-s 2 --json", 1).json();
    assert_eq!(column(&summary, "status"), ["ok", "timeout", "ok"]);
    assert_eq!(column(&summary, "returncode"), [0, -1, 0]);
}

#[test]
fn the_tasks_of_a_slurm_array_share_the_runs_out() {
    let scratch = Scratch::new();
    scratch.write("w.yaml", WORKLOAD).write("go", "");
    let mut names = Vec::new();
    for task in ["0", "1"] {
        let mut command = scratch.command("init-profile --workload w.yaml --json".split(' '));
        command.envs([("SLURM_ARRAY_TASK_ID", task), ("SLURM_ARRAY_TASK_COUNT", "2")]);
        command.envs([("SLURM_ARRAY_TASK_MIN", "0"), ("SLURM_ARRAY_TASK_MAX", "1")]);
        let summary = expect_status(&mut command, 0).json();
        names.push(column(&summary, "config").into_iter().cloned().collect::<Vec<_>>());
    }
    assert_eq!(names, [vec!["a", "c"], vec!["b"]]);
}

#[test]
fn a_dry_run_starts_installs_and_writes_no_results() {
    let scratch = Scratch::new();
    let printed = scratch.run("hw-emulation --cases jetson_orin_8g --dry-run", 0).stdout;
    assert!(printed.contains("serve.py") && printed.contains("8 GiB of memory shown"), "{printed}");
    assert!(!scratch.path("stagefit-results").exists());
    assert!(!scratch.path("cache/stagefit/voice").exists());
}
