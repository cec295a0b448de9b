//! From a plan to the edits of a deploy file.

use std::path::Path;

use serde::{Deserialize, Serialize};
use stagefit_deploy::{Deploy, Edit, Update};
use stagefit_sizing::{Change, Goal, Pipeline, Refusal, Setting, Value};
use stagefit_units::Verdict;

use crate::{Error, Problem, SizeReport, settings};

mod draft;
mod equal_split;

pub use draft::Draft;

/// How fractions are chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Strategy {
    /// Each stage gets its floor and the KV cache that it can use.
    Need,
    /// The stages on a card get equal parts of it, as in `configure_stage_memory.py`.
    EqualSplit,
    /// The user chose them.
    Interactive,
}

/// What to size for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SizeOptions {
    /// What the plan is to provide, and what it may touch.
    pub goal: Goal,
    /// By default by need; or an equal split, if nothing at all is known of the stages' models.
    pub strategy: Option<Strategy>,
    /// The new value of `async_chunk`.
    pub streaming: Option<bool>,
}

/// Where new settings go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination<'a> {
    /// Into the file itself.
    InPlace,
    /// Into a copy of the file at this path.
    Copy(&'a Path),
    /// Into a new file at this path that has the file as its base.
    Overlay(&'a Path),
}

/// New settings that have not been written.
#[derive(Clone, Debug)]
pub struct Proposal {
    /// The settings, and how the pipeline fits with them.
    pub report: SizeReport,
    pub(crate) file: Deploy,
    pub(crate) updates: Vec<Update>,
}

impl Proposal {
    /// The edit that makes the settings true, unless there is a refusal or no file to edit.
    pub fn edit(&self, destination: Destination) -> Result<Option<Edit>, Error> {
        if self.report.refusal.is_some() || self.report.report.config.is_none() {
            return Ok(None);
        }
        Ok(Some(match destination {
            Destination::InPlace => self.file.edit(&self.updates)?,
            Destination::Copy(path) => self.file.edit_to(&self.updates, path)?,
            Destination::Overlay(path) => self.file.overlay(&self.updates, path)?,
        }))
    }

    /// The text of the file as it was read.
    pub fn original_text(&self) -> &str {
        self.file.text()
    }
}

impl Problem {
    /// Chooses settings. That nothing fits is an answer, and not an error: see
    /// [`SizeReport::refusal`].
    pub fn size(&self, options: &SizeOptions) -> Result<Proposal, Error> {
        if options.strategy == Some(Strategy::EqualSplit) {
            return self.split_equally(options);
        }
        self.check_streaming(options.streaming)?;
        match stagefit_sizing::size(&self.pipeline, &self.hardware.machine, &options.goal) {
            Ok(plan) => self.propose(&plan.pipeline, options.streaming, Strategy::Need, plan.notes),
            Err(Refusal::Invalid(error)) => Err(error.into()),
            Err(Refusal::Unknown { .. }) if options.strategy.is_none() && self.knows_no_model() => {
                self.split_for_want_of_a_model(options)
            }
            Err(unknown @ Refusal::Unknown { .. }) => {
                Err(Error::CannotSize { problem: unknown.to_string() })
            }
            Err(refusal) => self.refuse(&refusal, &options.goal),
        }
    }

    pub(crate) fn check_streaming(&self, streaming: Option<bool>) -> Result<(), Error> {
        let refused = self.non_streaming_pipeline().filter(|_| streaming == Some(true));
        refused
            .map_or(Ok(()), |pipeline| Err(Error::CannotStream { pipeline: pipeline.to_owned() }))
    }

    fn knows_no_model(&self) -> bool {
        let weighs_nothing = self.pipeline.stages.iter().all(|stage| stage.weights.is_none());
        weighs_nothing && self.inputs.model.is_none() && self.inputs.calibration.is_none()
    }

    /// What `configure_stage_memory.py` does without `--model`; but a split that is known not to
    /// fit is written only if it was asked for by name.
    fn split_for_want_of_a_model(&self, options: &SizeOptions) -> Result<Proposal, Error> {
        let mut proposal = self.split_equally(options)?;
        let report = &mut proposal.report;
        report.remarks.push(
            "No model is named, so each card is split equally. With --model, each stage gets what it needs.".to_owned(),
        );
        if report.report.fit.verdict == Verdict::DoesNotFit {
            report.refusal = Some("an equal split does not fit".to_owned());
        }
        Ok(proposal)
    }

    fn refuse(&self, refusal: &Refusal, goal: &Goal) -> Result<Proposal, Error> {
        let works = |goal: Goal| {
            stagefit_sizing::size(&self.pipeline, &self.hardware.machine, &goal).is_ok()
        };
        let relaxed = |relax: fn(&mut Goal)| {
            let mut goal = *goal;
            relax(&mut goal);
            works(goal)
        };
        let ways = [
            (relaxed(|goal| goal.may_move = true), "stages may move to other cards (--allow-move)"),
            (
                relaxed(|goal| goal.may_shorten = true),
                "max_model_len may be shortened (--allow-shorten)",
            ),
            (
                relaxed(|goal| goal.concurrency = None),
                "fewer requests are asked for (--concurrency)",
            ),
            (
                relaxed(|goal| goal.headroom = stagefit_units::Bytes::ZERO),
                "less is kept free (--headroom)",
            ),
        ];
        let remarks =
            ways.iter().filter(|way| way.0).map(|way| format!("There is a plan if {}.", way.1));
        let mut proposal = self.propose(&self.pipeline, None, Strategy::Need, remarks.collect())?;
        proposal.report.refusal = Some(refusal.to_string());
        if let Refusal::Short { shortfall, least, .. } = refusal {
            let headroom = goal.headroom;
            proposal.report.refusal = Some(format!("{refusal} of leaving {headroom} free"));
            proposal.report.least.clone_from(least);
            proposal.report.shortfall_bytes = Some(*shortfall);
        }
        Ok(proposal)
    }

    /// The proposal to give the stages the settings of `planned`.
    pub(crate) fn propose(
        &self,
        planned: &Pipeline,
        streaming: Option<bool>,
        strategy: Strategy,
        remarks: Vec<String>,
    ) -> Result<Proposal, Error> {
        let changes = Change::between(&self.pipeline, planned, &self.hardware.machine);
        let mut updates: Vec<Update> = changes.iter().map(update).collect();
        updates.extend(self.unset_cpu_pool(&changes)?);
        let written = self.deploy.async_chunk();
        if let Some(streaming) = streaming.filter(|&on| !written.is_set() || on != written.value) {
            updates.push(Update::new("async_chunk", streaming)?);
        }
        let after = self.updated(&updates)?;
        let report = SizeReport {
            report: after.fit()?,
            strategy,
            refusal: None,
            shortfall_bytes: None,
            least: Vec::new(),
            changes,
            remarks,
            gpus: self.hardware.gpus.clone(),
            before: self.summary()?,
            after: after.summary()?,
            written: None,
            backup: None,
            diff: None,
        };
        let updates = self.inputs.overrides.iter().cloned().chain(updates).collect();
        Ok(Proposal { report, file: self.file.clone(), updates })
    }

    /// The variable would outrank a new `kv_cache_memory_bytes`. Empty, the engine passes over it.
    fn unset_cpu_pool(&self, changes: &[Change]) -> Result<Vec<Update>, Error> {
        let name = settings::CPU_POOL_VARIABLE;
        let is_outranked = |stage: &stagefit_deploy::Stage| {
            settings::variable(stage, &self.inputs.environment, name).is_some()
                && changes
                    .iter()
                    .any(|it| it.stage_id == stage.id && it.setting == Setting::KvCacheMemoryBytes)
        };
        let stages = self.deploy.stages()?.into_iter().filter(is_outranked);
        Ok(stages.map(|stage| Update::stage(stage.id, &format!("env.{name}"), "")).collect())
    }
}

pub(crate) fn update(change: &Change) -> Update {
    let (id, key) = (change.stage_id, change.setting.key());
    match &change.to {
        Value::Flag(flag) => Update::stage(id, key, *flag),
        Value::Count(count) => Update::stage(id, key, *count),
        Value::Fraction(fraction) => Update::stage(id, key, *fraction),
        Value::Text(text) => Update::stage(id, key, text.as_str()),
    }
}
