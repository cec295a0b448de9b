use std::fs;
use std::path::PathBuf;

use serde_json::Value as Json;
use stagefit_deploy::{Deploy, Error, Options, Update};

pub(crate) fn try_parse(text: &str) -> Result<Deploy, Error> {
    Deploy::parse(text, "a.yaml", &Options::default().with_variable("TOKEN", "s3cret"))
}

#[track_caller]
pub(crate) fn parse(text: &str) -> Deploy {
    try_parse(text).unwrap()
}

#[track_caller]
pub(crate) fn parse_on(platform: &str, text: &str) -> Deploy {
    Deploy::parse(text, "a.yaml", &Options::default().platform(platform)).unwrap()
}

pub(crate) fn json(deploy: &Deploy) -> Json {
    serde_json::to_value(deploy.document()).unwrap()
}

/// Updates from `KEY=VALUE` pairs with ` ; ` between them.
pub(crate) fn updates(pairs: &str) -> Vec<Update> {
    pairs.split(" ; ").map(|pair| pair.parse().unwrap()).collect()
}

#[track_caller]
pub(crate) fn assert_says(message: &impl ToString, words: &[&str]) {
    let message = message.to_string();
    assert!(words.iter().all(|word| message.contains(word)), "want {words:?} in: {message}");
}

pub(crate) struct Folder(tempfile::TempDir);

impl Folder {
    pub(crate) fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for (name, text) in files {
            stagefit_files::write(&folder.path(name), text).unwrap();
        }
        folder
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn try_load(&self, name: &str) -> Result<Deploy, Error> {
        Deploy::load(self.path(name), &Options::default().with_variable("TOKEN", "s3cret"))
    }

    #[track_caller]
    pub(crate) fn load(&self, name: &str) -> Deploy {
        self.try_load(name).unwrap()
    }
}
