use std::fmt::Debug;

use serde::de::DeserializeOwned;
use stagefit_units::Bytes;

use crate::Error;

/// The index of a large mixture of experts runs to some tens of MiB.
const JSON_LIMIT: Bytes = Bytes::mib(64);

/// A place that holds a checkpoint's files. A file that is not there is `None`.
pub(super) trait Store: Debug + Send + Sync {
    /// The first `length` bytes of `file`, or all of a shorter one.
    fn start_of(&self, file: &str, length: Bytes) -> Result<Option<Vec<u8>>, Error>;

    /// The safetensors files of `subfolder`, if the store can list them.
    fn safetensors_in(&self, _subfolder: &str) -> Vec<String> {
        Vec::new()
    }

    /// The path or address of `file`, for messages.
    fn locate(&self, file: &str) -> String;
}

impl dyn Store + '_ {
    pub(super) fn json<T: DeserializeOwned>(&self, file: &str) -> Result<Option<T>, Error> {
        let Some(bytes) = self.start_of(file, JSON_LIMIT + Bytes(1))? else { return Ok(None) };
        if bytes.len() as u64 > JSON_LIMIT.0 {
            return Err(Error::TooLarge { file: self.locate(file), limit: JSON_LIMIT });
        }
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        stagefit_files::parse_json(&text).map(Some).map_err(|problem| self.corrupt(file, &problem))
    }

    pub(super) fn corrupt(&self, file: &str, problem: &dyn ToString) -> Error {
        Error::Corrupt { file: self.locate(file), problem: problem.to_string() }
    }
}

pub(super) fn join(subfolder: &str, file: &str) -> String {
    if subfolder.is_empty() { file.to_owned() } else { format!("{subfolder}/{file}") }
}

/// Whether a name from a downloaded file stays inside the checkpoint.
pub(super) fn is_inside(path: &str) -> bool {
    path.split('/').all(|part| !matches!(part, "" | ".."))
}
