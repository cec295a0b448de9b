use stagefit_model::Dtype;
use stagefit_units::Bytes;

use crate::{DeviceKind, Stage};

/// Memory that stages draw on.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pool {
    /// What reports call it, such as `card 4`.
    pub name: String,
    /// The product, such as `NVIDIA A100`.
    pub product: Option<String>,
    /// What fractions are taken of.
    pub total: Bytes,
    /// What other programs have left.
    pub free: Bytes,
    /// The part of `free` that is kept for the system.
    pub reserve: Bytes,
}

impl Pool {
    /// A pool that is wholly free.
    pub fn new(name: impl Into<String>, total: Bytes) -> Self {
        Self { name: name.into(), product: None, total, free: total, reserve: Bytes::ZERO }
    }
}

/// The memory of a machine, as the engine sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Machine {
    /// Cards with their own memory.
    Discrete {
        /// The visible cards, in the order of their logical numbers.
        cards: Vec<Pool>,
        /// The memory that the processes run in, if it is known.
        host: Option<Pool>,
    },
    /// One GPU that shares the host's memory, as on a Jetson or a GB10.
    Unified(Pool),
    /// No GPU: the engine's CPU backend.
    Cpu {
        /// The host's memory.
        memory: Pool,
        /// The CPUs that stages may be bound to, fastest first.
        cores: Vec<usize>,
        /// The narrowest dtype that the CPU computes in at full speed.
        dtype: Dtype,
    },
}

impl Machine {
    /// Cards in a host of unknown size.
    pub fn cards(cards: Vec<Pool>) -> Self {
        Self::Discrete { cards, host: None }
    }

    /// The pool behind a logical device number. The CPU backend ignores the number.
    pub fn device(&self, logical: usize) -> Option<&Pool> {
        self.index_of(logical).map(|index| self.pools()[index].1)
    }

    /// The device of a stage's first rank.
    pub(crate) fn first_of(&self, stage: &Stage) -> Option<&Pool> {
        self.device(*stage.devices.first()?.first()?)
    }

    pub(crate) fn is_cpu(&self) -> bool {
        matches!(self, Self::Cpu { .. })
    }

    pub(crate) fn card_count(&self) -> usize {
        match self {
            Self::Discrete { cards, .. } => cards.len(),
            Self::Unified(_) => 1,
            Self::Cpu { .. } => 0,
        }
    }

    pub(crate) fn pools(&self) -> Vec<(DeviceKind, &Pool)> {
        match self {
            Self::Discrete { cards, host } => {
                let cards = cards.iter().map(|card| (DeviceKind::Card, card));
                cards.chain(host.iter().map(|host| (DeviceKind::Host, host))).collect()
            }
            Self::Unified(pool) => vec![(DeviceKind::Unified, pool)],
            Self::Cpu { memory, .. } => vec![(DeviceKind::Cpu, memory)],
        }
    }

    /// The place in [`Self::pools`] of a logical device.
    pub(crate) fn index_of(&self, logical: usize) -> Option<usize> {
        if self.is_cpu() { Some(0) } else { (logical < self.card_count()).then_some(logical) }
    }

    /// The place in [`Self::pools`] of the memory that processes run in.
    pub(crate) fn host_index(&self) -> Option<usize> {
        match self {
            Self::Discrete { cards, host } => host.as_ref().map(|_| cards.len()),
            Self::Unified(_) | Self::Cpu { .. } => Some(0),
        }
    }
}
