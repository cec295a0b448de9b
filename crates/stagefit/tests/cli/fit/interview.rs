//! The interactive mode, in a pseudo-terminal.

use std::fs::File;
use std::process::Command;

use super::{SPEECH, assert_shows, samples};
use crate::support::{Scratch, expect_status};

const IN_A_TERMINAL: &str =
    "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";

fn answer(scratch: &Scratch, keys: &str, status: i32) -> String {
    let size = scratch.command(format!("size {SPEECH} --gpus 24GiB,24GiB").split(' '));
    let mut python = Command::new("python3");
    python.args(["-c", IN_A_TERMINAL]).arg(size.get_program()).args(size.get_args());
    python.env("NO_COLOR", "1").env_remove("CUDA_VISIBLE_DEVICES").current_dir(scratch.path(""));
    python.stdin(File::open(scratch.write("keys", keys).path("keys")).unwrap());
    expect_status(&mut python, status).stdout
}

#[test]
fn answers_are_checked_and_written() {
    let scratch = samples();
    let (talker, decoder) = ("\n2\n0.5\nyes\n4\n", "7\n1\n\n\n");
    let shown = answer(&scratch, &format!("no\n{talker}{decoder}"), 0);
    assert_shows(&shown, &["give a number from", "of the devices 0 to 1", "Saved speech.yaml"]);

    let sized = scratch.run("deploy flatten speech.yaml --json", 0).json();
    let talker = &sized["stages"][0];
    assert_eq!(
        serde_json::json!([
            sized["async_chunk"],
            talker["gpu_memory_utilization"],
            talker["enforce_eager"],
            talker["max_num_seqs"],
            sized["stages"][1]["devices"]
        ]),
        serde_json::json!([false, 0.5, true, 4, "1"])
    );
}

#[test]
fn enter_alone_gives_the_automatic_plan() {
    let scratch = samples();
    scratch.run(&format!("size {SPEECH} --gpus 24GiB,24GiB --auto -o auto.yaml"), 0);
    answer(&scratch, &"\n".repeat(8), 0);
    assert_eq!(scratch.read("speech.yaml"), scratch.read("auto.yaml"));
}

#[test]
fn ending_the_input_writes_nothing() {
    let scratch = samples();
    let before = scratch.read("speech.yaml");
    assert_shows(&answer(&scratch, "no\n\u{4}", 2), &["nothing was written"]);
    assert_eq!(scratch.read("speech.yaml"), before);
}
