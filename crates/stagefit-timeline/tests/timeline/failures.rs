//! The root causes of failed starts.

use stagefit_timeline::{Cause, Failure, Outcome};
use stagefit_units::StageId;

use crate::{of_fixture, of_log};

/// A start whose core prints `lines`, after which the server gives up.
fn failure_after(lines: &[&str]) -> Failure {
    let mut log = vec![
        "(APIServer pid=1) INFO 06-01 10:00:00 [utils.py:1] non-default args: {}".to_owned(),
        "(EngineCore pid=2) INFO 06-01 10:00:05 [core.py:1] Initializing a V1 LLM engine (v0.19.0) with config: model='m'".to_owned(),
    ];
    log.extend(lines.iter().map(|line| format!("(EngineCore pid=2) {line}")));
    log.push(
        "(APIServer pid=1) RuntimeError: Engine core initialization failed. See root cause above."
            .to_owned(),
    );
    of_log(log.join("\n")).failure.unwrap()
}

#[test]
fn the_root_cause_is_neither_a_survived_error_nor_the_last_traceback() {
    let start = of_fixture("logs/vllm-out-of-memory.log");
    let failure = start.failure.unwrap();
    assert_eq!(
        (start.outcome, failure.cause, failure.line),
        (Outcome::Failed, Cause::OutOfMemory, Some(8))
    );
    assert_eq!(
        (failure.stage_id, failure.phase.as_deref()),
        (Some(StageId(0)), Some("load_model"))
    );
    assert!(failure.message.starts_with("torch.OutOfMemoryError: CUDA out of memory."));
}

#[test]
fn a_timeout_names_its_limit_the_stage_the_phase_and_new_values() {
    let failure = of_fixture("logs/omni-timeout.log").failure.unwrap();
    assert_eq!((failure.cause, failure.line), (Cause::Timeout, Some(26)));
    assert_eq!(
        (failure.stage_id, failure.phase.as_deref()),
        (Some(StageId(1)), Some("code2wav_cudagraph"))
    );
    assert!(
        failure.remedy.contains("--init-timeout (80 s")
            && failure.remedy.contains("--init-timeout 160")
    );
}

#[test]
fn each_kind_of_message_gets_its_cause_and_remedy() {
    for (line, cause, remedy) in [
        (
            "ValueError: Free memory on device cuda:0 (60.87/79.19 GiB) on startup is less than desired GPU memory utilization (0.95, 75.23 GiB).",
            Cause::DeviceBusy,
            "gpu_memory_utilization to 0.76",
        ),
        (
            "ValueError: The model's max seq len (29000) is larger than the maximum number of tokens that can be stored in KV cache (23648).",
            Cause::KvCacheTooSmall,
            "max_model_len to 23648",
        ),
        (
            "ValueError: To serve at least one request with the models's max seq len (32768), (4.00 GiB KV cache is needed, which is larger than the available KV cache memory (1.00 GiB).",
            Cause::KvCacheTooSmall,
            "max_model_len to 8192",
        ),
        (
            "ValueError: To serve at least one request with the model's max seq len (32768), 4.00 GiB KV cache is needed, which is larger than the available KV cache memory (1.00 GiB). Based on the available memory, the estimated maximum model length is 8176.",
            Cause::KvCacheTooSmall,
            "max_model_len to 8176",
        ),
        (
            "huggingface_hub.errors.GatedRepoError: 401 Client Error.",
            Cause::ModelAccess,
            "HF_TOKEN",
        ),
        (
            "  Value error, User-specified max_model_len (8192) is greater than the derived max_model_len (max_position_embeddings=2048.0 or",
            Cause::BadConfig,
            "max_model_len to 2048",
        ),
        (
            "ValueError: Stage 1 has logical IDs ['4'], none of which map to the visible devices ['2', '3']",
            Cause::BadConfig,
            "CUDA_VISIBLE_DEVICES",
        ),
        (
            "TimeoutError: Timed out waiting for READY from StageEngineCoreProc after 300s.",
            Cause::Timeout,
            "--stage-init-timeout 600",
        ),
        (
            "TimeoutError: Timed out waiting for engine core processes to start. Waited 600s (configured by VLLM_ENGINE_READY_TIMEOUT_S).",
            Cause::Timeout,
            "VLLM_ENGINE_READY_TIMEOUT_S=1200",
        ),
        (
            "ValueError: max_num_seqs (256) exceeds available Mamba cache blocks (200).",
            Cause::KvCacheTooSmall,
            "max_num_seqs to 200",
        ),
        (
            "ValueError: Stage 1 requires 2 device(s) based on parallel_config, but only 1 device(s) are available: ['0']",
            Cause::BadConfig,
            "CUDA_VISIBLE_DEVICES",
        ),
        (
            "serve.sh: line 4:  812 Killed                  vllm serve m",
            Cause::OutOfMemory,
            "dmesg",
        ),
        ("RuntimeError: NCCL error: unhandled system error", Cause::Other, "NCCL_DEBUG"),
        ("RuntimeError: Failed to find C compiler.", Cause::Other, "Install gcc"),
        ("KeyError: 'layers.0.weight'", Cause::Other, "first error"),
    ] {
        let failure = failure_after(&[line]);
        assert_eq!((failure.cause, failure.message.as_str()), (cause, line.trim()));
        assert!(failure.remedy.contains(remedy), "{failure:?}");
    }
}

#[test]
fn a_negative_pool_gives_the_fraction_that_would_work() {
    let failure = failure_after(&[
        "the current vLLM instance can use total_gpu_memory (8.00GiB) x gpu_memory_utilization (0.70) = 5.60GiB",
        "Available KV cache memory: -1.07 GiB",
        "ValueError: No available memory for the cache blocks. Try increasing `gpu_memory_utilization`",
    ]);
    assert_eq!(
        (failure.cause, failure.phase.as_deref()),
        (Cause::KvCacheTooSmall, Some("memory_profile"))
    );
    assert!(failure.remedy.contains("above 0.84"), "{failure:?}");
}

#[test]
fn warnings_and_quoted_source_are_not_causes() {
    let failure = failure_after(&[
        "WARNING 06-01 10:00:06 [a.py:1] ModuleNotFoundError: No module named 'extra'",
        "Free memory on device (1/8 GiB) on startup is less than desired GPU memory utilization (0.9, 7.2 GiB). Capping requested memory",
        "INFO 06-01 10:00:07 [b.py:1] No available shared memory broadcast block found in 60 seconds.",
        "    raise ValueError(\"No available memory for the cache blocks. \"",
        "TypeError: bad operand",
    ]);
    assert_eq!((failure.cause, failure.message.as_str()), (Cause::Other, "TypeError: bad operand"));
}

#[test]
fn a_crash_comes_before_the_timeout_that_it_causes() {
    let failure = failure_after(&[
        "KeyError: 'x'",
        "TimeoutError: Orchestrator did not become ready within 600s",
    ]);
    assert_eq!(failure.message, "KeyError: 'x'");
}

#[test]
fn a_child_that_dies_silently_is_still_a_failure() {
    let failure = failure_after(&[]);
    assert_eq!((failure.cause, failure.phase.as_deref()), (Cause::Other, Some("init_device")));
    assert!(failure.remedy.contains("dmesg"));
}

#[test]
fn a_failure_after_graph_capture_is_in_the_warm_up() {
    let failure = failure_after(&[
        "INFO 06-01 10:00:20 [k.py:1] GPU KV cache size: 4,096 tokens",
        "INFO 06-01 10:00:30 [r.py:1] Graph capturing finished in 8 secs, took 0.5 GiB",
        "ERROR 06-01 10:00:31 [c.py:1] torch.OutOfMemoryError: CUDA out of memory.",
    ]);
    assert_eq!(failure.phase.as_deref(), Some("kv_alloc_warmup"));
}

#[test]
fn colours_that_lost_their_escape_stay_out_of_the_message() {
    let start = of_log("[1;36m(EngineCore pid=2)[0;0m KeyError: 'x'");
    assert_eq!(start.failure.unwrap().message, "KeyError: 'x'");
}

#[test]
fn a_stage_that_starts_after_another_has_failed_does_not_hide_it() {
    let start = of_log(
        "tts  | (APIServer pid=1) INFO 03-01 10:00:00 [e.py:1] [AsyncOmniEngine] Stage 0 engine launch started\n\
         tts  | (EngineCore pid=5) INFO 03-01 10:00:07 [c.py:1] Initializing a V1 LLM engine (v0.18.0) with config: model='m'\n\
         tts  | (EngineCore pid=5) INFO 03-01 10:00:12 [r.py:1] Model loading took 7 GiB memory and 3.0 seconds\n\
         tts  | (EngineCore pid=5) ERROR 03-01 10:00:20 [c.py:2] RuntimeError: Failed to find C compiler.\n\
         tts  | (APIServer pid=1) INFO 03-01 10:00:21 [e.py:1] [AsyncOmniEngine] Stage 1 engine launch started\n\
         tts  | (EngineCore pid=8) INFO 03-01 10:00:28 [c.py:1] Initializing a V1 LLM engine (v0.18.0) with config: model='m'\n\
         tts  | (EngineCore pid=8) INFO 03-01 10:00:31 [c.py:3] init engine (profile, create kv cache, warmup model) took 0.4 seconds\n\
         tts  | (APIServer pid=1) INFO 03-01 10:00:31 [e.py:2] [AsyncOmniEngine] Stage 1 engine startup completed\n\
         tts  | (APIServer pid=1) ERROR 03-01 10:00:31 [e.py:3] RuntimeError: Engine core initialization failed.",
    );
    let failure = start.failure.unwrap();
    assert_eq!(
        (failure.line, failure.stage_id, failure.phase.as_deref()),
        (Some(4), Some(StageId(0)), Some("memory_profile"))
    );
}
