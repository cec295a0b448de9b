//! A Tenstorrent model run under Tracy, with signposts that it does not have to write itself.

mod driver;
mod launch;

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::{self, Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use stagefit_runner::{Interrupt, LOG_FILE, Record, Run, Secrets, Spec, Status};
use stagefit_units::{Bytes, near_names};

pub use driver::Driver;
use launch::Launch;

use crate::agent::{Agent, Notes, Plan, PlannedHook, Script};
use crate::error::SCHEMA;
use crate::profiling::ending;
use crate::{Error, Hook, Hooks, Unmatched};

const METADATA_FILE: &str = "recording.json";
const DRIVER_ROUNDS: u32 = 2;
/// A graph capture lives in host memory, and can outgrow a shared machine.
const GRAPH_MEMORY: Bytes = Bytes::gib(24);

/// What to record, and how.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RecordOptions {
    /// `SCRIPT ARGS...` or `-m MODULE ARGS...`, after the interpreter if it is not `python3`.
    pub script: Vec<String>,
    /// Tracy's output folder, which also takes the console log and the metadata.
    pub output_dir: PathBuf,
    /// The callables to run in stagefit's sequence. Without it the script drives itself.
    pub driver: Option<Driver>,
    /// Hooks with actions. The others are passed over.
    pub hooks: Hooks,
    /// A driver's replays (2 if not given), or the limit of each window that has none of its own.
    pub rounds: Option<u32>,
    /// Whether a driver runs its signposted eager frame.
    pub eager: bool,
    /// How many programs the device's profiler buffer holds.
    pub op_support_count: u32,
    /// Capture one call's graph under this folder for ttnn-visualizer, and do not run Tracy.
    pub graph_report: Option<PathBuf>,
    /// The memory past which the run is stopped. For a graph report it is 24 GiB if not given.
    pub max_memory: Option<Bytes>,
    /// When to end the run.
    pub timeout: Option<Duration>,
}

/// What came of a recording. It is also written to the output folder, as `recording.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Recording {
    /// The version of this format.
    pub schema: u32,
    /// How it ended. A script that failed counts, though Tracy passes over it.
    pub status: Status,
    /// What went wrong.
    pub error: Option<String>,
    /// The script and its arguments, with secrets hidden.
    pub argv: Vec<String>,
    /// The whole command that was run.
    pub command: Vec<String>,
    /// Its wall time.
    pub wall_s: f64,
    /// The peak memory of all its processes.
    pub peak_memory_bytes: Bytes,
    /// Its output.
    pub console_log: PathBuf,
    /// The op report that this run made.
    pub report: Option<PathBuf>,
    /// The windows that were closed, in order.
    pub windows: Vec<String>,
    /// The hooks that did nothing.
    pub unmatched_hooks: Vec<Unmatched>,
    /// What the agent failed at while the script went on.
    pub agent_errors: Vec<String>,
    /// Times, sizes and the model's own descriptions, under the keys of `profile_ops.py`.
    #[serde(flatten)]
    pub model: Map<String, Value>,
}

impl Recording {
    /// The folder for ttnn-visualizer, if a graph was captured.
    pub fn graph_folder(&self) -> Option<&str> {
        self.model.get("graph_report")?.get("dir")?.as_str()
    }
}

impl RecordOptions {
    /// A recording of a script that drives itself, with room for 6,000 programs between flushes.
    pub fn new(script: Vec<String>, output_dir: impl Into<PathBuf>) -> Self {
        Self {
            script,
            output_dir: output_dir.into(),
            driver: None,
            hooks: Hooks::default(),
            rounds: None,
            eager: true,
            op_support_count: 6000,
            graph_report: None,
            max_memory: None,
            timeout: None,
        }
    }

    /// Where [`record`] writes the [`Recording`].
    pub fn metadata_path(&self) -> PathBuf {
        self.output_dir.join(METADATA_FILE)
    }

    fn active_hooks(&self) -> Result<Vec<Hook>, Error> {
        let signposts = self.driver.iter().flat_map(|driver| &driver.signposts);
        let mut hooks: Vec<Hook> = self.hooks.list.iter().chain(signposts).cloned().collect();
        if self.graph_report.is_some() {
            hooks.retain(|hook| hook.actions.graph);
        } else {
            hooks.retain(|hook| hook.actions.has_signposts() || hook.actions.window.is_some());
            for hook in &mut hooks {
                hook.actions.limit = hook.actions.limit.or(self.rounds);
            }
        }
        let frames = hooks.iter().any(|hook| hook.actions.window.is_some() || hook.actions.graph);
        let refusal = match &self.driver {
            Some(_) if frames => {
                "a driver makes its own frames; leave `window` and `graph` out of the hooks"
            }
            None if self.graph_report.is_some() && hooks.is_empty() => {
                "a graph report needs a driver, or a hook with `graph: true` on the call to capture"
            }
            None if !self.hooks.list.is_empty() && hooks.is_empty() => {
                "no hook has an action; give them `signpost`, `signpost_after` or `window`"
            }
            None if self.rounds.is_some() && !frames => {
                "rounds need a driver, or a hook with `window`"
            }
            Some(_) if !self.eager => return Ok(Vec::new()),
            _ => return Ok(hooks),
        };
        Err(Error::Refused(refusal.to_owned()))
    }

    fn plan<'a>(&self, hooks: &'a [Hook], launch: &Launch) -> Result<Plan<'a>, Error> {
        let graph_folder = self.graph_report.as_deref().map(absolute).transpose()?;
        let driver = self.driver.as_ref().map(|driver| {
            json!({
                "callables": driver.callables,
                "device": driver.device,
                "rounds": self.rounds.unwrap_or(DRIVER_ROUNDS),
                "eager": self.eager,
            })
        });
        let recording = json!({
            "argv": launch.argv,
            "is_module": launch.is_module,
            "graph_folder": graph_folder.as_deref().map(Path::to_string_lossy),
            "driver": driver,
        });
        let hooks = hooks.iter().map(PlannedHook::untimed).collect();
        Ok(Plan { hooks, recording: Some(recording), ..Plan::default() })
    }
}

/// Runs a script under Tracy, or captures a graph, and copies its output to `console`.
pub fn record(
    options: &RecordOptions,
    interrupt: &Interrupt,
    console: impl Write,
) -> Result<Recording, Error> {
    let launch = Launch::parse(&options.script)?;
    let hooks = options.active_hooks()?;
    let output = absolute(&options.output_dir)?;
    let agent = Agent::unpack(&options.plan(&hooks, &launch)?)?;
    let launcher = agent.folder().join("stagefit_record.py");
    let command = match options.graph_report {
        Some(_) => launch.without_tracy(&launcher),
        None => launch.under_tracy(&launcher, &output, options.op_support_count)?,
    };
    let mut spec = Spec::new(command, &output);
    spec.timeout = options.timeout;
    spec.inherit_stdin = true;
    spec.limits.guard.host =
        options.max_memory.or(options.graph_report.as_ref().map(|_| GRAPH_MEMORY));
    agent.enter(&mut spec);

    let earlier = reports(&output);
    let run = Run::start(&spec, interrupt)?.wait_echoing(console)?;
    let report = reports(&output).difference(&earlier).last().map(|(_, path)| path.clone());
    let notes = agent.notes();
    let error =
        failure(&run, &notes).or_else(|| missing_result(options, &notes, report.as_deref()));
    let has_begun = notes.script != Script::NotBegun;
    let recording = Recording {
        schema: SCHEMA,
        status: if error.is_some() && run.status == Status::Ok {
            Status::Failed
        } else {
            run.status
        },
        argv: Secrets::from_env(&[]).hide_in_command(&launch.argv),
        command: run.command,
        wall_s: run.wall_s,
        peak_memory_bytes: run.peak_memory_bytes,
        console_log: output.join(LOG_FILE),
        report,
        unmatched_hooks: if has_begun { unmatched(&hooks, &notes) } else { Vec::new() },
        error,
        windows: notes.windows,
        agent_errors: notes.errors,
        model: notes.metadata,
    };
    stagefit_files::write_json(&options.metadata_path(), &recording)?;
    Ok(recording)
}

fn unmatched(hooks: &[Hook], notes: &Notes) -> Vec<Unmatched> {
    let mut unmatched = Unmatched::among(hooks, notes, |site, _| notes.called.contains(&site));
    // A driver that stopped before its eager frame has not looked for the model's modules.
    unmatched.retain(|hook| !matches!(&hook.problem, crate::HookProblem::NotImported { module } if module.is_empty()));
    unmatched
}

fn failure(run: &Record, notes: &Notes) -> Option<String> {
    match (run.status, &notes.script, &notes.unnamed) {
        (Status::Ok | Status::Failed, Script::Failed(_), Some((role, name, there))) => {
            let near = near_names(name, there.iter().map(String::as_str));
            let hint =
                near.first().map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
            Some(format!("the driver's `{role}` names `{name}`, which is not there{hint}"))
        }
        (Status::Ok | Status::Failed, Script::Failed(error), _) => Some(error.clone()),
        (Status::Ok, Script::Begun, _) => Some("the script died before its end".to_owned()),
        (Status::Failed, Script::NotBegun, _) => Some(
            "the script was never started; use an interpreter that has ttnn, built with Tracy and \
             recent enough for `python -m tracy --no-web-server`"
                .to_owned(),
        ),
        _ => ending(run, None),
    }
}

fn missing_result(options: &RecordOptions, notes: &Notes, report: Option<&Path>) -> Option<String> {
    match options.graph_report {
        Some(_) => {
            (!notes.metadata.contains_key("graph_report")).then_some("no graph was captured")
        }
        None => report.is_none().then_some("Tracy wrote no op report"),
    }
    .map(str::to_owned)
}

/// The op reports in Tracy's folder, oldest first. An earlier run's must not pass for this one's.
fn reports(output: &Path) -> BTreeSet<(Option<SystemTime>, PathBuf)> {
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let files = entries(output.join("reports")).flat_map(|dated| entries(dated.path()));
    files
        .filter(|file| file.file_name().to_string_lossy().starts_with("ops_perf_results"))
        .filter(|file| file.path().extension().is_some_and(|extension| extension == "csv"))
        .map(|file| (file.metadata().and_then(|it| it.modified()).ok(), file.path()))
        .collect()
}

fn absolute(path: &Path) -> Result<PathBuf, Error> {
    path::absolute(path).map_err(Error::at(path))
}
