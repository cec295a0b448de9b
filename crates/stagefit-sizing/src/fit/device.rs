//! The running account of one pool of memory.

use stagefit_units::{Basis, Bytes, StageId, Verdict};

use crate::footprint::{Amount, combined_error};
use crate::{DeviceKind, DeviceLedger, Entry, Machine, Part, Pool, estimate};

/// A stage, a replica and a rank.
pub(super) type Owner = (StageId, usize, usize);

pub(super) struct Device {
    pub(super) ledger: DeviceLedger,
    /// What stages of an unknown kind would take if they filled their fractions.
    claims: Vec<(Owner, Bytes)>,
}

impl Device {
    pub(super) fn all_of(machine: &Machine) -> Vec<Self> {
        let mut devices: Vec<_> = machine.pools().into_iter().map(Self::new).collect();
        if let Some(host) = machine.host_index() {
            devices[host].take(None, Part::Process, Amount::process(estimate::FRONT_END_PROCESS));
        }
        devices
    }

    fn new((kind, pool): (DeviceKind, &Pool)) -> Self {
        let free = pool.free.min(pool.total);
        let available = free.saturating_sub(pool.reserve);
        let unavailable = [
            entry(None, Part::OtherPrograms, pool.total.saturating_sub(free), Basis::Measured),
            entry(None, Part::Reserve, pool.reserve.min(free), Basis::Exact),
        ];
        let ledger = DeviceLedger {
            name: pool.name.clone(),
            product: pool.product.clone(),
            kind,
            verdict: Verdict::Fits,
            total_bytes: pool.total,
            available_bytes: available,
            used_bytes: Bytes::ZERO,
            margin_bytes: signed(available),
            error_bytes: Bytes::ZERO,
            admission_bytes: None,
            entries: unavailable.into_iter().filter(|entry| entry.bytes > Bytes::ZERO).collect(),
        };
        Self { ledger, claims: Vec::new() }
    }

    /// What the engine finds free. It knows nothing of the reserve.
    pub(super) fn free(&self) -> Bytes {
        (self.ledger.available_bytes + self.ledger.reserve()).saturating_sub(self.ledger.used_bytes)
    }

    fn left(&self) -> Bytes {
        self.ledger.available_bytes.saturating_sub(self.ledger.used_bytes)
    }

    pub(super) fn take(&mut self, owner: Option<Owner>, part: Part, amount: Amount) {
        let ledger = &mut self.ledger;
        ledger.used_bytes += amount.bytes;
        ledger.error_bytes = combined_error(ledger.error_bytes, amount.error);
        ledger.margin_bytes = signed(ledger.available_bytes) - signed(ledger.used_bytes);
        if amount.bytes > Bytes::ZERO {
            ledger.entries.push(entry(owner, part, amount.bytes, amount.basis));
        }
    }

    /// Notes memory that may be taken. It is shown, but no "no" rests on it.
    pub(super) fn claim(&mut self, owner: Owner, bytes: Bytes) {
        self.claims.push((owner, bytes));
    }

    pub(super) fn close(mut self) -> DeviceLedger {
        let mut left = self.left();
        for (owner, wanted) in self.claims {
            let bytes = wanted.min(left);
            left = left.saturating_sub(bytes);
            if bytes > Bytes::ZERO {
                self.ledger.entries.push(entry(
                    Some(owner),
                    Part::Unknown,
                    bytes,
                    Basis::Estimated,
                ));
            }
        }
        self.ledger
    }
}

fn entry(owner: Option<Owner>, part: Part, bytes: Bytes, basis: Basis) -> Entry {
    Entry {
        stage_id: owner.map(|owner| owner.0),
        replica: owner.map(|owner| owner.1),
        rank: owner.map(|owner| owner.2),
        part,
        bytes,
        basis,
    }
}

/// Bytes that can be subtracted. Sizes past 2 EiB are all alike, which leaves room for sums.
pub(crate) fn signed(bytes: Bytes) -> i64 {
    bytes.0.min(1 << 61).cast_signed()
}
