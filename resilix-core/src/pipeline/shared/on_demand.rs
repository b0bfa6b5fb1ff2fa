use core::time::Duration;
use std::boxed::Box;
use std::sync::OnceLock;

use crate::policy::{
    Env, FairnessPermit, FairnessPolicy, FairnessSnapshot, Policy, PolicyMetrics, Refusal, Request,
    Settlement,
};
use crate::time::Instant;

/// Tenant fairness, whose ledger is large and is made when a call first names a tenant.
#[derive(Debug, Default)]
pub struct FairnessOnDemand(OnceLock<Box<FairnessPolicy>>);

impl FairnessOnDemand {
    fn made(&self) -> &FairnessPolicy {
        self.0.get_or_init(Box::default)
    }

    fn get(&self) -> Option<&FairnessPolicy> {
        self.0.get().map(Box::as_ref)
    }
}

impl Policy for FairnessOnDemand {
    type Permit = Option<FairnessPermit>;
    type Snapshot = FairnessSnapshot;

    #[inline]
    fn admit(&self, request: &mut Request, env: &mut impl Env) -> Result<Self::Permit, Refusal> {
        request.tenant.map(|_| self.made().admit(request, env)).transpose()
    }

    #[inline]
    fn settle(&self, permit: Self::Permit, settlement: &Settlement, env: &mut impl Env) {
        if let Some(permit) = permit {
            self.made().settle(permit, settlement, env);
        }
    }

    fn metrics<'a>(&'a self, now: Instant, report: &mut dyn FnMut(PolicyMetrics<'a>)) {
        // An empty ledger is as good as none, or a rejected permit would leave a trace by making it.
        let Some(policy) = self.get() else { return };
        policy.metrics(now, &mut |metrics| {
            if metrics != (PolicyMetrics::Fairness { tenants: 0 }) {
                report(metrics);
            }
        });
    }

    fn snapshot(&self, now: Instant) -> FairnessSnapshot {
        self.get().snapshot(now).unwrap_or_else(|| FairnessPolicy::new().snapshot(now))
    }

    fn restore(&self, snapshot: &FairnessSnapshot, away: Duration, now: Instant) {
        if *snapshot != self.snapshot(now) {
            self.made().restore(snapshot, away, now);
        }
    }

    fn reset(&self) {
        self.get().reset();
    }

    #[inline]
    fn is_timed(&self) -> bool {
        false
    }
}

#[cfg(feature = "snapshot")]
impl crate::snapshot::Persist for FairnessOnDemand {
    const MAX_BYTES: usize = <FairnessPolicy>::MAX_BYTES;

    fn records(&self, records: &mut impl crate::snapshot::Records) -> Result<(), crate::SnapshotError> {
        records.record(crate::snapshot::FAIRNESS, self)
    }
}
