//! The checkout, and what is built or installed under its `target/`.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Context;
use duct::cmd;

/// The top of the checkout.
#[allow(clippy::missing_panics_doc, reason = "the path is fixed when it is built")]
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace")
}

fn cargo() -> OsString {
    env::var_os("CARGO").unwrap_or_else(|| "cargo".into())
}

/// Builds a package's binary with optimisations, and returns its path.
pub fn release_binary(package: &str) -> anyhow::Result<PathBuf> {
    binary(package, "release")
}

/// The same, without optimisations.
pub fn debug_binary(package: &str) -> anyhow::Result<PathBuf> {
    binary(package, "dev")
}

fn binary(package: &str, profile: &str) -> anyhow::Result<PathBuf> {
    let format = "--message-format=json-render-diagnostics";
    let messages = cmd!(cargo(), "build", "--profile", profile, format, "-p", package)
        .dir(root())
        .read()
        .with_context(|| format!("cannot build {package}"))?;
    let executable = |line: &str| {
        let message: serde_json::Value = serde_json::from_str(line).ok()?;
        message["executable"].as_str().map(PathBuf::from)
    };
    messages.lines().rev().find_map(executable).with_context(|| format!("{package} has no binary"))
}

/// The interpreter of a virtual environment under `target/` that holds `packages`.
pub fn python_with(packages: &[&str]) -> anyhow::Result<PathBuf> {
    let environment = root().join("target/xtask-python");
    let python = environment.join("bin/python");
    if !environment.join("bin/pip").exists() {
        cmd!("python3", "-m", "venv", &environment)
            .run()
            .context("cannot make a virtual environment")?;
    }
    if !packages.is_empty() {
        cmd(&python, ["-m", "pip", "install", "--quiet"].iter().chain(packages)).run()?;
    }
    Ok(python)
}
