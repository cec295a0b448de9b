//! The summaries of `hw_emulation.py` and `init_profile.py`.

use std::fs;

use super::{assert_in_order, stored, text_of};
use crate::support::{Scratch, fixture};

#[test]
fn cases_show_what_was_measured_and_claim_no_verdict() {
    let scratch = Scratch::new();
    let printed = scratch.run(&format!("report {} -o r.html", stored("scripts/hw-emulation")), 0);
    assert_in_order(
        &printed.stdout,
        &[
            "summed RSS GPU peak",
            "jetson_orin_8g unknown 8.25 GiB 6 GiB 120 s 175 ms 0.550 yes",
            "6.500 no",
            "arm64_cpu_logic unknown (timed out) ? ?",
        ],
    );
    let html = scratch.read("r.html");
    assert_in_order(
        &text_of(&html),
        &["It ran in 2 of 3 cases", "--cases jetson_orin_8g,x86_cpu_avx2,arm64_cpu_logic"],
    );
    assert!(html.contains("--hf-token") && !html.contains("hf_madeUp"));
}

#[test]
fn repeats_are_grouped_and_a_runs_timeline_is_drawn() {
    let scratch = Scratch::new();
    let copy = |from, to| scratch.write(to, fs::read(fixture(from)).unwrap());
    copy("results/scripts/init-profile/summary.json", "r/summary.json");
    copy("timelines/serial.json", "r/default_r0/timeline.json");
    scratch.run("report r", 0);
    assert_in_order(
        &text_of(&scratch.read("r/report.html")),
        &[
            "default is ready in 151 s. eager_both saves 40.5 s. 2 runs failed.",
            "cold_cache_r0 and 1 more",
            "timeout after 1500s",
            "critical path",
            "Summed over stages.",
            "--configs default,eager_both,cold_cache --model example/speech-0.6b --repeat 2",
        ],
    );
    assert_eq!(
        scratch.run("report r/default_r0 --json", 0).json()["results"][0]["type"],
        "timeline"
    );
}

#[test]
fn against_a_script_both_sides_give_summed_resident_sizes() {
    let line = format!("compare {} {}", stored("scripts/hw-emulation"), stored("version-1"));
    assert_in_order(
        &Scratch::new().run(&line, 0).stdout,
        &[
            "records neither its host nor its levers",
            "memory 8.25 GiB 284 MiB",
            "Only in the base: x86_cpu_avx2, arm64_cpu_logic.",
            "Only in the new results: small_board.",
        ],
    );
}
