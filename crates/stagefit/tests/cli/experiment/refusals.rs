//! What is refused before anything starts.

use crate::support::Scratch;

#[test]
fn bad_input_names_its_cause_and_leaves_nothing() {
    let scratch = Scratch::new();
    scratch.write("w.yaml", "command: '{python} -c pass {port}'\nrequests: {kind: chat}");
    scratch.write("typo.yaml", "command: x\nreqests: {}").write("empty.txt", "\n\n");
    scratch.write("cut.json", r#"{"n_logical": 4,"#).write("checkout/README", "");
    for (line, causes) in [
        ("hw-emulation --cases jetson_orin_8", &["jetson_orin_8g"][..]),
        ("hw-emulation --cases cut.json", &["cut.json", "line 1"]),
        ("hw-emulation --cases t4,t4", &["twice"]),
        ("hw-emulation --timeout-s -5", &["--timeout-s"]),
        ("hw-emulation --python no-python", &["no-python"]),
        ("hw-emulation --repo checkout", &["stream_latency_bench.py"]),
        ("hw-emulation --workload typo.yaml", &["typo.yaml", "line 2", "reqests"]),
        ("hw-emulation --workload vlm", &["vllm-omni"]),
        ("hw-emulation --workload vllm", &["--model"]),
        ("hw-emulation --workload w.yaml --python no-python", &["no-python"]),
        ("hw-emulation --workload w.yaml --prompts gone.txt", &["gone.txt"]),
        ("hw-emulation --workload w.yaml --prompts empty.txt", &["no prompts"]),
        ("init-profile --configs eager_boht", &["eager_both"]),
        ("init-profile --shard 4/3", &["4/3"]),
        ("init-profile --resume checkout", &["summary.json"]),
    ] {
        scratch.run(line, 2).complains_of(causes);
        assert!(!scratch.path("stagefit-results").exists(), "{line}");
    }
}
