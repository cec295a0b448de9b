//! The edge fork's `stream_latency_bench.py`, called and read as the Python scripts do.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use serde_json::Value;
use stagefit_runner::{LOG_FILE, Status};
use stagefit_units::Bytes;

use super::{Launch, deploy};
use crate::experiment::Job;
use crate::workload::{BENCH_FOLDER, BENCH_SCRIPT, read_prompts};
use crate::{Error, Experiment, Kind, Request, Row};

/// Long enough for a cold compile.
const TIMEOUTS: [(&str, &str); 2] = [("--init-timeout", "1500"), ("--stage-init-timeout", "1200")];
/// The class is logged before the stages start.
const LOG_START: u64 = 16 << 20;

pub(super) fn prepare(
    launch: &mut Launch,
    experiment: &Experiment,
    job: &Job,
    repo: &Path,
) -> Result<(), Error> {
    let settings = &experiment.settings;
    let model = experiment.model(job).unwrap_or_default();
    let mut command: Vec<OsString> =
        vec![settings.python.clone().into(), repo.join(BENCH_SCRIPT).into()];
    let mut add = |words: &[&dyn AsRef<std::ffi::OsStr>]| {
        command.extend(words.iter().map(|word| word.as_ref().to_owned()))
    };
    if experiment.kind == Kind::HwEmulation {
        let prompts = settings
            .prompts
            .clone()
            .unwrap_or_else(|| repo.join(BENCH_FOLDER).join("prompts_12.txt"));
        read_prompts(&prompts)?;
        add(&[
            &"--model",
            &model,
            &"--deploy-profile",
            &"auto",
            &"--query-type",
            &"CustomVoice",
            &"--txt-prompts",
            &prompts,
        ]);
        add(&[&"--warmup", &"1", &"--repeat", &settings.repeat.to_string()]);
        if let Some(base) = &settings.deploy {
            add(&[&"--deploy-config", &deploy::with_variant(launch, job, base)?.path()]);
        }
        launch.has_target_budgets = true;
    } else {
        let base = job
            .variant
            .deploy
            .clone()
            .or_else(|| settings.deploy.clone())
            .map_or_else(|| usual_deploy(repo, &model), Ok)?;
        let deploy = deploy::with_variant(launch, job, &base)?;
        add(&[
            &"--init-only",
            &"--warmup",
            &"1",
            &"--model",
            &model,
            &"--deploy-config",
            &deploy.path(),
        ]);
        if let Some(prompts) = &settings.prompts {
            read_prompts(prompts)?;
            add(&[&"--txt-prompts", prompts]);
        }
    }
    add(&[&"--output-dir", &launch.spec.folder.join("bench"), &"--tag", &job.name]);
    let extra = || job.variant.args.0.iter().chain(&settings.arguments);
    extra().for_each(|word| add(&[word]));
    for (flag, seconds) in TIMEOUTS {
        if !extra().any(|word| word.split('=').next() == Some(flag)) {
            add(&[&flag, &seconds]);
        }
    }
    launch.spec.command = command;
    launch.spec.working_dir = Some(repo.to_owned());
    launch.spec.env.extend(job.variant.env.iter().map(|(name, value)| (name.into(), value.into())));
    Ok(())
}

fn usual_deploy(repo: &Path, model: &str) -> Result<PathBuf, Error> {
    if model.to_lowercase().replace('_', "-").contains("qwen3-tts") {
        return Ok(repo.join("vllm_omni/deploy/qwen3_tts.yaml"));
    }
    Err(Error::Usage(format!(
        "no deploy file is known for the model {model}; give --deploy-config-base"
    )))
}

/// The class in the fork's `[auto_profile] CLASS -> FILE` line.
pub(super) fn logged_class(folder: &Path) -> Option<String> {
    let log = BufReader::new(File::open(folder.join(LOG_FILE)).ok()?.take(LOG_START));
    log.split(b'\n').map_while(Result::ok).find_map(|line| {
        let line = String::from_utf8_lossy(&line);
        let (class, rest) = line.split_once("[auto_profile] ")?.1.split_once(' ')?;
        rest.starts_with("-> ").then(|| class.to_owned())
    })
}

/// Takes what can be read of the bench's result, and marks the row if some of it cannot.
pub(super) fn fill(row: &mut Row, folder: &Path) -> Vec<Request> {
    let result = last_json(&folder.join("bench"))
        .ok_or_else(|| "the bench wrote no result".to_owned())
        .and_then(|path| {
            let cut_off = |error| {
                format!(
                    "the bench's result is cut off or damaged: {}",
                    Error::from(error).with_causes()
                )
            };
            stagefit_files::read_json::<Value>(&path, Bytes::mib(256)).map_err(cut_off)
        });
    let (requests, problem) = match result {
        Ok(result) => take_figures(row, &result),
        Err(problem) => (Vec::new(), Some(problem)),
    };
    if row.status == Some(Status::Ok) {
        row.error = problem;
    }
    requests
}

fn take_figures(row: &mut Row, result: &Value) -> (Vec<Request>, Option<String>) {
    let requests: Vec<Request> =
        serde_json::from_value(result["requests"].clone()).unwrap_or_default();
    row.set_request_figures(&requests);
    row.init_s = result["init"]["init_s"].as_f64();
    let mut not_numbers = Vec::from_iter(row.init_s.is_none().then_some("init_s"));
    let mut median = |metric: &'static str| {
        let figures = &result["summary"][metric];
        let median = figures["p50"].as_f64();
        not_numbers.extend(
            (median.is_none() && figures["n"].as_u64().is_some_and(|n| n > 0)).then_some(metric),
        );
        median
    };
    row.ttfa_p50 = median("ttfa_ms");
    row.playback_start_p50 = median("playback_start_ms");
    row.stall_p50 = median("stall_at_ttfa_ms");
    row.rtf_total_p50 = median("rtf_total");

    let resources = &result["resources"];
    row.peak_rss_gib = resources["peak_rss_bytes"]
        .as_f64()
        .map(|bytes| Bytes(1).scale(bytes).as_gib())
        .or(row.peak_rss_gib);
    row.peak_gpu_mib =
        row.peak_gpu_mib.or(resources["peak_gpu_mem_mib"].as_f64().map(|mib| mib.round() as u64));
    row.gpu_mib = row.peak_gpu_mib;
    let problem = (!not_numbers.is_empty())
        .then(|| format!("the bench's result has NaN or no number for {}", not_numbers.join(", ")));
    (requests, problem)
}

/// The last JSON file by path, at any depth. `--step-stats` keeps files of another kind beside it.
fn last_json(folder: &Path) -> Option<PathBuf> {
    let found = fs::read_dir(folder)
        .ok()?
        .flatten()
        .filter(|entry| entry.file_name() != "step_stats")
        .filter_map(|entry| {
            let path = entry.path();
            if entry.file_type().ok()?.is_dir() {
                last_json(&path)
            } else {
                (path.extension()? == "json").then_some(path)
            }
        });
    found.max()
}
