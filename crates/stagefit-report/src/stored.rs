//! Results as the commands left them on disk, told apart by what they hold.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use stagefit_experiment::SUMMARY_FILE;
use stagefit_experiment::across::Gathered;
use stagefit_plan::{FitReport, SizeReport};
use stagefit_runner::{RECORD_FILE, Record};
use stagefit_timeline::Analysis;
use stagefit_units::Bytes;

use crate::format::{self, known};
use crate::{Page, Table, Tone, experiment, fit, hardware, ops, profile, run, timeline};

const LARGEST_FILE: Bytes = Bytes::mib(512);
/// The newest version of any of the formats that are read here directly.
const SCHEMA: u32 = 1;
const OP_ROWS: usize = 40;

/// One result.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stored {
    /// Of `hw-emulation` or `init-profile`, or of their Python scripts.
    Experiment(Box<Gathered>),
    /// Of `run`, or one run of an experiment.
    Run(Box<RunFolder>),
    /// Of `profile`.
    Profile(Box<stagefit_profile::Summary>),
    /// Of `ops --json`.
    Ops(Box<stagefit_ops::Summary>),
    /// Of `fit --json`.
    Fit(Box<FitReport>),
    /// Of `size --json`.
    Size(Box<SizeReport>),
    /// Of `timeline --json`, or any file that `timeline` reads.
    Timeline(Box<Analysis>),
}

/// A run's record, and where its other files are.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RunFolder {
    /// The folder.
    pub folder: PathBuf,
    /// Its `run.json`.
    #[serde(flatten)]
    pub record: Record,
}

/// Why a result cannot be opened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error(
        "{0} is not a result; give the folder of an experiment, a run or a profile, a \
         summary.json, an engine's log, or the saved --json output of fit, size, ops or timeline"
    )]
    Unrecognised(PathBuf),
    #[error("{path}: schema {schema} needs a newer stagefit")]
    NewerSchema { path: PathBuf, schema: u32 },
    #[error(transparent)]
    File(#[from] stagefit_files::Error),
    #[error(transparent)]
    Experiment(#[from] stagefit_experiment::Error),
    #[error(transparent)]
    Profile(#[from] stagefit_profile::Error),
    #[error(transparent)]
    Run(#[from] stagefit_runner::Error),
    #[error(transparent)]
    Timeline(#[from] stagefit_timeline::Error),
}

impl Stored {
    /// Opens folders and files of at most 512 MiB. Experiments come first, with their shards merged.
    pub fn open_all(paths: &[PathBuf]) -> Result<Vec<Self>, Error> {
        let (mut experiments, mut others) = (Vec::new(), Vec::new());
        for path in paths {
            match if path.is_dir() { Self::in_folder(path)? } else { Self::in_file(path)? } {
                Some(other) => others.push(other),
                None => experiments.push(path),
            }
        }
        let experiments = Gathered::open_all(&experiments)?.into_iter().map(Self::from);
        Ok(experiments.chain(others).collect())
    }

    /// The command that makes such a result.
    pub fn command(&self) -> String {
        let name = match self {
            Self::Experiment(gathered) => return gathered.summary.kind.to_string(),
            Self::Run(_) => "run",
            Self::Profile(_) => "profile",
            Self::Ops(_) => "ops",
            Self::Fit(_) => "fit",
            Self::Size(_) => "size",
            Self::Timeline(_) => "timeline",
        };
        name.to_owned()
    }

    /// The view that its command prints. Drawings fill `width` columns.
    pub fn page(&self, width: usize) -> Page {
        match self {
            Self::Experiment(gathered) => {
                let mut page = experiment::summary(&gathered.summary);
                if let Some(table) = shards(gathered) {
                    page.heading("Shards").table(table);
                }
                page
            }
            Self::Run(folder) => run::record(&folder.record),
            Self::Profile(summary) => profile::summary(summary),
            Self::Ops(summary) => ops::summary(summary, OP_ROWS),
            Self::Fit(report) => fit::page(report),
            Self::Size(report) => fit::sized(report),
            Self::Timeline(start) => timeline::analysis(start, width),
        }
    }

    /// Reasons for doubt, which its command prints beside the view.
    pub fn warnings(&self) -> Vec<String> {
        match self {
            Self::Experiment(gathered) => gathered.warnings.clone(),
            Self::Ops(summary) => summary.warnings.iter().map(ToString::to_string).collect(),
            Self::Timeline(start) => start.warnings.clone(),
            _ => Vec::new(),
        }
    }

    /// `None` leaves the folder to be searched for experiments.
    fn in_folder(folder: &Path) -> Result<Option<Self>, Error> {
        if folder.join(SUMMARY_FILE).exists() {
            return Ok(None);
        }
        if folder.join(RECORD_FILE).exists() {
            let run = RunFolder { record: Record::load(folder)?, folder: folder.to_owned() };
            return Ok(Some(Self::Run(run.into())));
        }
        let files = fs::read_dir(folder).into_iter().flatten().flatten();
        let profiles = files.filter(|file| {
            file.file_name().to_string_lossy().starts_with("profile_") && is_json(&file.path())
        });
        // A name holds the card before the time, so it cannot tell which is the newest.
        let newest = profiles
            .max_by_key(|file| (file.metadata().and_then(|it| it.modified()).ok(), file.path()));
        newest.map_or(Ok(None), |file| Self::in_file(&file.path()))
    }

    /// `None` if it is an experiment's summary.
    #[allow(clippy::zero_sized_map_values, reason = "only the keys of a JSON object are wanted")]
    fn in_file(path: &Path) -> Result<Option<Self>, Error> {
        let keys =
            match stagefit_files::read_json::<HashMap<String, IgnoredAny>>(path, LARGEST_FILE) {
                Ok(keys) => keys,
                Err(error) if is_json(path) => return Err(error.into()),
                Err(_) => HashMap::new(),
            };
        let has = |wanted: &[&str]| wanted.iter().all(|&key| keys.contains_key(key));
        Ok(Some(match () {
            () if has(&["rows"]) => return Ok(None),
            () if has(&["samples", "wall_s"]) => {
                let folder = path.parent().map(Path::to_owned).unwrap_or_default();
                Self::Run(RunFolder { record: versioned(path)?, folder }.into())
            }
            () if has(&["metadata", "stages"]) => {
                Self::Profile(stagefit_profile::Summary::load(path)?.into())
            }
            () if has(&["op_count", "modules"]) => Self::Ops(versioned(path)?),
            () if has(&["verdict", "devices", "strategy"]) => Self::Size(versioned(path)?),
            () if has(&["verdict", "devices"]) => Self::Fit(versioned(path)?),
            () if has(&["critical_path", "spans"]) => Self::Timeline(versioned(path)?),
            () => match stagefit_timeline::analyze(path) {
                Err(stagefit_timeline::Error::Unrecognised { path }) => {
                    return Err(Error::Unrecognised(path));
                }
                start => Self::Timeline(start?.into()),
            },
        }))
    }
}

impl From<Gathered> for Stored {
    fn from(gathered: Gathered) -> Self {
        Self::Experiment(gathered.into())
    }
}

fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "json")
}

/// Checks the version first, since a newer file may have another shape.
fn versioned<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    #[derive(serde::Deserialize)]
    struct Version {
        schema: u32,
    }
    match stagefit_files::read_json(path, LARGEST_FILE)? {
        Version { schema } if schema > SCHEMA => {
            Err(Error::NewerSchema { path: path.to_owned(), schema })
        }
        Version { .. } => Ok(stagefit_files::read_json(path, LARGEST_FILE)?),
    }
}

/// Where each shard ran, if the experiment was merged from shards.
pub(crate) fn shards(gathered: &Gathered) -> Option<Table> {
    const MOST_MISSING: usize = 20;
    if gathered.summary.shard.is_some() {
        return None;
    }
    let mut table = Table::new().text("shard").number("runs").text("begun").text("host");
    for source in &gathered.sources {
        table.row([
            source.shard?.to_string(),
            format::count(source.runs as u64),
            source.timestamp.clone(),
            known(source.host.as_ref(), hardware::summary),
        ]);
    }
    for shard in gathered.missing_shards.iter().take(MOST_MISSING) {
        table.row([Tone::Plain.paint(shard), Tone::Bad.paint("missing")]);
    }
    Some(table)
}
