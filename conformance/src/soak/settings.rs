//! Random settings, in which each policy is as likely to be left out as not.

use std::time::Duration;

use resilix_core::{
    AdaptiveLimit, Backoff, Breaker, Budget, Bulkhead, Hedge, Jitter, Pushback, Queue, RateLimit, Retry,
    Settings, Throttler,
};

use super::audit::{Limits, Rate};
use super::{Loaded, between, chance, maybe, pick};
use crate::sim::Cache;

pub(super) const VALID: &str = "drawn settings are valid";
pub(super) const QUOTA: &str = "tokens";

/// Gives the settings, and the limits in them for the audit.
pub(super) fn draw(unit: Duration) -> (Settings, Limits) {
    let time = |low, high| unit.mul_f64(between(low, high));
    let count = |low, high| between(low, high) as u32;
    let rate =
        || Rate { limit: count(1.0, 300.0), period: time(1.0, 50.0), burst: maybe(0.5, || count(1.0, 50.0)) };
    let limits = Limits {
        timeout: maybe(0.6, || time(1.0, 100.0)),
        bulkhead: maybe(0.5, || count(1.0, 40.0)),
        rate: maybe(0.35, rate),
        quota: maybe(0.2, rate),
        adaptive: chance(0.4),
        dry_run: chance(0.03),
    };
    let rate_limit = |Rate { limit, period, burst }| {
        let window = RateLimit::per(limit, period);
        burst.map_or(window, |burst| window.burst(burst))
    };

    let mut settings = Settings::default();
    settings.timeout = limits.timeout;
    settings.attempt_timeout = maybe(0.5, || time(0.5, 20.0).min(limits.timeout.unwrap_or(Duration::MAX)));
    settings.retry = maybe(0.7, || retry(unit));
    settings.hedge = maybe(0.5, || Hedge::after(time(0.1, 4.0))).unwrap_or_default();
    settings.pushback = maybe(0.3, || Pushback::new().cap(time(1.0, 20.0)));
    settings.breaker = maybe(0.5, || breaker(unit));
    settings.throttler = maybe(0.4, || Throttler::new().window(time(1000.0, 5000.0)));
    settings.adaptive_limit = limits.adaptive.then(AdaptiveLimit::new);
    settings.bulkhead = limits.bulkhead.map(Bulkhead::new);
    settings.rate_limit = limits.rate.map(rate_limit);
    // A running pipeline cannot gain or lose a quota, so a vast one stands for none.
    let vast = RateLimit::per_second(1_000_000_000).burst(1_000_000_000);
    settings.quotas.insert(QUOTA.into(), limits.quota.map_or(vast, rate_limit));
    settings.queue = maybe(0.6, || {
        let queue = Queue::new(count(1.0, 200.0));
        maybe(0.4, || queue.timeout(time(0.2, 20.0))).unwrap_or(queue)
    });
    settings.dry_run = limits.dry_run;
    (settings, limits)
}

pub(super) fn cache(unit: Duration) -> Cache<u32, Loaded> {
    let time = |low, high| unit.mul_f64(between(low, high));
    let mut cache = Cache::builder().capacity(1 + pick(40) as usize).ttl(time(0.5, 50.0));
    if chance(0.5) {
        cache = cache.stale_while_revalidate(time(0.5, 50.0));
    }
    if chance(0.5) {
        cache = cache.stale_if_error(time(0.5, 50.0));
    }
    cache.join_within(time(1.0, 200.0)).build().expect(VALID)
}

fn retry(unit: Duration) -> Retry {
    let delay = unit.mul_f64(between(0.1, 4.0));
    let backoff = match pick(5) {
        0 => Backoff::none(),
        1 => Backoff::constant(delay).jitter(Jitter::None),
        2 => Backoff::linear(delay).jitter(Jitter::Equal).cap(8 * delay),
        3 => Backoff::exponential(delay).jitter(Jitter::Decorrelated).cap(8 * delay),
        _ => Backoff::exponential(delay).cap(8 * delay),
    };
    let forever = chance(0.1);
    let retry = if forever { Retry::forever() } else { Retry::attempts(1 + pick(5)) }.backoff(backoff);
    let retry = if chance(0.3) { retry.idempotent_only() } else { retry };
    // With no budget and no end, retries would outnumber the calls by thousands.
    if !forever && chance(0.3) {
        return retry.without_budget();
    }
    retry.budget(Budget::new().capacity(1 + pick(100)).refill_every(unit.mul_f64(between(0.5, 20.0))))
}

fn breaker(unit: Duration) -> Breaker {
    let open = unit.mul_f64(between(1.0, 30.0));
    let breaker = Breaker::new().consecutive_failures(1 + pick(12)).open_for(open).max_open_for(4 * open);
    let breaker = breaker.probes(1 + pick(3)).probe_timeout(unit.mul_f64(between(1.0, 30.0)));
    let breaker = if chance(0.3) { breaker.slow_after(2 * unit) } else { breaker };
    if chance(0.3) { breaker.ramp_for(open) } else { breaker }
}
