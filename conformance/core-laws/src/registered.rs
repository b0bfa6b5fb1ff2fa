//! One function for each of the core's policies, which checks it under several settings.

#![allow(non_snake_case, reason = "each function has the name of its policy")]

use std::marker::PhantomData;
use std::time::Duration;

use resilix_core::pipeline::{Host, Shared};
use resilix_core::policy::{self, RateLimitPolicy as Limit};
use resilix_core::time::ManualClock;
use resilix_core::{Breaker, Budget, Bulkhead, Hedge, Policy, Pushback, RateLimit, Throttler};

use crate::Cases;

const SECOND: Duration = Duration::from_secs(1);

pub(crate) fn BreakerPolicy(cases: &mut Cases) {
    let touchy = Breaker::new().consecutive_failures(3).open_for(SECOND / 10).max_open_for(SECOND * 5);
    for breaker in [
        Breaker::new(),
        touchy.by_failure_rate(false),
        touchy.probes(3).probe_timeout(SECOND).successes_to_close(2),
        touchy.successes_to_close(1).ramp_for(SECOND * 20),
        touchy.by_consecutive_failures(false).window_calls(6).window(SECOND * 3).slow_after(SECOND),
    ] {
        cases.check(|| breaker.build().unwrap());
    }
}

pub(crate) fn BulkheadPolicy(cases: &mut Cases) {
    for bulkhead in [Bulkhead::new(1), Bulkhead::new(10), Bulkhead::new(20).reserve_percent(90)] {
        cases.check(|| bulkhead.build().unwrap());
    }
}

pub(crate) fn FairnessPolicy(cases: &mut Cases) {
    cases.check(policy::FairnessPolicy::<64>::new);
    cases.check(policy::FairnessPolicy::<4>::new);
    cases.check(policy::FairnessPolicy::<0>::new);
}

/// It has no public name, so it is picked out of a service pipeline's policies.
pub(crate) fn FairnessOnDemand(cases: &mut Cases) {
    type Order<A, F, B, C, D, E, G> = PhantomData<(A, (F, B, C), D, E, G)>;
    fn check<A, F: Policy + Default, B, C, D, E, G>(cases: &mut Cases, _: Order<A, F, B, C, D, E, G>) {
        cases.check(F::default);
    }
    check(cases, PhantomData::<<Shared<&ManualClock> as Host>::Policy>);
}

pub(crate) fn PushbackPolicy(cases: &mut Cases) {
    for pushback in [Pushback::new(), Pushback::new().cap(SECOND / 2)] {
        cases.check(|| pushback.build().unwrap());
    }
}

pub(crate) fn Quota(cases: &mut Cases) {
    cases.check(|| policy::Quota::new("tokens", 0, RateLimit::per_second(5).build().unwrap()));
    cases.check(|| policy::Quota::new("tokens", 2, RateLimit::per_second(5).burst(3).build().unwrap()));
}

pub(crate) fn RateLimitPolicy(cases: &mut Cases) {
    for limit in [
        RateLimit::per_second(1),
        RateLimit::per_second(10),
        RateLimit::per_minute(100),
        RateLimit::per_second(7).burst(5),
        RateLimit::per_minute(1).burst(50).reserve_percent(0),
        RateLimit::per_second(u32::MAX).burst(u32::MAX),
        RateLimit::per(1_000_003, SECOND * 86_400).burst(1_000_000),
    ] {
        cases.check(|| limit.build().unwrap());
    }
    cases.check(|| Limit::<_, 3>::from_source(RateLimit::per_second(20)));
    cases.check(|| Limit::<_, 0>::from_source(RateLimit::per_second(20).burst(4)));
}

pub(crate) fn ThrottlerPolicy(cases: &mut Cases) {
    let eager = Throttler::new().multiplier_percent(110).minimum_calls(1).max_refusal_percent(50);
    for throttler in [Throttler::new(), eager, eager.window(SECOND * 2)] {
        cases.check(|| throttler.build().unwrap());
    }
}

pub(crate) fn LimiterPolicy(cases: &mut Cases) {
    let default = policy::AdaptiveLimit::new();
    for limit in [default, default.burst(4), default.min(2).max(6).burst(3)] {
        cases.check(|| limit.build().unwrap());
    }
}

pub(crate) fn BudgetPolicy(cases: &mut Cases) {
    for budget in
        [Budget::new(), Budget::new().capacity(5), Budget::new().capacity(20).refill_every(SECOND * 60)]
    {
        cases.check(|| budget.build().unwrap());
    }
}

pub(crate) fn HedgePolicy(cases: &mut Cases) {
    for hedge in [Hedge::new(), Hedge::after(SECOND)] {
        cases.check(|| hedge.build().unwrap());
    }
}
