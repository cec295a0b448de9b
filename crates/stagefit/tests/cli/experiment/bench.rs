//! The edge fork's bench as the workload.

use super::{column, results};
use crate::support::Scratch;

/// Writes the result that the test left under its tag's name.
const BENCH: &str = "import os, shutil, sys
value = lambda flag: sys.argv[sys.argv.index(flag) + 1]
print('[auto_profile] x86_cpu -> cpu.yaml', os.environ.get('ONEDNN_MAX_CPU_ISA'))
os.makedirs(value('--output-dir'))
shutil.copy(value('--tag') + '.json', value('--output-dir'))
";
const RESULT: &str = r#"{"init": {"init_s": 91.5}, "requests": [{"ttfa_ms": 640.0}],
"summary": {"ttfa_ms": {"n": 3, "p50": 120.0}, "rtf_total": {"n": 3, "p50": 0.5}}}"#;

fn checkout() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("benchmarks/tts/stream_latency_bench.py", BENCH);
    scratch.write("benchmarks/tts/prompts_12.txt", "Hello.");
    scratch.write("vllm_omni/deploy/qwen3_tts.yaml", "stages: [{stage_id: 0}, {stage_id: 1}]");
    scratch
}

#[test]
fn a_cut_off_or_nan_result_marks_its_row_and_the_rest_go_on() {
    let scratch = checkout();
    scratch.write("x86_cpu_amx.json", &RESULT[..40]);
    scratch.write("x86_cpu_avx512.json", RESULT.replace("0.5", "NaN"));
    scratch.write("x86_cpu_avx2.json", RESULT);
    let cases = "x86_cpu_amx,x86_cpu_avx512,x86_cpu_avx2";
    let line = format!("hw-emulation --cases {cases} --output-dir out --json -- --save-wav");
    let summary = scratch.run(&line, 1).json();

    let errors = column(&summary, "error");
    assert!(errors[0].as_str().unwrap().contains("cut off"));
    assert!(errors[1].as_str().unwrap().contains("NaN"));
    assert_eq!(summary["rows"][1]["ttfa_p50"], 120.0);
    let sound = &summary["rows"][2];
    assert!(errors[2].is_null() && sound["cmd"].as_array().unwrap().contains(&"--save-wav".into()));
    assert_eq!((sound["init_s"].as_f64(), sound["keeps_up"].as_bool()), (Some(91.5), Some(true)));
    assert_eq!(sound["hardware_class"], "x86_cpu");
    assert!(scratch.read(results(&scratch).join("x86_cpu_avx2/stdout.log")).contains("AVX2"));
}

#[test]
fn a_config_gets_its_own_deploy_file_in_the_scripts_folder() {
    let scratch = checkout();
    scratch.write("eager_stage1.json", RESULT);
    let row = scratch.run("init-profile --configs eager_stage1 --json", 0).json()["rows"][0].take();
    let deploy = row["deploy_config"].as_str().unwrap();
    assert!(deploy.contains("benchmarks/tts/edge_results/init_profile/"), "{deploy}");
    assert_eq!(scratch.read(deploy).matches("enforce_eager: true").count(), 1);
    assert_eq!(row["ttfa_ms"], 640.0);
}
