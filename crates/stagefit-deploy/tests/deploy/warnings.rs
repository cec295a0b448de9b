use crate::support::{Folder, assert_says, parse, parse_on};

#[test]
fn each_slip_is_found_on_its_line() {
    let stage = |key: &str| format!("stages:\n- stage_id: 0\n  {key}\n");
    let on_npu = |entry: &str| {
        format!("stages: [{{stage_id: 0}}]\nplatforms:\n  npu: {{stages: [{entry}]}}")
    };
    for (text, words) in [
        (stage("gpu_memory_utilisation: 0.5"), ["a.yaml:3", "`gpu_memory_utilization`"]),
        (stage("engine_args: {max-num-seqs: 5}"), ["a.yaml:3", "`max_num_seqs`"]),
        (stage("device: '0'"), ["a.yaml:3", "`devices`"]),
        (stage("tensor_parallel: 2"), ["a.yaml:3", "`tensor_parallel_size`"]),
        (stage("dtype: half\n  engine_args: {dtype: auto}"), ["a.yaml:3", "(a.yaml:4) outranks"]),
        (stage("runtime: {max_num_seqs: 2}"), ["a.yaml:3", "as `max_num_seqs`"]),
        (stage("enforce_eager: 'false'"), ["a.yaml:3", "is text"]),
        (stage("devices: '0,1'"), ["a.yaml:3", "lists 2 devices"]),
        (stage("devices: '1'\n  num_replicas: 2"), ["a.yaml:3", "cannot be placed"]),
        (stage("\u{a0}seed: 1"), ["a.yaml:3", "no-break space"]),
        ("base_confg: b.yaml".to_owned(), ["a.yaml:1", "`base_config`"]),
        ("max_num_seqs: 4".to_owned(), ["a.yaml:1", "stages.ID.max_num_seqs"]),
        ("stage_args: []".to_owned(), ["a.yaml:1", "rejects `stage_args`"]),
        (on_npu("{stage_id: 4}"), ["a.yaml:3", "stage 4, which does not exist"]),
        (on_npu("{stage_id: 0, engine_args: {}, devices: 1}"), ["a.yaml:3", "`runtime.devices`"]),
    ] {
        let warnings = parse(&text).warnings();
        assert_eq!(warnings.len(), 1, "{text}: {warnings:?}");
        assert_says(&warnings[0], &words);
    }
}

#[test]
fn shared_values_and_unknown_keys_raise_nothing() {
    let text = "max_model_len: 5\nmine: 1\nstages:\n- {stage_id: 0, max_model_len: '${max_model_len}', max_audio_frames: 2}";
    assert_eq!(parse(text).warnings(), []);
}

#[test]
fn the_chosen_platform_is_checked() {
    let text = "model_runner: v2\nplatforms: {rocm: {}}";
    assert_says(&parse_on("npu", text).warnings()[0], &["v2 on npu"]);
    assert_says(&parse_on("rocn", text).warnings()[0], &["did you mean rocm"]);
    assert_eq!(parse_on("cuda", text).warnings(), []);
}

#[test]
fn an_overlay_for_a_missing_stage_is_found() {
    let overlay = "base_config: base.yaml\nstages:\n- stage_id: 0\n- stage_id: 2\n";
    let folder = Folder::with(&[("base.yaml", "stages: [{stage_id: 0}]"), ("a.yaml", overlay)]);
    let warnings = folder.load("a.yaml").warnings();
    assert_eq!(warnings.len(), 1);
    assert_says(&warnings[0], &["a.yaml:4", "no stage 2"]);
}
