//! The GPU paths, on a real card. The tests reach them through a stand-in library only.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use serde_json::Value;

use crate::checks::{Product, expect, mib, number, run_all};
use crate::launcher::Launcher;
use crate::workspace;

/// Two readings of a CUDA context's size differ by less than this.
const SLACK_MIB: f64 = 128.0;
/// New ids for processes, as in a container. The driver goes on using the host's.
const CONTAINER: &str = "unshare --user --map-current-user --pid --fork --mount-proc";
const GREEDY_DEPLOY: &str = "stages:
  - {stage_id: 0, devices: '0', gpu_memory_utilization: 0.6}
  - {stage_id: 1, devices: '0', gpu_memory_utilization: 0.35}
";
const SYNCED_HOOK: &str = "schema: 1
hooks:
  - {target: '__main__:multiply', stage: multiply, cuda_sync: true}
";

/// Test the GPU paths on a real card with at least 12 GiB free
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The command that gets a machine, which must see this folder
    #[arg(long, value_name = "COMMAND")]
    launcher: Option<Launcher>,

    /// A Python whose torch sees the card
    #[arg(long, value_name = "PROGRAM", default_value = "python3")]
    python: String,

    /// Check this binary, and build nothing
    #[arg(long, value_name = "FILE")]
    stagefit: Option<PathBuf>,
}

struct Card {
    product: Product,
    /// The interpreter, quoted.
    python: String,
    gpus: Vec<Value>,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let stagefit = self.stagefit.map_or_else(|| workspace::release_binary("stagefit"), Ok)?;
        if let Some(launcher) = self.launcher {
            let binary = stagefit.display().to_string();
            let words = ["gpu-check", "--python", &self.python, "--stagefit", &binary];
            return launcher.exec(&std::env::current_exe()?, &words.map(str::to_owned));
        }
        let product = Product::in_new_folder(&stagefit, "gpu-check")?;
        let probe = product.json("$STAGEFIT probe --json", 0)?;
        let gpus = probe["gpus"].as_array().cloned().unwrap_or_default();
        ensure!(!gpus.is_empty(), "there is no GPU here, so nothing was checked; give --launcher");
        product.write("card.py", include_str!("card.py"))?;
        // The checks run in another folder.
        let python = if self.python.contains('/') {
            std::path::absolute(&self.python)?.display().to_string()
        } else {
            self.python
        };
        let card = Card { product, python: shlex::try_quote(&python)?.into_owned(), gpus };
        Ok(run_all(
            &card,
            &[
                ("the probe agrees with nvidia-smi", Card::probe),
                ("a tree is charged its own memory", |card| card.own_memory("")),
                ("also in a container", |card| card.own_memory(CONTAINER)),
                ("a GPU case uses the GPU", Card::within_budget),
                ("over budget is a no", Card::over_budget),
                ("CUDA works inside the machine view", Card::machine_view),
                ("synced timing agrees with CUDA events", Card::synced_timing),
            ],
        ))
    }
}

impl Card {
    fn probe(&self) -> anyhow::Result<String> {
        let gpu = &self.gpus[0];
        let query = "--query-gpu=uuid,name,compute_cap,memory.total,memory.free";
        let line = format!("nvidia-smi -i {} {query} --format=csv,noheader,nounits", gpu["index"]);
        let answer = self.product.command(&line)?.read()?;
        let [uuid, name, capability, total, free] = answer.split(", ").collect::<Vec<_>>()[..]
        else {
            anyhow::bail!("nvidia-smi printed `{answer}`");
        };
        expect(gpu, "/uuid", uuid)?;
        expect(gpu, "/name", name)?;
        let ours = format!("{}.{}", gpu["capability"][0], gpu["capability"][1]);
        ensure!(ours == capability, "the capability is {capability}, not {ours}");
        let with_reserved = mib(gpu, "/total_bytes")? + mib(gpu, "/reserved_bytes")?;
        near("the total", with_reserved, total.parse()?, 1.0)?;
        near("free memory", mib(gpu, "/free_bytes")?, free.parse()?, SLACK_MIB)?;
        Ok(format!("{name}, capability {capability}, {free} of {total} MiB free"))
    }

    /// One more GiB in the tree must show as that, whatever a neighbour holds.
    fn own_memory(&self, wrapper: &str) -> anyhow::Result<String> {
        let python = &self.python;
        let held = |gib: u32| {
            let run = "$STAGEFIT run --output-dir hold --json";
            self.product.json(&format!("{wrapper} {run} -- {python} card.py hold {gib} 2"), 0)
        };
        let alone = held(1)?;
        let neighbour = self.product.command(&format!("{python} card.py hold 3 600"))?.reader()?;
        BufReader::new(&neighbour).lines().next().context("the neighbour did not start")??;
        let beside = held(2);
        neighbour.kill()?;

        let (one, two) = (mib(&alone, "/gpu/peak_bytes")?, mib(&beside?, "/gpu/peak_bytes")?);
        near("the second GiB", two - one, 1024.0, SLACK_MIB)?;
        let method = &alone["gpu"]["method"];
        Ok(format!("{one:.0} MiB for 1 GiB, {two:.0} MiB for 2 GiB beside a neighbour ({method})"))
    }

    fn emulate(&self, flags: &str, status: i32) -> anyhow::Result<Value> {
        let line = format!("$STAGEFIT hw-emulation --python {} --json {flags}", self.python);
        Ok(self.product.json(&line, status)?["rows"][0].take())
    }

    fn within_budget(&self) -> anyhow::Result<String> {
        let row = self.emulate("--cases jetson_orin_8g", 0)?;
        expect(&row, "/workload", "torch")?;
        expect(&row, "/memory/host_memory_only", false)?;
        // The stages ask for 0.3 of the board. Unscaled, that would be 0.3 of this card.
        let (on_gpu, asked) = (number(&row, "/peak_gpu_mib")?, 0.3 * 8192.0);
        ensure!((asked..asked + 2048.0).contains(&on_gpu), "it held {on_gpu} MiB of the card");
        Ok(format!(
            "{on_gpu} MiB on the card, {:.0} MiB of {:.0} MiB with the host's, ready in {:.1} s",
            mib(&row, "/memory/pools/0/peak_bytes")?,
            mib(&row, "/memory/pools/0/budget_bytes")?,
            number(&row, "/init_s")?
        ))
    }

    fn over_budget(&self) -> anyhow::Result<String> {
        self.product.write("greedy.yaml", GREEDY_DEPLOY)?;
        let flags = "--cases jetson_orin_8g --deploy greedy.yaml";
        let finished = self.emulate(flags, 1)?;
        expect(&finished, "/status", "ok")?;
        expect(&finished, "/verdict", "does_not_fit")?;
        let stopped = self.emulate(&format!("{flags} --strict"), 3)?;
        expect(&stopped, "/status", "out_of_memory")?;
        let peak = mib(&finished, "/memory/pools/0/peak_bytes")?;
        Ok(format!("it peaked at {peak:.0} MiB; with --strict, {}", stopped["error"]))
    }

    fn machine_view(&self) -> anyhow::Result<String> {
        let run = "$STAGEFIT run --output-dir view --target jetson_orin_8g --json";
        let record = self.product.json(&format!("{run} -- {} card.py view", self.python), 0)?;
        let lever = &record["levers"]["machine_view"];
        ensure!(lever["state"] != "not_applied", "there was no view: {}", lever["evidence"]);
        let seen = self.read("view.json")?;
        expect(&seen, "/sum", 1000.0)?;
        expect(&seen, "/memory_kib", 8 << 20)?;
        expect(&seen, "/cores", seen["pinned"].clone())?;
        Ok(format!("a kernel ran while it saw 8 GiB and {} cores", seen["cores"]))
    }

    fn synced_timing(&self) -> anyhow::Result<String> {
        self.product.write("hooks.yaml", SYNCED_HOOK)?;
        let timed = |flags: &str| {
            let profile = format!("$STAGEFIT profile --hooks hooks.yaml {flags} --json");
            self.product.json(&format!("{profile} -- {} card.py timing", self.python), 0)
        };
        let queued_s = number(&timed("--no-cuda-sync")?, "/stages/0/total_seconds")?;
        let synced = timed("")?;
        let synced_s = number(&synced, "/stages/0/total_seconds")?;
        let events_s = number(&self.read("events.json")?, "/seconds")?;
        near("the synced time", synced_s, events_s, events_s / 20.0)?;
        ensure!(queued_s < events_s / 2.0, "it waited {queued_s} s with the sync turned off");
        let allocated = number(&synced, "/metadata/peak_cuda_allocated_mib")?;
        Ok(format!(
            "{synced_s:.4} s against {events_s:.4} s, and {queued_s:.4} s unsynced; \
             torch's peak was {allocated:.0} MiB"
        ))
    }

    fn read(&self, name: &str) -> anyhow::Result<Value> {
        Ok(serde_json::from_slice(&fs::read(self.product.folder.join(name))?)?)
    }
}

fn near(what: &str, found: f64, wanted: f64, slack: f64) -> anyhow::Result<()> {
    ensure!((found - wanted).abs() <= slack, "{what} is {found}, not {wanted}");
    Ok(())
}
