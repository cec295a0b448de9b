//! A deploy file, its models and a machine, gathered into one question.

use std::env;
use std::path::Path;

use stagefit_deploy::{Deploy, EngineVersion, Options, Update};
use stagefit_model::Locations;
use stagefit_sizing::{Engine, Flavour, Pipeline, Stage, StageWeights, Version};
use stagefit_units::{Basis, Bytes, StageId};

use crate::catalogue::PipelineEntry;
use crate::models::Models;
use crate::report::{SCHEMA, Summary};
use crate::{Calibration, Catalogue, Error, FitReport, Hardware, settings};

/// Plain vLLM is a pipeline of one stage, whose settings all come as overrides.
const PLAIN_VLLM: &str = "stages:\n  - stage_id: 0\n";

/// What is known beside the deploy file and the machine.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Inputs {
    /// The model of every stage that names none: a folder, or a name on the hub.
    pub model: Option<String>,
    /// Stages' weights over all their ranks, in place of the model's.
    pub weights: Vec<(StageId, Bytes)>,
    /// Settings that outrank the file's.
    pub overrides: Vec<Update>,
    /// The engine's release. By default that of the calibration, or else the latest.
    pub engine_version: Option<EngineVersion>,
    /// The entry of `platforms` that applies. By default `cuda` or `cpu`, as the machine is.
    pub platform: Option<String>,
    /// Whether the stages start side by side.
    pub parallel_start: bool,
    /// What the stages of each pipeline are.
    pub catalogue: Catalogue,
    /// Measurements that replace estimates.
    pub calibration: Option<Calibration>,
    /// Where models are looked for.
    pub locations: Locations,
    /// The variables that the engine will be started with.
    pub environment: Vec<(String, String)>,
}

/// No model, the built-in catalogue, and this process's environment.
impl Default for Inputs {
    fn default() -> Self {
        let set = |name: &str| Some((name.to_owned(), env::var(name).ok()?));
        Self {
            model: None,
            weights: Vec::new(),
            overrides: Vec::new(),
            engine_version: None,
            platform: None,
            parallel_start: false,
            catalogue: Catalogue::default(),
            calibration: None,
            locations: Locations::from_env(),
            environment: settings::VARIABLES.into_iter().filter_map(set).collect(),
        }
    }
}

impl Inputs {
    pub(crate) fn options(&self, hardware: &Hardware) -> Options {
        let logged = || self.calibration.as_ref()?.engine_version();
        Options::default()
            .platform(self.platform.as_deref().unwrap_or(hardware.platform()))
            .engine_version(self.engine_version.or_else(logged).unwrap_or_default())
    }
}

/// A pipeline on a machine, ready to be asked whether it [fits](Self::fit), or to be
/// [sized](Self::size).
#[derive(Clone, Debug)]
pub struct Problem {
    /// The file as it is on disk.
    pub(crate) file: Deploy,
    /// The file with the overrides.
    pub(crate) deploy: Deploy,
    pub(crate) pipeline: Pipeline,
    pub(crate) name: Option<String>,
    pub(crate) hardware: Hardware,
    pub(crate) inputs: Inputs,
    notes: Vec<String>,
}

impl Problem {
    /// vLLM-Omni with the deploy file at `path`.
    pub fn load(path: &Path, hardware: Hardware, inputs: &Inputs) -> Result<Self, Error> {
        Self::new(Deploy::load(path, &inputs.options(&hardware))?, hardware, inputs)
    }

    /// vLLM-Omni with `deploy`, on the platform and the release that it was read for.
    pub fn new(deploy: Deploy, hardware: Hardware, inputs: &Inputs) -> Result<Self, Error> {
        Self::gather(Engine::omni(), deploy, hardware, inputs)
    }

    /// Plain vLLM, with the model and the overrides of `inputs`.
    pub fn plain_vllm(hardware: Hardware, inputs: &Inputs) -> Result<Self, Error> {
        let deploy = Deploy::parse(PLAIN_VLLM, "the flags", &inputs.options(&hardware))?;
        Self::gather(Engine::vllm(), deploy, hardware, inputs)
    }

    fn gather(
        mut engine: Engine,
        file: Deploy,
        hardware: Hardware,
        inputs: &Inputs,
    ) -> Result<Self, Error> {
        engine.version = file.engine_version().to_string().parse().unwrap_or(Version::LATEST);
        engine.parallel_start = inputs.parallel_start;
        let deploy = overridden(&file, &inputs.overrides)?;
        let written = deploy.stages()?;
        check_ids(&deploy, &written, inputs)?;

        let mut models = Models::new(inputs);
        let name = models.pipeline_name(&deploy)?;
        let entry = name.as_ref().and_then(|name| inputs.catalogue.get(name));
        let describe = |stage| models.describe(stage, entry, written.len() == 1);
        let stages: Vec<Stage> = written.iter().map(describe).collect::<Result<_, _>>()?;
        let mut notes = models.notes;
        for (written, stage) in written.iter().zip(&stages) {
            notes.extend(settings::caveats(written, stage.geometry.as_ref()));
        }

        let pipeline = Pipeline::new(engine, stages);
        let mut problem =
            Self { file, deploy, pipeline, name, hardware, inputs: inputs.clone(), notes };
        problem.read_settings()?;
        if let Some(calibration) = &inputs.calibration {
            let stages = &mut problem.pipeline.stages;
            problem.notes.extend(calibration.apply(stages, &problem.hardware.machine)?);
        }
        problem.notes.extend(note_on_estimated_weights(&problem.pipeline.stages));
        Ok(problem)
    }

    fn read_settings(&mut self) -> Result<(), Error> {
        for (stage, written) in self.pipeline.stages.iter_mut().zip(self.deploy.stages()?) {
            stage.settings =
                settings::read(&written, &self.inputs.environment, self.hardware.is_cpu())?;
            stage.devices = settings::devices(&written, &self.hardware)?;
        }
        Ok(())
    }

    /// The same models and machine, with `updates` made to the file.
    pub(crate) fn updated(&self, updates: &[Update]) -> Result<Self, Error> {
        let mut problem = Self { deploy: overridden(&self.deploy, updates)?, ..self.clone() };
        problem.read_settings()?;
        Ok(problem)
    }

    /// Whether the pipeline fits as it is written.
    pub fn fit(&self) -> Result<FitReport, Error> {
        let is_omni = self.pipeline.engine.flavour == Flavour::Omni;
        let mut notes = self.notes.clone();
        if is_omni {
            notes.extend(self.doubts());
        }
        notes.extend(self.hardware.notes.iter().cloned());
        Ok(FitReport {
            schema: SCHEMA,
            fit: stagefit_sizing::fit(&self.pipeline, &self.hardware.machine)?,
            config: is_omni.then(|| self.file.path().to_owned()),
            model: self.inputs.model.clone(),
            pipeline: self.name.clone(),
            hardware: self.hardware.name.clone(),
            engine: self.pipeline.engine,
            notes,
        })
    }

    /// The machine.
    pub fn hardware(&self) -> &Hardware {
        &self.hardware
    }

    /// The main settings as they are written.
    pub fn summary(&self) -> Result<Summary, Error> {
        Summary::of(&self.deploy, &self.pipeline.stages)
    }

    fn entry(&self) -> Option<&PipelineEntry> {
        self.inputs.catalogue.get(self.name.as_ref()?)
    }

    /// The pipeline's name, if it is known not to stream.
    pub(crate) fn non_streaming_pipeline(&self) -> Option<&str> {
        self.name
            .as_deref()
            .filter(|_| self.entry().is_some_and(|entry| entry.streams == Some(false)))
    }

    /// What is wrong with the file beside its memory.
    fn doubts(&self) -> Vec<String> {
        let mut doubts: Vec<String> =
            self.deploy.warnings().iter().map(ToString::to_string).collect();
        if let Some(name) =
            self.non_streaming_pipeline().filter(|_| self.deploy.async_chunk().value)
        {
            doubts.push(format!(
                "The engine rejects async_chunk for {name}, which cannot stream; set it to false."
            ));
        }
        let listed = |id| self.pipeline.stages.iter().any(|stage| stage.id == StageId(id));
        let ids = 0..self.entry().map_or(0, |entry| entry.stages.len() as u32);
        doubts.extend(ids.filter(|&id| !listed(id)).map(|id| {
            format!(
                "The pipeline has a stage {id} that the file does not list. It is not counted here."
            )
        }));
        doubts
    }
}

fn note_on_estimated_weights(stages: &[Stage]) -> Option<String> {
    let is_estimated = |stage: &&Stage| match stage.weights {
        Some(StageWeights::Tensors(weights)) => {
            weights.basis() == Basis::Estimated && stage.measured.weights.is_none()
        }
        _ => false,
    };
    let named: Vec<String> = stages.iter().filter(is_estimated).map(Stage::to_string).collect();
    (!named.is_empty()).then(|| {
        format!(
            "Weights are estimated from the config, for want of safetensors headers: {}.",
            named.join(", ")
        )
    })
}

fn overridden(deploy: &Deploy, updates: &[Update]) -> Result<Deploy, Error> {
    Ok(if updates.is_empty() { deploy.clone() } else { deploy.edit(updates)?.deploy().clone() })
}

fn check_ids(
    deploy: &Deploy,
    stages: &[stagefit_deploy::Stage],
    inputs: &Inputs,
) -> Result<(), Error> {
    if stages.is_empty() {
        return Err(Error::NoStages { path: deploy.path().to_owned() });
    }
    let ids: Vec<StageId> = stages.iter().map(|stage| stage.id).collect();
    let Some(&(id, _)) = inputs.weights.iter().find(|(id, _)| !ids.contains(id)) else {
        return Ok(());
    };
    let known: Vec<String> = ids.iter().map(StageId::to_string).collect();
    Err(Error::NoSuchStage { id, known: known.join(", ") })
}
