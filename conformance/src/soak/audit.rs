//! The promises, checked from outside the pipeline. Each check panics if its promise is broken.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::time::Duration;

use resilix_core::EventKind;
use resilix_core::policy::PolicyMetrics;

use crate::sim;

#[derive(Clone, Copy, Debug)]
pub(super) struct Rate {
    pub(super) limit: u32,
    pub(super) period: Duration,
    pub(super) burst: Option<u32>,
}

/// The limits in force.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    pub(super) timeout: Option<Duration>,
    pub(super) bulkhead: Option<u32>,
    pub(super) rate: Option<Rate>,
    pub(super) quota: Option<Rate>,
    pub(super) adaptive: bool,
    pub(super) dry_run: bool,
}

/// How many keys the cache is asked for.
pub(super) const KEYS: u32 = 4;

pub(super) struct Audit(RefCell<Books>);

struct Books {
    limits: Limits,
    /// Attempts in flight that the bulkhead admitted.
    in_bulkhead: u32,
    /// For the rate limit and the quota.
    spending: [Spending; 2],
    /// Where the clock's last jump landed.
    landed_at: Option<Duration>,
    /// Calls that have begun, less those reported as finished.
    unfinished: i64,
    /// Attempts that were reported as started, less those reported as settled.
    unsettled: i64,
    /// How often each key has been invalidated.
    versions: [u32; KEYS as usize],
}

/// The costs of the attempts in the last period.
#[derive(Default)]
struct Spending {
    recent: VecDeque<(Duration, u32)>,
    total: u32,
}

impl Spending {
    fn spend(&mut self, cost: u32, rate: Rate) {
        let now = sim::now();
        while let Some((_, cost)) = self.recent.pop_front_if(|(time, _)| *time + rate.period <= now) {
            self.total -= cost;
        }
        self.recent.push_back((now, cost));
        self.total += cost;
        let total = self.total;
        assert!(total <= rate.limit + rate.burst.unwrap_or(0), "{total} was spent in one period of {rate:?}");
    }
}

impl Audit {
    pub(super) fn new(limits: Limits) -> Self {
        let spending = Default::default();
        Self(RefCell::new(Books {
            limits,
            in_bulkhead: 0,
            spending,
            landed_at: None,
            unfinished: 0,
            unsettled: 0,
            versions: [0; _],
        }))
    }

    pub(super) fn limits(&self) -> Limits {
        self.0.borrow().limits
    }

    /// Rate limits are audited afresh from here, as after a reset.
    pub(super) fn restart(&self, limits: Limits) {
        let mut books = self.0.borrow_mut();
        (books.limits, books.spending) = (limits, Default::default());
    }

    pub(super) fn note_jump(&self) {
        self.0.borrow_mut().landed_at = Some(sim::now());
    }

    pub(super) fn version(&self, key: u32) -> u32 {
        self.0.borrow().versions[key as usize]
    }

    pub(super) fn note_invalidation(&self, key: u32) {
        self.0.borrow_mut().versions[key as usize] += 1;
    }

    pub(super) fn begin_call(&self) {
        self.0.borrow_mut().unfinished += 1;
    }

    pub(super) fn count(&self, event: EventKind) {
        let mut books = self.0.borrow_mut();
        match event {
            EventKind::Attempt { .. } => books.unsettled += 1,
            EventKind::Settled { .. } => books.unsettled -= 1,
            EventKind::Finished { .. } => books.unfinished -= 1,
            _ => {}
        }
    }

    /// Checks an attempt that has just been admitted, with its costs for the rate limit and quota.
    pub(super) fn admit(&self, costs: [u32; 2]) -> InFlight<'_> {
        let books = &mut *self.0.borrow_mut();
        let limits = books.limits;
        if limits.dry_run {
            return InFlight(None);
        }
        for ((spending, rate), cost) in books.spending.iter_mut().zip([limits.rate, limits.quota]).zip(costs)
        {
            rate.inspect(|&rate| spending.spend(cost, rate));
        }
        InFlight(limits.bulkhead.map(|limit| {
            assert!(books.in_bulkhead < limit, "an attempt passed a full bulkhead of {limit}");
            books.in_bulkhead += 1;
            self
        }))
    }

    /// Only a jump of the clock excuses being late.
    pub(super) fn check_by(&self, due: Option<Duration>, what: &str) {
        let now = sim::now();
        if let Some(due) = due.filter(|&due| now > due && self.0.borrow().landed_at != Some(now)) {
            panic!("{what}, by {:?}", now - due);
        }
    }

    pub(super) fn check_idle(&self, metrics: PolicyMetrics<'_>) {
        if let PolicyMetrics::Bulkhead { in_flight: held, .. }
        | PolicyMetrics::Limiter { in_flight: held, .. }
        | PolicyMetrics::Breaker { probes: held, .. }
        | PolicyMetrics::Queue { waiting: held, .. } = metrics
        {
            assert!(held == 0, "every call has ended, and something is still held: {metrics:?}");
        }
    }

    pub(super) fn check_balance(&self) {
        let Books { unfinished, unsettled, .. } = *self.0.borrow();
        assert_eq!(
            (unfinished, unsettled),
            (0, 0),
            "each call must finish once, and each attempt settle once"
        );
    }
}

/// An attempt's place in the audit's own bulkhead.
pub(super) struct InFlight<'a>(Option<&'a Audit>);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        if let Some(audit) = self.0 {
            audit.0.borrow_mut().in_bulkhead -= 1;
        }
    }
}
