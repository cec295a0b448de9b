use std::fs;

use insta::assert_snapshot;
use serde_json::json;

use crate::support::{Scratch, expect_status, fixture};

fn scratch() -> Scratch {
    let scratch = Scratch::new();
    for name in ["speech.yaml", "edge.yaml", "replicas.yaml", "legacy.yaml"] {
        scratch.write(name, fs::read(fixture(&format!("deploy/{name}"))).unwrap());
    }
    scratch
}

#[test]
fn flatten_prints_a_file_that_reads_the_same() {
    let scratch = scratch();
    let flat = scratch.run("deploy flatten edge.yaml --json", 0).json();
    assert_eq!(
        flat["stages"][0]["default_sampling_params"],
        json!({"temperature": 0.6, "top_k": 40})
    );

    scratch.run("deploy flatten edge.yaml -o out/flat.yaml", 0);
    assert_eq!(scratch.run("deploy flatten edge.yaml", 0).stdout, scratch.read("out/flat.yaml"));
    assert_eq!(scratch.run("deploy flatten out/flat.yaml --json", 0).json(), flat);
}

#[test]
fn flatten_follows_the_platform_and_the_engine_version() {
    let line = "deploy flatten edge.yaml --platform rocm --engine-version 0.28 --json";
    let flat = scratch().run(line, 0).json();
    assert_eq!(flat["stages"][1]["enforce_eager"], true);
    assert_eq!(flat["connectors"], json!({"shared": {"extra": {"codec_chunk_frames": 10}}}));
}

#[test]
fn origins_name_the_line_and_what_it_overrode() {
    let scratch = scratch();
    let origins = scratch.run("deploy flatten edge.yaml --origins --json", 0).json();
    assert!(origins.as_array().unwrap().contains(&json!({
        "key": "stages.0.max_num_seqs", "value": 2, "file": "edge.yaml", "line": 11,
        "overrode": [{"value": 16, "file": "speech.yaml", "line": 19}],
    })));

    scratch.write("base.yaml", "n: 4\nstages:\n- stage_id: 1\n  max_num_seqs: 8\n  seed: ${n}\n");
    scratch.write("a.yaml", "base_config: base.yaml\nstages: [{stage_id: 1, max_num_seqs: 2}]\n");
    assert_snapshot!(scratch.run("deploy flatten a.yaml --origins", 0).stdout, @r"
    a.yaml has 4 values from 2 files, with 1 override.

    - base: base.yaml

    key                 value  from
    n                   4      base.yaml:1
    stages:
      1:
        stage_id        1      base.yaml:3
        max_num_seqs    2      a.yaml:2
          (overrode)    8      base.yaml:4
        seed            4      base.yaml:5
          (written as)  ${n}
    ");
}

#[test]
fn stages_shows_settings_placement_and_warnings() {
    let scratch = scratch();
    let mut command = scratch.command(["deploy", "stages", "replicas.yaml"]);
    command.env("CUDA_VISIBLE_DEVICES", "4,5,6,7");
    assert_snapshot!(expect_status(&mut command, 0).stdout, @r"
    replicas.yaml runs 3 stages as 5 ranks on 4 devices, with async_chunk on.

    setting                 stage 0  stage 1  stage 2
    devices                 0,1      2,3      3
    num_replicas            (1)      2        (1)
    tensor_parallel_size    2        (1)      (1)
    gpu_memory_utilization  0.85     0.5      (0.92)
    max_model_len           8,192    8,192    8,192
    max_num_seqs            8        8        8
    max_num_batched_tokens  -        -        -
    enforce_eager           (false)  (false)  true
    dtype                   (auto)   (auto)   (auto)
    kv_cache_memory_bytes   -        2 GiB    -

    A value in brackets is the engine's default. A dash is left to the model, the pipeline or the
    hardware.

    Placement
    logical  physical  holds
    0        4         stage 0 rank 0
    1        5         stage 0 rank 1
    2        6         stage 1 replica 0
    3        7         stage 1 replica 1, stage 2

    Warnings
    - replicas.yaml:23: the engine has no key `gpu_memory_utilisation`; did you mean
      `gpu_memory_utilization`?
    ");
}

#[test]
fn stages_reads_the_legacy_schema() {
    let line = "deploy stages legacy.yaml --engine-version 0.18 --visible-devices GPU-a --json";
    let overview = scratch().run(line, 0).json();
    let talker = &overview["stages"][0];
    assert_eq!(
        talker["max_num_seqs"],
        json!({"value": 4, "origin": {"file": "legacy.yaml", "line": 7}})
    );
    assert_eq!(talker["ranks"][0]["physical"], "GPU-a");
    assert_eq!(overview["warnings"], json!([]));
}

#[test]
fn set_edits_in_place_and_leaves_a_backup() {
    let scratch = scratch();
    let before = scratch.read("speech.yaml");
    let printed = scratch.run("deploy set speech.yaml stages.1.enforce_eager=true", 0);
    assert_eq!(scratch.read("speech.yaml"), before.replace("off  #", "true  #"));
    assert_eq!(scratch.read("speech.yaml.bak"), before);
    assert_snapshot!(printed.stdout, @r"
    Changed 1 value in speech.yaml. The old file is speech.yaml.bak.

    key                     before  after
    stages.1.enforce_eager  false   true
    ");
}

#[test]
fn a_dry_run_shows_the_diff_and_the_doubts() {
    let scratch = scratch();
    let before = scratch.read("edge.yaml");
    let printed = scratch.run("deploy set edge.yaml stages.0.max_num_seq=1 --dry-run", 0);
    assert!(printed.stdout.contains("+    max_num_seq: 1"));
    printed.complains_of(&["did you mean `max_num_seqs`"]);
    assert_eq!(scratch.read("edge.yaml"), before);
}

#[test]
fn set_writes_an_overlay() {
    let scratch = scratch();
    let outcome = scratch.run("deploy set edge.yaml dtype=half --overlay -o mine/a.yaml --json", 0);
    assert_eq!(
        outcome.json()["changes"],
        json!([{"key": "dtype", "before": "bfloat16", "after": "half"}])
    );
    assert_eq!(scratch.read("mine/a.yaml"), "base_config: ../edge.yaml\ndtype: half\n");
}

#[test]
fn nothing_is_written_after_bad_input() {
    let scratch = scratch();
    let before = scratch.read("speech.yaml");
    scratch
        .run("deploy set speech.yaml dtype=half stages.5.seed=1", 2)
        .complains_of(&["no stage 5"]);
    scratch.run("deploy set edge.yaml dtype=half -o speech.yaml", 2).complains_of(&["is a base"]);
    assert_eq!(scratch.read("speech.yaml"), before);
    assert!(!scratch.path("speech.yaml.bak").exists());

    scratch.write("a.yaml", "stages:\n- stage_id: 0\n  max_num_seqs: many\n");
    scratch.run("deploy stages a.yaml", 2).complains_of(&["a.yaml:3", "whole number"]);
    scratch.run("deploy flatten a.yaml", 0).complains_of(&["warning: a.yaml:3"]);
}
