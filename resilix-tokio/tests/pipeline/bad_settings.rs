//! A bad setting fails construction, and names its field.

use std::time::Duration;

use resilix_tokio::{Backoff, Breaker, Budget, Bulkhead, Hedge, Jitter, Queue, RateLimit, Retry};

use crate::support::*;

#[test]
fn each_bad_setting_names_its_field() {
    let backoff = |backoff| builder().retry(Retry::attempts(3).backoff(backoff));
    let budget = |budget| builder().retry(Retry::attempts(3).budget(budget));
    let owner = builder().build().unwrap();
    for (builder, field) in [
        (builder().timeout(Duration::ZERO), "timeout"),
        (builder().timeout(Duration::MAX), "timeout"),
        (builder().attempt_timeout(secs(366 * 86_400)), "attempt_timeout"),
        (builder().retry(Retry::attempts(0)), "retry.attempts"),
        (builder().retry(Retry::attempts(u32::MAX)), "retry.attempts"),
        (builder().retry(Retry::attempts(3).max_hint(Duration::ZERO)), "retry.max_hint"),
        (backoff(Backoff::exponential(Duration::ZERO)), "retry.backoff.initial"),
        (backoff(Backoff::constant(Duration::MAX)), "retry.backoff.initial"),
        (backoff(Backoff::linear(secs(2)).cap(secs(1))), "retry.backoff.initial"),
        (backoff(Backoff::linear(secs(2)).cap(Duration::MAX)), "retry.backoff.cap"),
        (backoff(Backoff::linear(secs(1)).factor(2.0)), "retry.backoff.factor"),
        (backoff(Backoff::exponential(secs(1)).factor(f32::NAN)), "retry.backoff.factor"),
        (backoff(Backoff::exponential(secs(1)).factor(101.0)), "retry.backoff.factor"),
        (backoff(Backoff::constant(secs(1)).jitter(Jitter::Decorrelated)), "retry.backoff.jitter"),
        (budget(Budget::new().capacity(0)), "retry.budget.capacity"),
        (budget(Budget::new().percent(1_001)), "retry.budget.percent"),
        (budget(Budget::new().refill_every(Duration::ZERO)), "retry.budget.refill_every"),
        (builder().retry(Retry::attempts(3).without_budget()).share_budget(&owner), "share_budget"),
        (builder().hedge(Hedge::after(Duration::ZERO)), "hedge.after"),
        (builder().breaker(Breaker::new().open_for(Duration::ZERO)), "breaker.open_for"),
        (builder().bulkhead(Bulkhead::new(0)), "bulkhead.limit"),
        (builder().rate_limit(RateLimit::per_second(5).burst(0)), "rate_limit.burst"),
        (builder().queue(Queue::new(0)), "queue.capacity"),
        (builder().queue(Queue::new(1).timeout(Duration::ZERO)), "queue.timeout"),
    ] {
        assert_eq!(builder.build().unwrap_err().field(), field);
    }
}

#[test]
fn the_message_gives_the_value_and_what_is_allowed() {
    let message = |builder: resilix_tokio::pipeline::Builder<_>| builder.build().unwrap_err().to_string();
    assert_eq!(
        message(builder().retry(Retry::attempts(101))),
        "retry.attempts is 101, but must be from 1 to 100"
    );
    assert_eq!(
        message(builder().timeout(Duration::ZERO)),
        "timeout is 0ns, but must be from 1ns to 365 days"
    );
    assert_eq!(
        message(builder().timeout(secs(1)).attempt_timeout(secs(2))),
        "attempt_timeout is 2s, but must be at most timeout, which is 1s"
    );
}

#[tokio::test(start_paused = true)]
async fn the_largest_settings_are_accepted_and_work() {
    let year = secs(365 * 86_400);
    let retry = Retry::attempts(100).backoff(Backoff::exponential(ms(1)).factor(100.0).cap(year));
    let pipeline = builder().timeout(year).attempt_timeout(year).retry(retry).build().unwrap();
    let report = pipeline.call(fail).report().await;
    assert!(report.attempts > 5 && report.elapsed < year);
}
