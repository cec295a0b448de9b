//! Finds out what each stage is: its kind, its geometry and its weights.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use stagefit_deploy::{Deploy, Setting};
use stagefit_model::{Checkpoint, Config, Geometry, Tensor, Weights};
use stagefit_sizing::{Kind, Stage, StageWeights};

use crate::catalogue::{PipelineEntry, StageEntry};
use crate::{Error, Inputs};

/// Reads each model, and each folder's headers, once.
pub(crate) struct Models<'a> {
    inputs: &'a Inputs,
    checkpoints: HashMap<String, Checkpoint>,
    tensors: HashMap<(String, String), Option<Vec<Tensor>>>,
    pub(crate) notes: Vec<String>,
}

impl<'a> Models<'a> {
    pub(crate) fn new(inputs: &'a Inputs) -> Self {
        Self { inputs, checkpoints: HashMap::new(), tensors: HashMap::new(), notes: Vec::new() }
    }

    fn open(&mut self, model: &str) -> Result<&Checkpoint, Error> {
        Ok(match self.checkpoints.entry(model.to_owned()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Checkpoint::open(model, &self.inputs.locations)?),
        })
    }

    /// The pipeline's name: the file's `pipeline`, or else the model's type, as in the engine.
    /// Without a model, a file that has kept the name it was shipped under tells it too.
    pub(crate) fn pipeline_name(&mut self, deploy: &Deploy) -> Result<Option<String>, Error> {
        let Inputs { model, catalogue, .. } = self.inputs;
        let checkpoint = model.as_ref().map(|model| self.open(model)).transpose()?;
        let config = checkpoint.map(Checkpoint::config);
        let by_model = config.and_then(|config| catalogue.key_for(config));
        let files = [deploy.path()].into_iter().chain(deploy.bases());
        let by_file = files
            .filter_map(|path| path.file_stem()?.to_str())
            .find_map(|stem| catalogue.key_of(stem));
        let is_language_model = config.is_some_and(|config| Geometry::from_config(config).is_ok());
        let name = deploy.pipeline().or(by_model).or(by_file.filter(|_| !is_language_model));
        Ok(name.map(str::to_owned))
    }

    /// All that is known of `written`, except its settings and devices.
    pub(crate) fn describe(
        &mut self,
        written: &stagefit_deploy::Stage,
        pipeline: Option<&PipelineEntry>,
        is_alone: bool,
    ) -> Result<Stage, Error> {
        let mut stage = Stage::new(written.id);
        let model = self.reachable_model(written)?;
        let name = text(written.model_stage.as_ref());
        let listed = pipeline
            .and_then(|it| name.and_then(|name| it.named(name)).or(it.numbered(written.id)));
        let entry = match (listed, &model) {
            (Some(entry), _) => Some(entry.clone()),
            (None, Some(model)) if is_alone || written.model.is_some() => {
                self.own_entry(model, written)?
            }
            (None, _) => None,
        };
        stage.name = name.map(str::to_owned).or_else(|| entry.as_ref()?.name.clone());
        stage.kind = stated_kind(written).or(entry.as_ref().map(|entry| entry.kind));
        stage.workspace = entry.as_ref().and_then(StageEntry::workspace);
        let given = self.inputs.weights.iter().rfind(|(id, _)| *id == written.id);
        stage.weights = given.map(|&(_, size)| StageWeights::Given(size));
        if let Some((entry, model)) = entry.zip(model) {
            self.read_model(&mut stage, &entry, &model, written)?;
        }
        Ok(stage)
    }

    /// A model that only the file names may be out of reach here. Its stage is then unknown, and
    /// the other stages still get their answer.
    fn reachable_model(
        &mut self,
        written: &stagefit_deploy::Stage,
    ) -> Result<Option<String>, Error> {
        let Some(model) = model_of(written, self.inputs) else { return Ok(None) };
        match self.open(&model) {
            Err(Error::Model(problem)) if written.model.is_some() && problem.is_out_of_reach() => {
                self.notes
                    .push(format!("The model of stage {} was not read: {problem}.", written.id));
                Ok(None)
            }
            other => other.map(|_| Some(model)),
        }
    }

    /// The entry of a stage that has a model to itself.
    fn own_entry(
        &mut self,
        model: &str,
        written: &stagefit_deploy::Stage,
    ) -> Result<Option<StageEntry>, Error> {
        let catalogue = &self.inputs.catalogue;
        let config = self.open(model)?.config();
        if let Some(pipeline) = catalogue.key_for(config).and_then(|name| catalogue.get(name)) {
            return Ok(text(written.model_stage.as_ref())
                .and_then(|name| pipeline.named(name))
                .cloned());
        }
        let kind = match (stated_kind(written), Geometry::from_config(config)) {
            (Some(kind), _) => kind,
            (None, Ok(_)) => Kind::Autoregressive,
            (None, Err(_)) if config.is_diffusion() => Kind::Diffusion,
            (None, Err(problem)) => {
                self.notes.push(format!("Stage {} runs {model}, but {problem}.", written.id));
                return Ok(None);
            }
        };
        Ok(Some(StageEntry::whole_model(kind)))
    }

    fn read_model(
        &mut self,
        stage: &mut Stage,
        entry: &StageEntry,
        model: &str,
        written: &stagefit_deploy::Stage,
    ) -> Result<(), Error> {
        let config = self.config(entry, model, written)?;
        if stage.kind == Some(Kind::Autoregressive) && entry.config.is_some() {
            let section = entry.config.as_deref().unwrap_or_default();
            let read = config.as_ref().ok_or(format!("its config has no `{section}`"));
            match read
                .and_then(|it| Geometry::from_config(it).map_err(|problem| problem.to_string()))
            {
                Ok(geometry) => stage.geometry = Some(geometry),
                Err(problem) => {
                    self.notes.push(format!("Stage {} runs {model}, but {problem}.", stage.id))
                }
            }
        }
        if stage.weights.is_none() {
            let read = self.headers(entry, model, &config.unwrap_or_default())?;
            stage.weights = read.or_else(|| estimate(stage, entry)).map(StageWeights::Tensors);
        }
        Ok(())
    }

    fn config(
        &mut self,
        entry: &StageEntry,
        model: &str,
        written: &stagefit_deploy::Stage,
    ) -> Result<Option<Config>, Error> {
        let checkpoint = self.open(model)?;
        let whole = match &entry.config_folder {
            Some(folder) => checkpoint.config_in(folder)?,
            None => Some(checkpoint.config().clone()),
        };
        let overrides =
            written.get("hf_overrides").map(|node| serde_json::from_value(serde_json::json!(node)));
        Ok(whole.and_then(|mut whole| {
            whole.overlay(&overrides.and_then(Result::ok).unwrap_or_default());
            match entry.config.as_deref() {
                None | Some("") => Some(whole),
                Some(section) => whole.section(section),
            }
        }))
    }

    /// `None` unless every source of the entry has a header, and some tensor matches.
    fn headers(
        &mut self,
        entry: &StageEntry,
        model: &str,
        config: &Config,
    ) -> Result<Option<Weights>, Error> {
        let mut parts = Vec::new();
        for source in &entry.weights {
            let Some(tensors) = self.tensors(model, &source.folder)? else { return Ok(None) };
            let is_wanted = |tensor: &&Tensor| {
                source.prefixes.is_empty()
                    || source.prefixes.iter().any(|it| tensor.name().starts_with(it))
            };
            if tensors.iter().any(|tensor| is_wanted(&tensor)) {
                parts.push(Weights::from_tensors(tensors.iter().filter(is_wanted), config));
            }
        }
        Ok(parts.into_iter().reduce(Weights::and))
    }

    pub(crate) fn tensors(
        &mut self,
        model: &str,
        folder: &str,
    ) -> Result<Option<&[Tensor]>, Error> {
        let key = (model.to_owned(), folder.to_owned());
        if !self.tensors.contains_key(&key) {
            let read = match self.open(model)?.tensors(folder) {
                // The config was at hand, so an estimate is better than no answer.
                Err(problem @ stagefit_model::Error::Network { .. }) => {
                    self.notes.push(format!("The headers of {model} were not read: {problem}."));
                    None
                }
                other => other?,
            };
            self.tensors.insert(key.clone(), read);
        }
        Ok(self.tensors[&key].as_deref())
    }
}

fn text(setting: Option<&Setting<String>>) -> Option<&str> {
    setting.map(|setting| setting.value.as_str())
}

fn model_of(written: &stagefit_deploy::Stage, inputs: &Inputs) -> Option<String> {
    let model = text(written.model.as_ref()).or(inputs.model.as_deref())?;
    let is_remote = !model.contains('@') && !std::path::Path::new(model).exists();
    Some(match written.get("revision").filter(|_| is_remote) {
        Some(revision) => format!("{model}@{}", revision.as_str().unwrap_or("main")),
        None => model.to_owned(),
    })
}

/// Legacy files say what a stage is, by its worker's type or class.
fn stated_kind(written: &stagefit_deploy::Stage) -> Option<Kind> {
    let class = written.get("worker_cls");
    let by_class = || class.as_ref()?.as_str()?.rsplit('.').next();
    match (text(written.stage_type.as_ref()), text(written.worker_type.as_ref()).or_else(by_class))
    {
        (Some("diffusion"), _) => Some(Kind::Diffusion),
        (_, Some("ar" | "GPUARWorker")) => Some(Kind::Autoregressive),
        (_, Some("generation" | "GPUGenerationWorker")) => Some(Kind::Generation),
        _ => None,
    }
}

fn estimate(stage: &Stage, entry: &StageEntry) -> Option<Weights> {
    let others = entry.other_parameters.map(Weights::from_parameters);
    if stage.kind != Some(Kind::Autoregressive) {
        return others;
    }
    let own = Weights::from_geometry(stage.geometry.as_ref()?);
    Some(others.map_or(own, |others| own.and(others)))
}
