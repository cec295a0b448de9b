//! What each rank of a stage takes as it starts.

use stagefit_units::{Basis, Bytes};

use super::device::{Device, Owner, signed};
use crate::footprint::{Amount, Footprint};
use crate::{Engine, Limits, Machine, Part, Stage};

/// What a stage gets when less is free than its fraction asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Grant {
    /// As in the engine.
    WhatIsFree,
    /// All of it, so that a device's margin shows the whole shortfall.
    WhatIsAsked,
}

/// A stage after its start.
pub(super) struct Started<'a> {
    pub(super) stage: &'a Stage,
    pub(super) limits: Limits,
    /// One for each pipeline rank.
    pub(super) footprints: Vec<Footprint>,
    /// The ranks whose device exists.
    pub(super) ranks: Vec<Rank>,
}

pub(super) struct Rank {
    pub(super) device: usize,
    pub(super) footprint: usize,
    /// Its fraction of the device.
    pub(super) asked: Bytes,
    /// What was free when the engine looked.
    pub(super) free: Bytes,
    /// What it sizes its pool from, unless the pool is set directly or it has none.
    pub(super) budget: Option<Bytes>,
    /// Negative if the floor is over the budget, and an upper bound if the floor is unknown.
    pub(super) pool: i64,
}

impl Started<'_> {
    /// The rank whose pool holds the fewest requests. The engine gives every rank that many blocks.
    pub(super) fn worst(&self) -> Option<&Rank> {
        let requests = |rank: &&Rank| {
            let request = self.footprints[rank.footprint].request;
            rank.pool as f64 / request.map_or(1.0, |request| request.0 as f64)
        };
        self.ranks.iter().min_by(|a, b| requests(a).total_cmp(&requests(b)))
    }
}

pub(super) fn start<'a>(
    stage: &'a Stage,
    engine: Engine,
    machine: &Machine,
    grant: Grant,
    devices: &mut [Device],
) -> Started<'a> {
    let limits = Limits::of(stage, engine, machine);
    let footprints = Footprint::of_ranks(stage, engine, machine);
    let mut ranks = Vec::new();
    for (replica, logicals) in stage.devices.iter().enumerate() {
        for (number, &logical) in logicals.iter().enumerate() {
            let Some(index) = machine.index_of(logical) else { continue };
            let owner = (stage.id, replica, number);
            let which = number / stage.settings.tensor_parallel_size as usize % footprints.len();
            let footprint = &footprints[which];
            if let Some(host) = machine.host_index() {
                devices[host].take(Some(owner), Part::Process, footprint.host);
            }
            let device = &mut devices[index];
            let asked = device.ledger.total_bytes.scale(limits.gpu_memory_utilization);
            let free = device.free().saturating_sub(footprint.context.bytes);
            let fixed_pool = stage.settings.kv_cache_memory_bytes.filter(|_| stage.has_cache());
            let granted = if grant == Grant::WhatIsFree { asked.min(free) } else { asked };
            let budget = (stage.has_cache() && fixed_pool.is_none()).then_some(granted);
            let pool = match budget {
                Some(budget) => signed(budget) - signed(footprint.floor().bytes),
                None => fixed_pool.map_or(0, signed),
            };
            let rank = Rank { device: index, footprint: which, asked, free, budget, pool };
            charge(device, owner, stage, footprint, &rank);
            ranks.push(rank);
        }
    }
    Started { stage, limits, footprints, ranks }
}

fn charge(device: &mut Device, owner: Owner, stage: &Stage, footprint: &Footprint, rank: &Rank) {
    for (part, mut amount, in_budget) in footprint.parts() {
        if in_budget && rank.budget.is_some() {
            // An error here moves the pool, and not what the device holds.
            amount.error = Bytes::ZERO;
        }
        device.take(Some(owner), part, amount);
    }
    let floor = footprint.floor();
    let (part, basis) = match rank.budget {
        None => (Part::KvCache, Basis::Exact),
        Some(_) if footprint.floor_is_known() => (Part::KvCache, floor.basis),
        Some(_) => (Part::Unknown, Basis::Estimated),
    };
    device.take(Some(owner), part, Amount::certain(Bytes(rank.pool.max(0) as u64), basis));
    if !stage.has_cache() && !footprint.missing(stage).is_empty() {
        device.claim(owner, rank.asked.saturating_sub(floor.bytes));
    }
}
