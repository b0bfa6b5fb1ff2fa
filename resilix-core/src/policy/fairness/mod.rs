//! Tenant fairness without quotas.

mod ledger;

use core::num::NonZeroU32;
use core::time::Duration;

pub use ledger::FairnessSnapshot;
use ledger::Ledger;

use super::{Env, Policy, PolicyMetrics, Refusal, Request, Settlement};
use crate::Verdict;
use crate::sync::Lock;
use crate::time::Instant;

/// Works out how far each call's tenant is above an equal share, and notes it in
/// [`Request::excess`]. It never refuses: the limits after it shed such calls first, and only under
/// pressure.
///
/// A tenant's share is that of attempts in flight or of recent use, whichever is further above
/// equal. Use is the cost of its attempts, charged as they settle, and halves after 32 attempts for
/// each tenant. It follows the `TENANTS` heaviest, however many appear, and never loses one that has
/// more than 1 in `TENANTS` of the use.
#[derive(Debug)]
pub struct FairnessPolicy<const TENANTS: usize = 64> {
    ledger: Lock<Ledger<TENANTS>>,
}

/// Admission by a [`FairnessPolicy`].
#[derive(Debug)]
pub struct FairnessPermit {
    tenant: Option<NonZeroU32>,
    cost: u32,
    /// Whether the ledger had room to count it as in flight.
    held: bool,
}

impl<const TENANTS: usize> FairnessPolicy<TENANTS> {
    /// A policy that has seen no tenant.
    pub const fn new() -> Self {
        Self { ledger: Lock::new(Ledger::new()) }
    }

    #[inline(never)]
    fn admit_tenant(&self, tenant: NonZeroU32, request: &mut Request) -> bool {
        let standing = self.ledger.with(|ledger| ledger.begin(tenant.get()));
        (request.excess, request.slots_if_equal) = (standing.excess, standing.slots_if_equal);
        standing.held
    }

    #[inline(never)]
    fn settle_tenant(&self, tenant: NonZeroU32, held: bool, cost: Option<u32>) {
        self.ledger.with(|ledger| {
            if let Some(cost) = cost {
                ledger.charge(tenant.get(), cost);
            }
            if held {
                ledger.end(tenant.get());
            }
        });
    }
}

impl<const TENANTS: usize> Default for FairnessPolicy<TENANTS> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const TENANTS: usize> Policy for FairnessPolicy<TENANTS> {
    type Permit = FairnessPermit;
    type Snapshot = FairnessSnapshot<TENANTS>;

    #[inline]
    fn admit(&self, request: &mut Request, _: &mut impl Env) -> Result<FairnessPermit, Refusal> {
        let held = request.tenant.is_some_and(|tenant| self.admit_tenant(tenant, request));
        Ok(FairnessPermit { tenant: request.tenant, cost: request.cost, held })
    }

    #[inline]
    fn settle(&self, permit: FairnessPermit, settlement: &Settlement, _: &mut impl Env) {
        if let Some(tenant) = permit.tenant {
            let sent = settlement.verdict() != Verdict::Rejected;
            self.settle_tenant(
                tenant,
                permit.held,
                sent.then(|| settlement.true_cost().unwrap_or(permit.cost)),
            );
        }
    }

    fn metrics<'a>(&'a self, _: Instant, report: &mut dyn FnMut(PolicyMetrics<'a>)) {
        report(PolicyMetrics::Fairness { tenants: self.ledger.with(|ledger| ledger.tenants()) });
    }

    fn snapshot(&self, _: Instant) -> Self::Snapshot {
        self.ledger.with(|ledger| ledger.snapshot())
    }

    fn restore(&self, snapshot: &Self::Snapshot, _: Duration, _: Instant) {
        self.ledger.with(|ledger| ledger.restore(snapshot));
    }

    fn reset(&self) {
        self.ledger.with(Ledger::forget_use);
    }

    #[inline]
    fn is_timed(&self) -> bool {
        false
    }
}
