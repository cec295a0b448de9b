//! Analysing a report, and printing the result.

use std::path::{Path, PathBuf};

use stagefit_ops::{Analysis, Options, Report, RowRange, Window};
use stagefit_report::ops as view;

use crate::exit::Exit;
use crate::output;

/// The rows of a table of modules or op kinds, unless `--top` is given.
const TABLE_ROWS: usize = 40;

#[derive(Debug, clap::Args)]
pub(super) struct Analyse {
    #[command(flatten)]
    choice: Choice,

    #[command(flatten)]
    files: Files,

    /// Show N rows in each table [default: 10 slowest ops, 40 modules and op kinds]
    #[arg(long, value_name = "N", help_heading = "Output")]
    top: Option<usize>,

    #[command(flatten)]
    format: output::Format,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Which ops")]
#[allow(clippy::struct_excessive_bools, reason = "these are tt-perf-report's switches")]
struct Choice {
    /// Read the ops after the first signpost with this label
    #[arg(long, value_name = "SIGNPOST")]
    start_signpost: Option<String>,

    /// Read the ops before the next signpost with this label
    #[arg(long, value_name = "SIGNPOST")]
    end_signpost: Option<String>,

    /// Read the whole report; signposts still name the modules
    #[arg(long, conflicts_with_all = ["start_signpost", "end_signpost"])]
    ignore_signposts: bool,

    /// Take the modules, by op order, from the eager frame that this signpost opens
    #[arg(long, value_name = "SIGNPOST")]
    attribute_from: Option<String>,

    /// Keep the file's order; a replayed op has the host time of its capture
    #[arg(long)]
    tracing_mode: bool,

    /// Count an op once for each device that ran it
    #[arg(long)]
    no_merge_devices: bool,

    /// Leave out the ops that ran on the host
    #[arg(long)]
    no_host_ops: bool,

    /// Keep only the window's ops on these rows: 5-10, 31- or -12
    #[arg(long, value_name = "RANGE", allow_hyphen_values = true)]
    id_range: Option<RowRange>,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Output")]
struct Files {
    /// Write each op of the window, with its module, as CSV
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,

    /// Write the totals of modules, op kinds and rounds as CSV
    #[arg(long, value_name = "FILE")]
    summary_csv: Option<PathBuf>,

    /// Write a Chrome trace of the frames, for Perfetto
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

impl Analyse {
    /// `path` is a report, or a profiler's folder.
    pub(super) fn run(&self, path: &Path) -> anyhow::Result<Exit> {
        let report = Report::open(path)?;
        self.files.spare(report.path())?;
        let mut options = self.choice.options();
        options.slowest = self.top.unwrap_or(options.slowest);
        let analysis = report.analyse(&options)?;

        let summary = &analysis.summary;
        self.files.write(&analysis)?;
        self.format.print(summary, || view::summary(summary, self.top.unwrap_or(TABLE_ROWS)))?;
        summary.warnings.iter().for_each(output::warn);
        Ok(Exit::Yes)
    }
}

impl Choice {
    fn options(&self) -> Options {
        let (start, end) = (self.start_signpost.clone(), self.end_signpost.clone());
        let mut options = Options::default();
        if self.ignore_signposts || start.is_some() || end.is_some() {
            options.window = Window::Between { start, end };
        }
        options.attribute_from.clone_from(&self.attribute_from);
        options.tracing_mode = self.tracing_mode;
        options.merge_devices = !self.no_merge_devices;
        options.host_ops = !self.no_host_ops;
        options.rows = self.id_range;
        options
    }
}

impl Files {
    /// Refuses to write over the report, which took a device to make, or one output over another.
    fn spare(&self, report: &Path) -> anyhow::Result<()> {
        let resolved = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let mut taken = vec![resolved(report)];
        for path in [&self.csv, &self.summary_csv, &self.trace].into_iter().flatten() {
            anyhow::ensure!(
                !taken.contains(&resolved(path)),
                "{} is the report or another output, and would be overwritten; choose another name",
                path.display()
            );
            taken.push(resolved(path));
        }
        Ok(())
    }

    fn write(&self, analysis: &Analysis) -> anyhow::Result<()> {
        if let Some(path) = &self.csv {
            save(path, view::ops_csv(&analysis.frame))?;
        }
        if let Some(path) = &self.summary_csv {
            save(path, view::summary_csv(&analysis.summary))?;
        }
        if let Some(path) = &self.trace {
            save(path, view::write_trace(analysis, Vec::new())?)?;
        }
        Ok(())
    }
}

fn save(path: &Path, contents: impl AsRef<[u8]>) -> anyhow::Result<()> {
    stagefit_files::write(path, contents)?;
    output::note(format_args!("Wrote {}", path.display()));
    Ok(())
}
