use std::path::Path;

use serde_json::{Value, json};
use stagefit_model::{Checkpoint, Config, Error, Geometry, Locations};

/// A model of 32 layers with 8 key/value heads of 128, with `changes` laid over it.
pub(crate) fn config(changes: Value) -> Config {
    let base = json!({
        "num_hidden_layers": 32, "hidden_size": 4096, "intermediate_size": 14336,
        "num_attention_heads": 32, "num_key_value_heads": 8, "vocab_size": 128_256,
    });
    let mut config: Config = serde_json::from_value(base).unwrap();
    config.overlay(&serde_json::from_value(changes).unwrap());
    config
}

pub(crate) fn geometry(changes: Value) -> Geometry {
    Geometry::from_config(&config(changes)).unwrap()
}

/// The start of a safetensors file with tensors of these names, dtypes and shapes.
pub(crate) fn header(tensors: &[(&str, &str, &[u64])]) -> Vec<u8> {
    let (mut entries, mut start) = (json!({}), 0);
    for &(name, dtype, shape) in tensors {
        let element = match dtype {
            "F32" | "I32" => 4,
            "BF16" | "F16" => 2,
            _ => 1,
        };
        let end = start + shape.iter().product::<u64>() * element;
        entries[name] = json!({"dtype": dtype, "shape": shape, "data_offsets": [start, end]});
        start = end;
    }
    framed(&entries.to_string())
}

pub(crate) fn framed(json: &str) -> Vec<u8> {
    [&(json.len() as u64).to_le_bytes(), json.as_bytes()].concat()
}

pub(crate) struct Folder(tempfile::TempDir);

impl Folder {
    /// A checkpoint that has a config and nothing else.
    pub(crate) fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("config.json", "{}");
        folder
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        stagefit_files::write(&self.path().join(name), contents).unwrap();
        self
    }

    pub(crate) fn open(&self) -> Result<Checkpoint, Error> {
        Checkpoint::open(self.path().to_str().unwrap(), &Locations::offline(self.path()))
    }
}

pub(crate) fn names(checkpoint: &Checkpoint, subfolder: &str) -> Vec<String> {
    let tensors = checkpoint.tensors(subfolder).unwrap().unwrap_or_default();
    let mut names: Vec<_> = tensors.iter().map(|tensor| tensor.name().to_owned()).collect();
    names.sort();
    names
}

#[track_caller]
pub(crate) fn assert_says(error: &impl ToString, words: &str) {
    let message = error.to_string();
    assert!(message.contains(words), "want `{words}` in: {message}");
}
