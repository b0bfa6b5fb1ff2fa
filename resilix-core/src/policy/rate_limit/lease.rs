//! Tokens that a thread takes from a busy bucket in a batch, to spend with no shared write.
//!
//! Only a limit of a million or more a second can admit calls fast enough for threads to contend.
//! A batch is charged as if it were all spent at the end of its short life, and what is left then is
//! lost, so leases never admit more than the bucket would. They are given only while it is within a
//! 64th of full, which bounds how much less they can admit.

use super::RateLimit;
use super::bucket::{Bucket, Claim};
use crate::shards::Shards;
use crate::sync::Ordering::Relaxed;
use crate::time::{Instant, Span};

const LIFE: Span = Span(40_000);
/// A lease is one word: its end in nanoseconds, with the tokens left in these low bits.
const TOKENS: u64 = 0xff;

#[derive(Debug)]
pub(super) struct Leases(Shards);

impl Leases {
    pub(super) const fn new() -> Self {
        Self(Shards::new())
    }

    /// Pays `cost` from this thread's lease, which `renew` fills if it is used up within its life.
    #[inline(always)]
    pub(super) fn pay(&self, cost: u32, now: Instant, renew: impl FnOnce() -> bool) -> bool {
        let (Some(lease), cost) = (self.0.own(), u64::from(cost)) else { return false };
        let held = lease.load(Relaxed);
        if now.as_nanos() >= held & !TOKENS {
            return false;
        }
        if cost <= held & TOKENS {
            return lease.compare_exchange(held, held - cost, Relaxed, Relaxed).is_ok();
        }
        let renewed = cost <= TOKENS / 8 && renew();
        lease.store(if renewed { end(now) | (TOKENS - cost) } else { 0 }, Relaxed);
        renewed
    }

    /// Comes when this thread lost a race for the bucket. It gets an empty lease, to renew.
    #[cold]
    pub(super) fn invite(&self, now: Instant, settings: &RateLimit) {
        if claim(settings).is_some() {
            self.0.open();
            self.0.own().inspect(|lease| lease.store(end(now), Relaxed));
        }
    }
}

fn end(now: Instant) -> u64 {
    now.plus(LIFE).as_nanos() & !TOKENS
}

/// What a lease asks of the bucket, if these settings allow one.
fn claim(settings: &RateLimit) -> Option<Claim> {
    let scale = settings.scale;
    let (at_least, ticks) = (scale.of_span(LIFE), scale.of_tokens(TOKENS));
    let most_spent = scale.of_tokens(u64::from(settings.burst?) / 64).checked_sub(ticks)?;
    let fast = scale.of_tokens(1) <= scale.of_span(Span(1_000));
    (fast && at_least <= most_spent).then_some(Claim { scale, ticks, most_spent, at_least })
}

/// Charges the bucket for a lease that begins `now`.
#[cold]
pub(super) fn charge(bucket: &Bucket, now: Instant, settings: impl Fn() -> RateLimit) -> bool {
    bucket.try_take(now, || claim(&settings()), || ()) == Some(Ok(()))
}

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    use super::{LIFE, Leases};
    use crate::RateLimit;
    use crate::policy::{Policy, Request};
    use crate::random::{Random, SeededRandom};
    use crate::time::{Instant, Span};

    const BURST: u32 = 50_000;

    #[test]
    fn leases_admit_no_more_than_the_bucket_and_at_most_a_64th_fewer() {
        let settings = RateLimit::per_second(1_000_000).burst(BURST);
        for seed in 0..20 {
            let (policy, mut random) = (settings.build().unwrap(), SeededRandom::new(seed));
            let (mut now, mut admitted) = (Instant::from_nanos(1 << 40), Vec::new());
            let admit = |now| policy.admit(&mut Request::new(), &mut (now, SeededRandom::new(0))).is_ok();
            for _ in 0..200 {
                policy.leases.invite(now, &settings);
                for _ in 0..random.draw() % 50 {
                    admitted.extend(admit(now).then_some(now));
                    now = now.plus(Span(u64::from(random.draw() % 3_000)));
                }
                now = now.plus(Span(u64::from(random.draw() % 400_000)));
            }
            // A lease is taken, the bucket refills, and then both are spent at once.
            policy.leases.invite(now, &settings);
            admitted.extend(admit(now).then_some(now));
            now = now.plus(Span(u64::from(random.draw() % 40_000)));
            let burst =
                core::iter::from_fn(|| admit(now).then_some(now)).inspect(|&at| admitted.push(at)).count();
            assert!(burst as u32 >= BURST - BURST / 64, "seed {seed} admitted {burst}");

            for (index, &since) in admitted.iter().enumerate() {
                let earned = now.since(since).0 / 1_000;
                assert!((admitted.len() - index) as u64 <= u64::from(BURST) + earned, "seed {seed}");
            }
        }
    }

    #[test]
    fn a_lease_pays_for_what_it_was_charged_and_only_within_its_life() {
        let (leases, now) = (Leases::new(), Instant::from_nanos(1 << 40));
        let renewed = |cost| {
            leases.invite(now, &RateLimit::per_second(1_000_000).burst(BURST));
            leases.pay(cost, now, || true)
        };
        assert!(!renewed(32), "a large cost goes to the bucket");
        assert!(renewed(5));
        assert_eq!((0..100).filter(|_| leases.pay(10, now, || false)).count(), 25);

        assert!(renewed(1) && leases.pay(1, now.plus(Span(LIFE.0 / 2)), || false));
        assert!(!leases.pay(1, now.plus(LIFE), || true));
    }

    #[test]
    fn a_slower_limit_or_a_small_burst_gives_no_leases() {
        for (rate, burst) in [(999_999, 1_000_000), (1_000_000_000, 10_000)] {
            assert!(super::claim(&RateLimit::per_second(rate).burst(burst)).is_none());
        }
    }
}
