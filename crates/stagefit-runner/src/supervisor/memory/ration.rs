//! How much CPU time walks of the page tables may take.

use std::time::{Duration, Instant};

use stagefit_units::Bytes;

use crate::supervisor::sys::thread_cpu_time;

/// The share of one core that walks get in the long run.
const SHARE: f64 = 0.001;
/// What they may take at once, so that a short run is measured well.
const ALLOWANCE_S: f64 = 0.06;
const USUAL_COST_S_PER_GIB: f64 = 0.012;
/// The pause while a walk is urgent, in multiples of the last walk's cost. It doubles
/// each time that a walk finds nothing new.
const SHORTEST_PAUSE: f64 = 10.0;

/// Why a walk is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Need {
    /// The tree has run, and some changes leave no sign.
    Routine,
    /// Only the estimate of private memory is in doubt, which follows page faults between walks.
    Check,
    /// There are signs that the estimate is off, where the tree may be at its peak.
    Doubt,
    /// The limit lies between the estimate and the most that the tree may hold, or it has locked pages.
    Urgent,
    Now,
}

pub(super) struct Ration {
    /// The CPU time that was left after the last walk. A walk may overdraw it.
    credit_s: f64,
    last_walk: Instant,
    last_cost_s: f64,
    last_resident: Bytes,
    pause: f64,
}

impl Ration {
    pub(super) fn new() -> Self {
        Self {
            credit_s: ALLOWANCE_S,
            last_walk: Instant::now(),
            last_cost_s: 0.0,
            last_resident: Bytes::ZERO,
            pause: SHORTEST_PAUSE,
        }
    }

    /// `resident` is the sum of the resident sizes, all of which a walk passes over.
    pub(super) fn allows(&self, need: Need, resident: Bytes) -> bool {
        let growth = resident.saturating_sub(self.last_resident);
        let cost_s = self.last_cost_s + growth.as_gib() * USUAL_COST_S_PER_GIB;
        let has_paused = self.last_walk.elapsed().as_secs_f64() >= self.last_cost_s * self.pause;
        let credit_s = self.credit_for(cost_s);
        // The last walk was of a tree of about this size, and found what was expected.
        let is_borne_out = self.pause > SHORTEST_PAUSE && growth <= self.last_resident;
        match need {
            Need::Routine => credit_s - cost_s >= ALLOWANCE_S / 2.0,
            Need::Check if is_borne_out => credit_s >= cost_s,
            Need::Check | Need::Doubt => credit_s > 0.0,
            Need::Urgent => credit_s > 0.0 || has_paused,
            Need::Now => true,
        }
    }

    /// Pays for a walk that began at `start` of this thread's CPU time.
    pub(super) fn charge(&mut self, start: Duration, resident: Bytes, found_news: bool) {
        let cost_s = thread_cpu_time().saturating_sub(start).as_secs_f64();
        // Walks that could not wait must not put the others off for ever.
        self.credit_s = (self.credit_for(cost_s) - cost_s).max(-cost_s);
        self.last_walk = Instant::now();
        self.last_cost_s = cost_s;
        self.last_resident = resident;
        self.pause = if found_news { SHORTEST_PAUSE } else { self.pause * 2.0 };
    }

    /// Credit is saved up no further than the next walks need.
    fn credit_for(&self, cost_s: f64) -> f64 {
        let earned_s = self.last_walk.elapsed().as_secs_f64() * SHARE;
        (self.credit_s + earned_s).min(ALLOWANCE_S + 2.0 * cost_s)
    }
}
