use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use stagefit_units::Bytes;

use super::store::{self, Store};
use crate::Error;

#[derive(Debug)]
pub(super) struct Folder(PathBuf);

impl Folder {
    pub(super) fn new(path: &Path) -> Self {
        Self(path.to_owned())
    }
}

impl Store for Folder {
    fn start_of(&self, file: &str, length: Bytes) -> Result<Option<Vec<u8>>, Error> {
        let path = self.0.join(file);
        let mut bytes = Vec::new();
        match File::open(&path).and_then(|file| file.take(length.0).read_to_end(&mut bytes)) {
            Ok(_) => Ok(Some(bytes)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(source) => Err(stagefit_files::Error::Read { path, source }.into()),
        }
    }

    fn safetensors_in(&self, subfolder: &str) -> Vec<String> {
        let entries = self.0.join(".").join(subfolder).read_dir().into_iter().flatten().flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        let mut files: Vec<String> = names
            .filter(|name| name.ends_with(".safetensors") && !name.starts_with('.'))
            .map(|name| store::join(subfolder, &name))
            .collect();
        files.sort();
        files
    }

    fn locate(&self, file: &str) -> String {
        self.0.join(file).display().to_string()
    }
}
