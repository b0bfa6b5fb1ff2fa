//! A static pipeline decides as one on the heap does.

use std::cell::RefCell;
use std::collections::HashSet;
use std::time::Duration;

use embassy_time::{Instant, Timer};
use futures_util::future::join_all;
use resilix_embassy::pipeline::{Builder, Fixed, Handle, Host, Pipeline};
use resilix_embassy::random::{Random, SeededRandom};
use resilix_embassy::{
    AdaptiveLimit, Breaker, Bulkhead, Embassy, Event, EventKind, Hedge, Outcome, Plan, Priority, Pushback,
    Queue, RateLimit, Retry, Throttler, Verdict,
};

use crate::driver::run;

thread_local!(static LOG: RefCell<Vec<(Instant, EventKind)>> = const { RefCell::new(Vec::new()) });

fn log(event: &Event<'_>) {
    LOG.with_borrow_mut(|log| log.push((Instant::now(), event.kind)));
}

/// The two builders have the same words.
macro_rules! with_everything {
    ($builder:expr) => {
        $builder
            .timeout(Duration::from_secs(2))
            .attempt_timeout(Duration::from_millis(300))
            .retry(Retry::attempts(3))
            .hedge(Hedge::after(Duration::from_millis(30)))
            .pushback(Pushback::new())
            .breaker(Breaker::new().open_for(Duration::from_secs(1)))
            .throttler(Throttler::new())
            .adaptive_limit(AdaptiveLimit::new())
            .bulkhead(Bulkhead::new(4))
            .rate_limit(RateLimit::per_second(40))
            .quota("bytes", RateLimit::per_second(200).burst(50))
            .queue(Queue::new(3))
            .observer(&log)
    };
}

/// Nine callers, and an upstream that is sick for five seconds in every twenty.
fn events(pipeline: &Pipeline<impl Handle>) -> Vec<(Instant, EventKind)> {
    let dice = RefCell::new(SeededRandom::new(3));
    let roll = |sides: u32| dice.borrow_mut().draw() % sides;
    let upstream = async || {
        let latency = if roll(30) == 0 { 500 } else { 5 + roll(40) };
        Timer::after_millis(latency.into()).await;
        match (Instant::now().as_secs() % 20 >= 15, roll(8)) {
            (true, 0) => Err(Outcome::new(Verdict::Overload).retry_after(Duration::from_millis(50))),
            (true, _) => Err(Verdict::Transient.into()),
            (false, _) => Ok(()),
        }
    };
    let caller = async |tenant: u64| {
        while Instant::now().as_secs() < 60 {
            let priority = [Priority::Critical, Priority::Degraded, Priority::Bulk][roll(3) as usize];
            let call = pipeline.call(|_| upstream()).tenant(tenant / 4).priority(priority);
            let call = call.cost_of("bytes", roll(8)).idempotent().hedge();
            let _ = call.classify(|result| result.err().unwrap_or(Verdict::Success.into())).await;
            Timer::after_millis(roll(300).into()).await;
        }
    };
    run(join_all((0..9).map(caller)));
    LOG.take()
}

#[test]
fn the_same_settings_and_draws_give_the_same_events() {
    resilix_embassy::pipeline! {
        static FIXED = with_everything!(Plan::seeded_by(|| 9)).tenants(64);
    }
    struct SameDraws(Fixed<FIXED>);
    impl Random for SameDraws {
        fn draw(&mut self) -> u32 {
            self.0.random()
        }
    }
    let on_heap =
        with_everything!(Builder::new(Embassy).random(SameDraws(Fixed::new(Embassy, ())))).build().unwrap();
    // Each thread has a clock of its own, which starts at zero.
    let expected = std::thread::spawn(move || events(&on_heap)).join().unwrap();
    let seen = events(&FIXED);

    assert_eq!(seen.iter().zip(&expected).find(|(seen, expected)| seen != expected), None);
    assert_eq!(seen.len(), expected.len());
    let kinds: HashSet<_> = seen.iter().map(|(_, kind)| std::mem::discriminant(kind)).collect();
    assert!(kinds.len() >= 8, "only {} kinds of event", kinds.len());
}
