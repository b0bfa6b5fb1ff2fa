use core::time::Duration;

use super::{RateLimit, RateLimitPolicy};
use crate::config::{Live, Tunable};
use crate::policy::{Policy, Request};
use crate::random::ManualRandom;
use crate::sync::{AtomicBool, Ordering};
use crate::time::Instant;

const TOKENS: u32 = 50_000;

#[test]
fn retuning_under_load_neither_loses_nor_makes_tokens() {
    assert_eq!(taken_while_retuning(999_983), TOKENS);
}

#[test]
fn retuning_a_limit_that_gives_leases_makes_no_tokens_and_loses_under_a_64th() {
    let taken = taken_while_retuning(1_000_003);
    assert!((TOKENS - TOKENS / 64..=TOKENS).contains(&taken), "{taken}");
}

/// Two threads empty a limit on a stopped clock, while a third keeps changing its kind and rate.
fn taken_while_retuning(fast_rate: u32) -> u32 {
    let kinds = [
        RateLimit::per_minute(7).burst(TOKENS),
        RateLimit::per_second(fast_rate).burst(TOKENS),
        RateLimit::per_minute(TOKENS),
    ];
    let limit = RateLimitPolicy::<Live<RateLimit>>::live(kinds[0]);
    let (now, done) = (Instant::ZERO + Duration::from_secs(86_400), AtomicBool::new(false));
    let take_all = || {
        (0..TOKENS).filter(|_| limit.admit(&mut Request::new(), &mut (now, ManualRandom(0))).is_ok()).count()
    };
    let taken = std::thread::scope(|scope| {
        scope.spawn(|| {
            for &settings in kinds.iter().cycle().take_while(|_| !done.load(Ordering::Relaxed)) {
                limit.retune(settings, now);
                std::thread::yield_now();
            }
        });
        let taken = [scope.spawn(take_all), scope.spawn(take_all)].map(|thread| thread.join());
        done.store(true, Ordering::Relaxed);
        taken.map(Result::unwrap).iter().sum::<usize>()
    });
    taken as u32
}
