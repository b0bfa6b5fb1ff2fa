use core::time::Duration;

use super::{RateLimit, RateLimitPolicy};
use crate::config::{Live, Tunable};
use crate::policy::{Policy, Request};
use crate::random::ManualRandom;
use crate::sync::{AtomicBool, Ordering};
use crate::time::Instant;

#[test]
fn retuning_under_load_neither_loses_nor_makes_tokens() {
    const TOKENS: u32 = 50_000;
    let kinds = [
        RateLimit::per_minute(7).burst(TOKENS),
        RateLimit::per_second(1_000_003).burst(TOKENS),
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
    assert_eq!(taken, TOKENS as usize);
}
