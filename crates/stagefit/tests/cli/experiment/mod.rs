//! `hw-emulation` and `init-profile`.

use serde_json::Value;

use crate::support::{Scratch, fixture};

mod bench;
mod refusals;
mod schedule;
mod servers;

/// A folder with `w.yaml`, which starts the stand-in server and has `rest` as its other keys.
fn with_server(rest: &str) -> Scratch {
    let scratch = Scratch::new();
    let server = fixture("workloads/server.py");
    scratch.write("w.yaml", format!("command: ['{{python}}', {server:?}, '{{port}}']\n{rest}"));
    scratch
}

fn column<'a>(summary: &'a Value, key: &str) -> Vec<&'a Value> {
    summary["rows"].as_array().unwrap().iter().map(|row| &row[key]).collect()
}

/// The one result folder under `out`.
fn results(scratch: &Scratch) -> std::path::PathBuf {
    std::fs::read_dir(scratch.path("out")).unwrap().next().unwrap().unwrap().path()
}
