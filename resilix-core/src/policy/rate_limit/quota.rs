use core::time::Duration;

use crate::policy::settlement::TrueCosts;
use crate::policy::{Env, Policy, PolicyMetrics, Refusal, Request, Settlement};
use crate::time::Instant;

/// A rate limit with a name and a cost of its own, such as tokens a minute beside requests a minute.
#[derive(Debug)]
pub struct Quota<N, P> {
    name: N,
    index: usize,
    policy: P,
}

impl<N, P> Quota<N, P> {
    /// Makes `policy` a pipeline's quota number `index`, counted from 0 and below
    /// [`MAX_QUOTAS`](crate::policy::MAX_QUOTAS). With any other index each call costs it 1.
    pub const fn new(name: N, index: usize, policy: P) -> Self {
        Self { name, index, policy }
    }

    #[inline]
    fn cost_of(&self, request: &Request) -> u32 {
        request.quota_costs.get(self.index).copied().unwrap_or(1)
    }

    pub(crate) fn policy(&self) -> &P {
        &self.policy
    }
}

impl<N: AsRef<str>, P> Quota<N, P> {
    /// The name by which a call gives its cost.
    pub fn name(&self) -> &str {
        self.name.as_ref()
    }
}

impl<N: AsRef<str>, P: Policy> Policy for Quota<N, P> {
    type Permit = P::Permit;
    type Snapshot = P::Snapshot;

    // Out of line, since every heap pipeline has room for three quotas and few have one.
    #[inline(never)]
    fn admit(&self, request: &mut Request, env: &mut impl Env) -> Result<P::Permit, Refusal> {
        let own_cost = self.cost_of(request);
        let cost = core::mem::replace(&mut request.cost, own_cost);
        let admitted = self.policy().admit(request, env);
        request.cost = cost;
        admitted
    }

    #[inline(never)]
    fn settle(&self, permit: P::Permit, settlement: &Settlement, env: &mut impl Env) {
        let mut true_costs = TrueCosts::UNKNOWN;
        if let Some(cost) = settlement.true_costs.get(self.index.saturating_add(1)) {
            true_costs.set(0, cost);
        }
        self.policy.settle(permit, &Settlement { true_costs, ..*settlement }, env);
    }

    fn metrics<'a>(&'a self, now: Instant, report: &mut dyn FnMut(PolicyMetrics<'a>)) {
        self.policy.metrics(now, &mut |mut metrics| {
            if let PolicyMetrics::RateLimit { quota, .. } = &mut metrics {
                *quota = Some(self.name());
            }
            report(metrics);
        });
    }

    fn snapshot(&self, now: Instant) -> P::Snapshot {
        self.policy.snapshot(now)
    }

    fn restore(&self, snapshot: &P::Snapshot, away: Duration, now: Instant) {
        self.policy.restore(snapshot, away, now);
    }

    fn reset(&self) {
        self.policy.reset();
    }

    #[inline]
    fn is_timed(&self) -> bool {
        self.policy.is_timed()
    }

    fn can_afford(&self, request: &Request) -> bool {
        self.policy.can_afford(&request.with_cost(self.cost_of(request)))
    }
}
