//! The script's command line, on a machine that a hardware profile stands in for.
#![cfg(test)]

use std::fs;
use std::process::Command;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures");

#[test]
fn every_flag_of_the_script_is_taken() {
    let folder = tempfile::tempdir().unwrap();
    let profile = r#"{"accelerator": "cuda_discrete", "gpu_mem_bytes": 25769803776}"#;
    fs::write(folder.path().join("machine.json"), profile).unwrap();
    for (streaming, written) in [("--streaming", "true"), ("--no-streaming", "false")] {
        let output = Command::new(env!("CARGO_BIN_EXE_configure-stage-memory"))
            .args(["--config", &format!("{FIXTURES}/deploy/legacy.yaml")])
            .args(["--model", &format!("{FIXTURES}/models/speech")])
            .args(["--auto", streaming, "--low-latency", "--headroom", "2.5", "-o", "out.yaml"])
            .env("VLLM_OMNI_HW_PROFILE", "machine.json")
            .env_remove("CUDA_VISIBLE_DEVICES")
            .current_dir(folder.path())
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let sized = fs::read_to_string(folder.path().join("out.yaml")).unwrap();
        assert!(sized.contains(&format!("async_chunk: {written}")), "{sized}");
        assert!(sized.contains("async_scheduling: true"), "{sized}");
    }
}
