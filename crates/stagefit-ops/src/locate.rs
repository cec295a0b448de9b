//! Finding the report in a profiler's folder.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

/// Reaches `generated/profiler/NAME/reports/SUFFIX/DATE/` from the top of a checkout.
const DEEPEST: usize = 6;
const STAMP_LENGTH: usize = "2025_09_18_11_39_20".len();

/// The reports under `folder`, oldest first: by the date in their names, which a copy keeps, and
/// then by the time of writing.
pub(crate) fn reports_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut reports = Vec::new();
    collect(folder, DEEPEST, &mut reports)?;
    reports.sort_by_cached_key(|path| {
        let written = path.metadata().and_then(|metadata| metadata.modified()).ok();
        (stamp(path).map(str::to_owned), written, path.clone())
    });
    Ok(reports)
}

fn collect(folder: &Path, depth: usize, reports: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        if !entry.file_type()?.is_dir() {
            reports.extend(is_report(&path).then_some(path));
        } else if depth > 0 {
            // A subfolder that belongs to someone else should not hide the user's own report.
            let _ = collect(&path, depth - 1, reports);
        }
    }
    Ok(())
}

fn is_report(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv"))
        && stem(path).is_some_and(|stem| stem.starts_with("ops_perf_results"))
}

fn stamp(path: &Path) -> Option<&str> {
    let stem = stem(path)?;
    let stamp = stem.get(stem.len().checked_sub(STAMP_LENGTH)?..)?;
    stamp.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_').then_some(stamp)
}

fn stem(path: &Path) -> Option<&str> {
    path.file_stem()?.to_str()
}
