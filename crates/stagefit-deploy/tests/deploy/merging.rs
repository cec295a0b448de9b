use serde_json::json;
use stagefit_deploy::{Deploy, EngineVersion, Options};

use crate::support::{Folder, json, parse_on};

const BASE: &str = "\
extra: {a: 1, b: 1}
connectors: {shm: {name: S, extra: {frames: 25, sleep: 1}}}
stages:
  - {stage_id: 1, env: {A: x}, engine_args: {hf_overrides: {a: 1}}}
  - {stage_id: 0, max_num_seqs: 8}
platforms: {npu: {stages: [{stage_id: 0, devices: '1'}]}, xpu: {model_runner: v1}}
";

const OVERLAY: &str = "\
base_config: ../base.yaml
extra: {b: 2}
connectors: {shm: {extra: {frames: 5}}}
stages:
  - {stage_id: 2}
  - {stage_id: 1, env: {B: y}, engine_args: {hf_overrides: {b: 2}}}
  - {stage_id: 0, max_num_seqs: 4}
platforms: {npu: {stages: [{stage_id: 0, enforce_eager: true}]}}
";

fn chain() -> Folder {
    let top = "base_config: sub/overlay.yaml\nstages: [{stage_id: 0, max_num_seqs: 2}]\n";
    Folder::with(&[("base.yaml", BASE), ("sub/overlay.yaml", OVERLAY), ("top.yaml", top)])
}

#[test]
fn each_section_merges_by_its_own_rule() {
    let expected = json!({
        "extra": {"b": 2},
        "connectors": {"shm": {"name": "S", "extra": {"frames": 5, "sleep": 1}}},
        "stages": [
            {"stage_id": 1, "env": {"B": "y"}, "engine_args": {"hf_overrides": {"a": 1, "b": 2}}},
            {"stage_id": 0, "max_num_seqs": 2},
            {"stage_id": 2},
        ],
        "platforms": {
            "npu": {"stages": [{"stage_id": 0, "devices": "1", "enforce_eager": true}]},
            "xpu": {"model_runner": "v1", "stages": []},
        },
    });
    // As text, so that the order of keys counts.
    assert_eq!(json(&chain().load("top.yaml")).to_string(), expected.to_string());
}

#[test]
fn older_engines_replace_connectors() {
    let options = Options::default().engine_version("v0.28.0rc1".parse().unwrap());
    let deploy = Deploy::load(chain().path("top.yaml"), &options).unwrap();
    assert_eq!(deploy.engine_version(), EngineVersion::new(0, 28, 0));
    assert_eq!(json(&deploy)["connectors"], json!({"shm": {"extra": {"frames": 5}}}));
}

#[test]
fn origins_list_what_was_overridden_latest_first() {
    let origins = chain().load("top.yaml").origins();
    let batch = origins.iter().find(|value| value.key == "stages.0.max_num_seqs").unwrap();
    let earlier = batch.overrode.iter().map(|old| (&old.value, &old.origin));
    let history = [(&batch.value, &batch.origin)].into_iter().chain(earlier).map(|(value, at)| {
        let at = at.as_ref().unwrap();
        format!("{value} {}:{}", at.file.file_name().unwrap().display(), at.line)
    });
    assert_eq!(history.collect::<Vec<_>>(), ["2 top.yaml:2", "4 overlay.yaml:7", "8 base.yaml:5"]);
}

#[test]
fn a_platform_lands_on_the_spelling_that_is_read() {
    let text = "
model_runner: v2
stages:
  - stage_id: 0
    runtime: {devices: '0', env: {A: a, B: b}}
    engine_args: {max_num_seqs: 8}
    default_sampling_params: {top_k: 5, nested: {a: 1}}
  - {stage_id: 1, devices: '0', max_num_seqs: 8}
platforms:
  npu:
    model_runner: v1
    stages:
      - {stage_id: 0, devices: '1', env: {B: c}, max_num_seqs: 2, default_sampling_params: {nested: {b: 2}}}
      - {stage_id: 1, devices: ignored, engine_args: {max_num_seqs: 3}, runtime: {num_replicas: 2}}
      - {stage_id: 7, devices: '3'}
";
    let expected = json!({"model_runner": "v1", "stages": [
        {
            "stage_id": 0,
            "runtime": {"devices": "1", "env": {"A": "a", "B": "c"}},
            "engine_args": {"max_num_seqs": 2},
            "default_sampling_params": {"top_k": 5, "nested": {"b": 2}},
        },
        {"stage_id": 1, "devices": "0", "max_num_seqs": 3, "num_replicas": 2},
    ]});
    assert_eq!(json(&parse_on("NPU", text)), expected);
    assert_eq!(json(&parse_on("cuda", text))["model_runner"], "v2");
}
