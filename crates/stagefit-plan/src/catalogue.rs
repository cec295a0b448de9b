//! What the stages of each pipeline are, which a deploy file does not say.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use stagefit_model::Config;
use stagefit_sizing::{Kind, Workspace};
use stagefit_units::{Bytes, StageId};

use crate::Error;

const SCHEMA: u32 = 1;
const SIZE_LIMIT: Bytes = Bytes::mib(1);

/// Pipelines by the name that a deploy file's `pipeline` or a model's `model_type` gives them.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Catalogue {
    #[serde(rename = "schema")]
    _schema: Option<u32>,
    pipelines: BTreeMap<String, PipelineEntry>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PipelineEntry {
    /// Other names that select it: model types, and the classes in a model's config.
    #[serde(default)]
    aliases: Vec<String>,
    /// Whether its stages can hand each other chunks.
    pub(crate) streams: Option<bool>,
    /// In the order of their ids, from 0.
    pub(crate) stages: Vec<StageEntry>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct StageEntry {
    pub(crate) name: Option<String>,
    pub(crate) kind: Kind,
    /// The sub-folder that holds the stage's own `config.json`.
    pub(crate) config_folder: Option<String>,
    /// The section of the config that describes the stage; empty for the whole.
    pub(crate) config: Option<String>,
    #[serde(default)]
    pub(crate) weights: Vec<WeightSource>,
    /// The parameters that the config does not account for, for when no header can be read.
    pub(crate) other_parameters: Option<u64>,
    workspace: Option<Bytes>,
    #[serde(default)]
    graphs: Bytes,
}

/// The tensors of a folder whose names start with a prefix; all of them, without prefixes.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct WeightSource {
    pub(crate) folder: String,
    pub(crate) prefixes: Vec<String>,
}

/// The pipelines of vLLM-Omni.
impl Default for Catalogue {
    fn default() -> Self {
        serde_yaml::from_str(include_str!("../data/pipelines.yaml"))
            .expect("the catalogue is valid")
    }
}

impl Catalogue {
    /// Adds the entries of a YAML file of at most 1 MiB. They replace those of the same name.
    pub fn add_file(&mut self, path: &Path) -> Result<(), Error> {
        #[derive(Deserialize)]
        #[serde(expecting = "a mapping with `schema` and `pipelines`")]
        struct Versioned {
            schema: Option<u32>,
        }
        let Versioned { schema } = stagefit_files::read_yaml(path, SIZE_LIMIT)?;
        if let Some(schema) = schema.filter(|&schema| schema > SCHEMA) {
            return Err(Error::NewerSchema { path: path.to_owned(), schema });
        }
        self.pipelines.extend(stagefit_files::read_yaml::<Self>(path, SIZE_LIMIT)?.pipelines);
        Ok(())
    }

    pub(crate) fn get(&self, name: &str) -> Option<&PipelineEntry> {
        self.pipelines.get(self.key_of(name)?)
    }

    /// The name of the pipeline that goes by `name`.
    pub(crate) fn key_of(&self, name: &str) -> Option<&str> {
        let by_alias =
            || self.pipelines.iter().find(|(_, it)| it.aliases.iter().any(|a| a == name));
        self.pipelines.get_key_value(name).or_else(by_alias).map(|(key, _)| key.as_str())
    }

    /// The name of the pipeline that the engine chooses for a model.
    pub(crate) fn key_for(&self, config: &Config) -> Option<&str> {
        let key = config.names().find_map(|name| self.key_of(name))?;
        let is_mute = config.flag("enable_audio_output") == Some(false);
        self.key_of(&format!("{key}_thinker_only")).filter(|_| is_mute).or(Some(key))
    }
}

impl PipelineEntry {
    pub(crate) fn named(&self, name: &str) -> Option<&StageEntry> {
        self.stages.iter().find(|stage| stage.name.as_deref() == Some(name))
    }

    pub(crate) fn numbered(&self, id: StageId) -> Option<&StageEntry> {
        self.stages.get(id.0 as usize)
    }
}

impl StageEntry {
    /// A stage that is the whole of its model.
    pub(crate) fn whole_model(kind: Kind) -> Self {
        Self {
            name: None,
            kind,
            config_folder: None,
            config: Some(String::new()),
            weights: vec![WeightSource::default()],
            other_parameters: None,
            workspace: None,
            graphs: Bytes::ZERO,
        }
    }

    pub(crate) fn workspace(&self) -> Option<Workspace> {
        Some(Workspace { activation: self.workspace?, graphs: self.graphs })
    }
}
