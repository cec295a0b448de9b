//! One experiment engine. An experiment runs a *workload* under *variants* on *targets*, a number of
//! times: `hw-emulation` varies the target and `init-profile` the variant, and they share the rest.
//!
//! - Everything that can be refused is refused before anything starts ([`Experiment::launches`]).
//! - A run that fails is a row, not an error, and the others go on.
//! - The summary is replaced after each run, so an interruption loses nothing that had finished.
//! - Nothing here knows of terminals or HTML. Runs go through `stagefit-runner`, so `main` must call
//!   its `supervise_if_asked`.
//!
//! ```
//! use stagefit_experiment::{Experiment, Settings, Workload};
//! use stagefit_hardware::Target;
//!
//! let workload = Workload::parse("command: [sh, -c, 'echo {model}']\nmodel: tiny", "echo.yaml".as_ref())?;
//! let cases = [(Target::find("raspberry_pi_5_8g")?, workload)];
//! let experiment = Experiment::hw_emulation(cases, Settings::default())?;
//!
//! let launches = experiment.launches("results".as_ref())?;
//! assert_eq!(launches[0].command, ["sh", "-c", "echo tiny"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::path::PathBuf;

pub mod across;
mod execute;
mod experiment;
mod folder;
mod result;
mod schedule;
mod settings;
mod shard;
mod statistics;
mod workload;

pub use execute::PlannedLaunch;
pub use experiment::{Experiment, Kind};
pub use folder::Results;
pub use result::{
    Change, Comparison, ImportTimes, MemoryVerdict, Pool, PoolKind, Request, Requirements, Row,
    SUMMARY_FILE, Summary,
};
pub use schedule::Progress;
pub use settings::Settings;
pub use shard::Shard;
pub use statistics::{Difference, Spread};
pub use workload::{Variant, Workload};

/// Why an experiment cannot be run, or its results cannot be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("{path}: {problem}")]
    Invalid { path: PathBuf, problem: String },
    #[error("{0}")]
    Usage(String),
    #[error("cannot {action}")]
    Io { action: String, source: std::io::Error },
    #[error(transparent)]
    File(#[from] stagefit_files::Error),
    #[error(transparent)]
    Deploy(#[from] stagefit_deploy::Error),
    #[error(transparent)]
    Plan(#[from] stagefit_plan::Error),
    #[error(transparent)]
    Run(#[from] stagefit_runner::Error),
}

impl Error {
    fn invalid(path: impl Into<PathBuf>, problem: impl Into<String>) -> Self {
        Self::Invalid { path: path.into(), problem: problem.into() }
    }

    fn io(action: impl Into<String>) -> impl FnOnce(std::io::Error) -> Self {
        |source| Self::Io { action: action.into(), source }
    }

    /// The message with its causes, for a row.
    fn with_causes(&self) -> String {
        let chain =
            std::iter::successors(Some(self as &dyn std::error::Error), |error| error.source());
        chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
    }
}

/// The version of workload files, variant files and result folders.
const SCHEMA: u32 = 1;

fn check_schema(path: &std::path::Path, schema: Option<u32>) -> Result<(), Error> {
    match schema {
        Some(newer) if newer > SCHEMA => {
            Err(Error::invalid(path, format!("schema {newer} needs a newer stagefit")))
        }
        _ => Ok(()),
    }
}
