//! What one rank of a stage takes, from files, measurements and estimates.

use std::iter::Sum;

use stagefit_model::CacheLayout;
use stagefit_units::{Basis, Bytes};

use crate::{Engine, Limits, Machine, Part, Settings, Stage, StageWeights};

mod prediction;

use prediction::Rank;

/// How far each kind of estimate may be off, as a fraction of itself.
const WEIGHTS_ERROR: f64 = 0.05;
const ACTIVATION_ERROR: f64 = 0.25;
const PROCESS_ERROR: f64 = 0.3;
const GRAPHS_ERROR: f64 = 0.4;
const WORKSPACE_ERROR: f64 = 0.5;

/// A figure with its error.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Amount {
    pub(crate) bytes: Bytes,
    pub(crate) basis: Basis,
    pub(crate) error: Bytes,
}

impl Amount {
    pub(crate) const NONE: Self = Self::certain(Bytes::ZERO, Basis::Exact);

    pub(crate) const fn certain(bytes: Bytes, basis: Basis) -> Self {
        Self { bytes, basis, error: Bytes::ZERO }
    }

    pub(crate) fn process(bytes: Bytes) -> Self {
        Self::estimated(bytes, PROCESS_ERROR)
    }

    fn estimated(bytes: Bytes, error: f64) -> Self {
        Self { bytes, basis: Basis::Estimated, error: bytes.scale(error) }
    }
}

impl Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::NONE, |all, one| Self {
            bytes: all.bytes + one.bytes,
            basis: all.basis.max(one.basis),
            error: combined_error(all.error, one.error),
        })
    }
}

/// Separate estimates seldom all err the same way, so their errors add in quadrature.
pub(crate) fn combined_error(a: Bytes, b: Bytes) -> Bytes {
    Bytes((a.0 as f64).hypot(b.0 as f64) as u64)
}

/// One rank, without its KV pool. `None` is unknown.
#[derive(Clone, Debug)]
pub(crate) struct Footprint {
    pub(crate) weights: Option<Amount>,
    pub(crate) activation: Option<Amount>,
    pub(crate) overhead: Amount,
    pub(crate) graphs: Option<Amount>,
    pub(crate) context: Amount,
    /// What its processes take of the host's memory, beside the above.
    pub(crate) host: Amount,
    pub(crate) layout: Option<CacheLayout>,
    /// The KV bytes of one request of the longest length.
    pub(crate) request: Option<Bytes>,
    /// The block that the engine never hands out.
    null_block: Bytes,
    graphs_in_budget: bool,
}

impl Footprint {
    /// One footprint for each pipeline rank. Tensor ranks are alike.
    pub(crate) fn of_ranks(stage: &Stage, engine: Engine, machine: &Machine) -> Vec<Self> {
        let of_rank = |index: u64| {
            let predict = |settings: &Settings, device: Option<Bytes>| {
                let limits = Limits::under(settings, stage, engine, machine, device);
                let device =
                    device.or(machine.first_of(stage).map(|it| it.total)).unwrap_or_default();
                let index = index.min(settings.pipeline_parallel_size - 1);
                Rank { stage, settings, limits, engine, on_cpu: machine.is_cpu(), device, index }
                    .predict()
            };
            let now = predict(&stage.settings, None);
            match &stage.measured.settings {
                Some(then) => now.calibrated(stage, &predict(then, stage.measured.device)),
                None => now.calibrated(stage, &now),
            }
        };
        (0..stage.settings.pipeline_parallel_size).map(of_rank).collect()
    }

    /// The known parts on the device, and whether the stage's fraction pays for each.
    pub(crate) fn parts(&self) -> impl Iterator<Item = (Part, Amount, bool)> {
        [
            (Part::Weights, self.weights, true),
            (Part::Activation, self.activation, true),
            (Part::Overhead, Some(self.overhead), true),
            (Part::Graphs, self.graphs, self.graphs_in_budget),
            (Part::Context, Some(self.context), false),
        ]
        .into_iter()
        .filter_map(|(part, amount, in_budget)| Some((part, amount?, in_budget)))
    }

    /// What the fraction must cover before any KV; a lower bound if a part is unknown.
    pub(crate) fn floor(&self) -> Amount {
        self.parts().filter(|part| part.2).map(|part| part.1).sum()
    }

    /// The least pool that holds `requests` requests of the longest length.
    pub(crate) fn pool_for(&self, requests: u64) -> Option<Bytes> {
        Some(self.request? * requests + self.null_block)
    }

    pub(crate) fn floor_is_known(&self) -> bool {
        self.weights.is_some() && self.activation.is_some()
    }

    /// The names of the figures that are missing.
    pub(crate) fn missing(&self, stage: &Stage) -> Vec<&'static str> {
        let figures = [
            ("kind", stage.kind.is_some()),
            ("weights", self.weights.is_some()),
            (
                if stage.has_cache() { "activation" } else { "workspace" },
                self.activation.is_some() || stage.kind.is_none(),
            ),
            ("KV bytes per token", self.request.is_some() || !stage.has_cache()),
        ];
        figures.into_iter().filter(|(_, known)| !known).map(|(name, _)| name).collect()
    }

    /// Puts measurements in place of predictions. `then` is the prediction for the measured run:
    /// where the settings have since moved it, the measurement moves in proportion.
    fn calibrated(&self, stage: &Stage, then: &Self) -> Self {
        let measured = &stage.measured;
        let carry = |seen: Option<Bytes>, then: Option<Amount>, now: Option<Amount>| {
            let Some(seen) = seen else { return now };
            match then.zip(now) {
                Some((then, now)) if then.bytes == Bytes::ZERO || now.bytes == Bytes::ZERO => {
                    Some(now)
                }
                Some((then, now)) if then.bytes != now.bytes => {
                    let scaled = seen.scale(now.bytes.fraction_of(then.bytes));
                    Some(Amount::estimated(scaled, now.error.fraction_of(now.bytes)))
                }
                None if now.is_some_and(|now| now.bytes == Bytes::ZERO) => now,
                _ => Some(Amount::certain(seen, Basis::Measured)),
            }
        };
        let mut rank = self.clone();
        if !matches!(stage.weights, Some(StageWeights::Given(_))) {
            rank.weights = carry(measured.weights, then.weights, self.weights);
        }
        rank.graphs = carry(measured.graphs, then.graphs, self.graphs);
        rank.overhead = carry(measured.overhead, Some(then.overhead), Some(self.overhead))
            .unwrap_or(self.overhead);
        // An engine that budgets for graphs may count them in the peak that it prints.
        let activation = if self.graphs_in_budget {
            then.implied_activation(stage).or(measured.activation)
        } else {
            measured.activation.or_else(|| then.implied_activation(stage))
        };
        rank.activation = carry(activation, then.activation, self.activation);
        if let Some(activation) = rank.activation.as_mut().filter(|_| measured.may_rise) {
            activation.error = activation.error.max(activation.bytes.scale(ACTIVATION_ERROR));
        }
        rank
    }

    /// What a run's budget leaves after its pool and its other parts.
    fn implied_activation(&self, stage: &Stage) -> Option<Bytes> {
        let measured = &stage.measured;
        let bytes = |amount: Option<Amount>| amount.map(|amount| amount.bytes);
        let graphs = measured.graphs.or(bytes(self.graphs)).filter(|_| self.graphs_in_budget);
        let itemised = measured.weights.or(bytes(self.weights))?
            + measured.overhead.unwrap_or(self.overhead.bytes)
            + graphs.unwrap_or_default();
        Some(measured.beside_pool?.saturating_sub(itemised))
    }
}
