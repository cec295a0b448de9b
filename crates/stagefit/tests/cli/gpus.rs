//! The NVML paths, through a stand-in library.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Printed, Scratch, expect_status, fixture};

const MIB: u64 = 1 << 20;
/// Maps the library as CUDA's, and holds `argv[2]` MiB under the id `argv[1]` (0 for its own).
const HOLDER: &str = "
import ctypes, os, sys, time
ctypes.CDLL('./libcuda.so.1')
before = open('processes').read()
def publish(text):
    open('next', 'w').write(text)
    os.rename('next', 'processes')
publish(before + f'0 {int(sys.argv[1]) or os.getpid()} {sys.argv[2]}\\n')
time.sleep(2)
publish(before)
";

struct Cards {
    scratch: Scratch,
    kinds: &'static str,
}

impl Cards {
    fn new(kinds: &'static str, processes: &str) -> Self {
        let scratch = Scratch::new();
        let library = scratch.path("libcuda.so.1");
        duct::cmd!("cc", "-shared", "-fPIC", "-o", library, fixture("nvml/stand_in.c"))
            .run()
            .unwrap();
        scratch.write("processes", processes).write("holder.py", HOLDER);
        Self { scratch, kinds }
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.scratch.command(shlex::split(line).unwrap());
        command.env("STAGEFIT_NVML", self.scratch.path("libcuda.so.1"));
        command.env("STAND_IN_CARDS", self.kinds);
        command.env("STAND_IN_PROCESSES", self.scratch.path("processes"));
        command
    }

    #[track_caller]
    fn run(&self, line: &str, status: i32) -> Printed {
        expect_status(&mut self.command(line), status)
    }

    fn held(&self, arguments: &str) -> Value {
        let line = format!("run --output-dir out --json -- python3 holder.py {arguments}");
        self.run(&line, 0).json()["gpu"].take()
    }

    #[track_caller]
    fn emulate(&self, flags: &str, mib: u64, status: i32) -> Value {
        self.scratch.write("w.yaml", format!("command: python3 holder.py 0 {mib}"));
        let line = format!("hw-emulation --workload w.yaml --json {flags}");
        self.run(&line, status).json()["rows"][0].take()
    }
}

#[test]
fn the_probe_gives_the_memory_that_cuda_sees() {
    let profile = Cards::new("d", "0 77 1000").run("probe --json", 0).json();
    assert_eq!(profile["accelerator"], "cuda_discrete");
    let gpu = &profile["gpus"][0];
    assert_eq!(gpu["total_bytes"], (24576 - 512) * MIB);
    assert_eq!(gpu["free_bytes"], (24576 - 512 - 1000) * MIB);
    assert_eq!((&gpu["capability"], &gpu["sm_count"]), (&json!([8, 9]), &json!(58)));
}

#[test]
fn visible_devices_order_cards_and_slices() {
    let probe = Cards::new("dmd", "");
    let mut command = probe.command("probe --json");
    let profile = expect_status(command.env("CUDA_VISIBLE_DEVICES", "GPU-c2,MIG-c1s2,0"), 0).json();
    let gpus = profile["gpus"].as_array().unwrap();
    let uuids: Vec<_> = gpus.iter().map(|gpu| gpu["uuid"].as_str().unwrap()).collect();
    assert_eq!(uuids, ["GPU-c2s0-0000", "MIG-c1s2-0000", "GPU-c0s0-0000"]);
    assert_eq!((&gpus[1]["mig"], &gpus[1]["total_bytes"]), (&json!(true), &json!(10240 * MIB)));
    assert_eq!(gpus[1]["capability"], json!([8, 9]));
}

#[test]
fn a_gpu_without_memory_of_its_own_has_the_hosts() {
    let profile = Cards::new("u", "").run("probe --json", 0).json();
    assert_eq!(profile["accelerator"], "cuda_unified");
    assert_eq!(profile["gpu_mem_bytes"], profile["ram_total_bytes"]);
}

#[test]
fn a_tree_is_not_charged_for_its_neighbours() {
    let cards = Cards::new("d", "0 99999998 9000\n");
    for (arguments, method) in [("0 700", "per_process"), ("99999999 700", "new_processes")] {
        let gpu = cards.held(arguments);
        assert_eq!((&gpu["method"], &gpu["peak_bytes"]), (&json!(method), &json!(700 * MIB)));
    }
}

#[test]
fn without_figures_by_process_the_cards_growth_counts() {
    let gpu = Cards::new("d", "0 99999998 -9000\n").held("0 -700");
    assert_eq!((&gpu["method"], &gpu["peak_bytes"]), (&json!("device_growth"), &json!(700 * MIB)));
}

#[test]
fn gpu_memory_counts_against_unified_memory() {
    let cards = Cards::new("d", "");
    let row = cards.emulate("--cases jetson_orin_8g", 7168, 1);
    assert_eq!((&row["status"], &row["verdict"]), (&json!("ok"), &json!("does_not_fit")));
    assert_eq!(row["memory"]["pools"].as_array().unwrap().len(), 1);
    assert_eq!(
        cards.emulate("--cases jetson_orin_8g --strict", 7168, 3)["status"],
        "out_of_memory"
    );
}

#[test]
fn a_discrete_card_is_a_pool_of_its_own_and_its_other_holders_are_named() {
    let row = Cards::new("d", "0 99999998 2048\n").emulate("--cases rtx_4090", 7168, 0);
    assert_eq!(row["memory"]["pools"][1]["peak_bytes"], 7168 * MIB);
    assert_eq!(row["memory"]["host_memory_only"], false);
    assert!(row["notes"].to_string().contains("held by pid 99999998"), "{}", row["notes"]);
}

#[test]
fn a_cpu_case_hides_the_hosts_cards() {
    let cards = Cards::new("dd", "");
    cards.scratch.write("w.yaml", "command: 'true'");
    let line = "hw-emulation --workload w.yaml --cases x86_cpu_avx2,t4 --dry-run --json";
    let launches = cards.run(line, 0).json();
    assert_eq!(launches[0]["env"]["CUDA_VISIBLE_DEVICES"], "");
    assert_eq!(launches[1]["env"]["CUDA_VISIBLE_DEVICES"], "0");
}

#[test]
fn a_profile_has_the_cards_load_power_and_temperature() {
    let line = "profile --gpu-id 0 --gpu-sample-seconds 0.1 --json -- python3 holder.py 0 700";
    let telemetry = Cards::new("d", "").run(line, 0).json()["gpu_telemetry"].to_string();
    for figure in ["80.0", "61.5", "55.0", "700.0"] {
        assert!(telemetry.contains(figure), "{figure} in {telemetry}");
    }
}

#[test]
fn a_required_gpu_is_checked_before_anything_starts() {
    let scratch = Scratch::new();
    scratch.run("hw-emulation --cases t4 --require-gpu", 2).complains_of(&["no GPU is visible"]);
    assert!(!scratch.path("stagefit-results").exists());
}
