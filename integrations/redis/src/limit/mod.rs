//! A rate limit that all processes share.

mod account;
mod ledger;
mod rate;

use std::sync::Arc;
use std::time::Duration;

use account::Account;
use ledger::Decision;
pub use rate::FleetRate;
use resilix_core::policy::{
    Env, PolicyMetrics, RateLimitPermit, RateLimitPolicy, Refusal, Request, Settlement, Wait,
};
use resilix_core::time::Instant;
use resilix_core::{ErrorKind, EventKind, Policy, RateLimit, Verdict};

use crate::link::Task;
use crate::{Error, Redis};

/// A policy that draws on a token bucket in Redis. It is made by [`Redis::rate_limit`], and its
/// clones are one limit.
///
/// Each attempt that the pipeline's other policies admit takes its cost from the bucket. It waits
/// one round trip for that, which it shares with the process's other calls; it holds no permit
/// meanwhile, and the wait is not latency. If the bucket is empty, it fails with
/// [`ErrorKind::RateLimited`] and the time to come back, or waits if the pipeline has a queue.
///
/// A hedge, a dry run and a permit taken with `now` cannot wait. They are admitted on the bucket's
/// last known level and charged afterwards, which keeps the rate but lets each process burst.
///
/// Its snapshot is that of the local limit.
#[derive(Clone, Debug)]
pub struct FleetLimit(Arc<Parts>);

#[derive(Debug)]
struct Parts {
    name: Box<str>,
    account: Arc<Account>,
    local: RateLimitPolicy,
    _orders: Task,
}

/// Admission by a [`FleetLimit`].
#[derive(Debug)]
pub struct FleetPermit(Paid);

#[derive(Debug)]
enum Paid {
    Fleet { cost: u32 },
    Locally(RateLimitPermit),
}

impl FleetLimit {
    pub(crate) fn new(redis: &Redis, name: &str, rate: FleetRate, local: RateLimit) -> Result<Self, Error> {
        rate.validate()?;
        let (local, key) = (local.build()?, redis.namespace.key("rate", [name])?);
        let account = Arc::new(Account::new(rate));
        let orders = redis.link.runtime.spawn(account.clone().send_orders(redis.link.clone(), key));
        Ok(Self(Arc::new(Parts { name: name.into(), account, local, _orders: Task(orders) })))
    }
}

impl Policy for FleetLimit {
    type Permit = FleetPermit;
    type Snapshot = <RateLimitPolicy as Policy>::Snapshot;

    fn admit(&self, request: &mut Request, env: &mut impl Env) -> Result<FleetPermit, Refusal> {
        let Parts { account, local, .. } = &*self.0;
        if request.cost > account.rate.burst {
            return Err(Refusal::new(ErrorKind::CostTooHigh, Wait::No));
        }
        let waker = env.waker();
        match account.change(|ledger, now| ledger.admit(request, waker, now)) {
            Decision::Admit => Ok(FleetPermit(Paid::Fleet { cost: request.cost })),
            Decision::Await(limit) => Err(Refusal::new(ErrorKind::RateLimited, Wait::ForAnswer(limit))),
            Decision::Refuse(wait) => Err(Refusal::new(ErrorKind::RateLimited, Wait::For(wait))),
            Decision::AskLocally => {
                env.emit(EventKind::StoreFailed);
                local.admit(request, env).map(|permit| FleetPermit(Paid::Locally(permit)))
            }
        }
    }

    fn settle(&self, permit: FleetPermit, settlement: &Settlement, env: &mut impl Env) {
        match permit.0 {
            Paid::Locally(permit) => self.0.local.settle(permit, settlement, env),
            Paid::Fleet { cost } => {
                let sent = settlement.verdict() != Verdict::Rejected;
                let true_cost = if sent { settlement.true_cost().unwrap_or(cost) } else { 0 };
                if true_cost != cost {
                    self.0
                        .account
                        .change(|ledger, now| ledger.correct(i64::from(cost) - i64::from(true_cost), now));
                }
            }
        }
    }

    fn metrics<'a>(&'a self, now: Instant, report: &mut dyn FnMut(PolicyMetrics<'a>)) {
        let Parts { name, account, local, .. } = &*self.0;
        let mut named =
            |available, capacity| report(PolicyMetrics::RateLimit { quota: Some(name), available, capacity });
        match account.with(|ledger, now| (!ledger.is_away(now)).then(|| ledger.available(now))) {
            Some(available) => named(account.rate.burst.min(available as u32), account.rate.burst),
            None => local.metrics(now, &mut |metrics| {
                if let PolicyMetrics::RateLimit { available, capacity, .. } = metrics {
                    named(available, capacity);
                }
            }),
        }
    }

    fn snapshot(&self, now: Instant) -> Self::Snapshot {
        self.0.local.snapshot(now)
    }

    fn restore(&self, snapshot: &Self::Snapshot, away: Duration, now: Instant) {
        self.0.local.restore(snapshot, away, now);
    }

    fn reset(&self) {
        self.0.local.reset();
    }

    fn is_timed(&self) -> bool {
        false
    }
}
