//! The checkout, and the peers that are installed under its `target/`.

use std::path::{Path, PathBuf};

use anyhow::Context;
use duct::cmd;

pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("it is inside the workspace")
}

/// The interpreter of a virtual environment under `target/` that holds `packages`.
pub(crate) fn python_with(packages: &[&str]) -> anyhow::Result<PathBuf> {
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
