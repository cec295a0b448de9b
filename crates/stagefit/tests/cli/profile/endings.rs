//! A summary is written however the program ends.

use super::{calls, figure, profile, warning};
use crate::support::Scratch;

const HOOKS: &str = "--hook main:outer=outer --hook main:step=step";

fn ending_with(statement: &str) -> String {
    format!(
        "import os, time\ndef step(): pass\ndef outer():\n    step(), step()\n    {statement}\nouter()"
    )
}

#[test]
fn a_crash_keeps_its_calls_and_names_its_exception() {
    let summary = profile(&ending_with("raise KeyError('late')"), HOOKS, 1);
    assert_eq!(calls(&summary), [("outer", 1), ("step", 2)].into());
    assert_eq!(summary["metadata"]["status"], "error");
    assert_eq!(summary["metadata"]["error"], "KeyError: 'late'");
}

#[test]
fn a_kill_loses_nothing_and_counts_the_open_call() {
    let summary =
        profile(&ending_with("time.sleep(0.1), step(), os.kill(os.getpid(), 9)"), HOOKS, 1);
    assert_eq!(calls(&summary), [("outer", 1), ("step", 3)].into());
    assert_eq!(summary["metadata"]["error"], "killed by signal 9");
    assert!(figure(&summary, "outer", "unfinished_calls") > 0.0);
    assert!(figure(&summary, "outer", "total_seconds") >= 0.1);
}

#[test]
fn a_timeout_is_an_error_with_a_summary() {
    let summary = profile(&ending_with("time.sleep(600)"), "--timeout-s 0.3", 1);
    assert_eq!(summary["metadata"]["run_status"], "timeout");
}

#[test]
fn an_interrupt_names_the_stage_that_hung() {
    // The program's parent is the supervisor, and its parent is stagefit.
    let stagefit = "int(open(f'/proc/{os.getppid()}/stat').read().rsplit(')')[1].split()[1])";
    let hang = format!("time.sleep(0.3), step(), os.kill({stagefit}, 15), time.sleep(600)");
    let summary = profile(&ending_with(&hang), HOOKS, 143);
    assert_eq!(summary["metadata"]["run_status"], "interrupted");
    assert_eq!(summary["bottleneck"], "outer");
}

#[test]
fn a_command_without_python_gets_resources_and_a_note() {
    let scratch = Scratch::new();
    let printed = scratch.run("profile --json --hook a:b=c -- sh -c 'echo said'", 0);
    let summary = printed.json();
    assert!(warning(&summary, "no_python").is_some() && summary["bottleneck"].is_null());
    assert!(summary["metadata"]["max_rss_kib"].as_u64().unwrap() > 0);
    printed.complains_of(&["said"]);
    assert_eq!(scratch.read(summary["metadata"]["console_log"].as_str().unwrap()), "said\n");
}

#[test]
fn runs_in_one_second_keep_their_own_files() {
    let scratch = Scratch::new();
    for _ in 0..3 {
        scratch.run("profile --profile-log-dir out -- true", 0);
    }
    assert_eq!(scratch.path("out").read_dir().unwrap().count(), 6);
}
