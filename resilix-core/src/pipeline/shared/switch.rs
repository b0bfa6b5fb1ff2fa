use core::time::Duration;

use crate::config::Tunable;
use crate::policy::{Env, Policy, PolicyMetrics, Refusal, Request, Settlement};
use crate::sync::{AtomicBool, Ordering};
use crate::time::Instant;

/// An optional policy that can be turned on and off while its permits are out.
#[derive(Debug)]
pub struct Switch<P> {
    on: AtomicBool,
    pub(super) policy: P,
}

impl<P> Switch<P> {
    #[inline]
    pub(super) fn get(&self) -> Option<&P> {
        self.on.load(Ordering::Acquire).then_some(&self.policy)
    }

    pub(super) fn new(settings: Option<P::Settings>) -> Self
    where
        P: Tunable,
    {
        Self { on: AtomicBool::new(settings.is_some()), policy: P::live(settings.unwrap_or(P::PLACEHOLDER)) }
    }

    pub(super) fn retune(&self, settings: Option<P::Settings>, now: Instant)
    where
        P: Tunable + Policy,
    {
        if let Some(settings) = settings {
            self.policy.retune(settings, now);
            // What it knew before it was turned off is out of date.
            if self.get().is_none() {
                self.policy.reset();
            }
        }
        self.on.store(settings.is_some(), Ordering::Release);
    }
}

impl<P: Policy> Policy for Switch<P> {
    type Permit = Option<P::Permit>;
    type Snapshot = Option<P::Snapshot>;

    #[inline(always)]
    fn admit(&self, request: &mut Request, env: &mut impl Env) -> Result<Self::Permit, Refusal> {
        self.get().map(|policy| policy.admit(request, env)).transpose()
    }

    #[inline(always)]
    fn settle(&self, permit: Self::Permit, settlement: &Settlement, env: &mut impl Env) {
        if let Some(permit) = permit {
            self.policy.settle(permit, settlement, env);
        }
    }

    fn metrics<'a>(&'a self, now: Instant, report: &mut dyn FnMut(PolicyMetrics<'a>)) {
        if let Some(policy) = self.get() {
            policy.metrics(now, report);
        }
    }

    fn snapshot(&self, now: Instant) -> Self::Snapshot {
        self.get().snapshot(now)
    }

    fn restore(&self, snapshot: &Self::Snapshot, away: Duration, now: Instant) {
        self.get().restore(snapshot, away, now);
    }

    fn reset(&self) {
        self.policy.reset();
    }

    #[inline]
    fn is_timed(&self) -> bool {
        self.get().is_timed()
    }

    fn can_afford(&self, request: &Request) -> bool {
        self.get().can_afford(request)
    }
}

#[cfg(feature = "snapshot")]
impl<P: crate::snapshot::Persist> crate::snapshot::Persist for Switch<P> {
    const MAX_BYTES: usize = P::MAX_BYTES;

    fn records(&self, records: &mut impl crate::snapshot::Records) -> Result<(), crate::SnapshotError> {
        self.get().records(records)
    }
}
