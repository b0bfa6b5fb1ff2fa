//! The token bucket, as one word: the time at which it will be full again.
//!
//! Time and tokens are both counted in ticks, chosen so that a nanosecond and a token are each a
//! whole number of them. No rate then drifts, and admitting needs no division. Ticks wrap round.

use core::num::NonZeroU64;

use crate::sync::{AtomicU64, Ordering};
use crate::time::{Instant, Span};

/// The most that is ever owed, debts included. Ticks compare correctly within twice this.
pub(super) const MAX_SPENT: u64 = 1 << 62;
/// Ticks are made coarser until a full bucket is this many, which leaves room for debts.
const ROOMY: u64 = MAX_SPENT >> 6;
/// Stands in the word while the lock's holder works on the bucket.
const HELD: u64 = u64::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Scale {
    per_nano: NonZeroU64,
    pub(super) per_token: NonZeroU64,
    /// After this long any debt is paid, and ticks may have wrapped.
    forgets_after: Span,
}

const fn at_least_one(value: u64) -> NonZeroU64 {
    match NonZeroU64::new(value) {
        Some(value) => value,
        None => NonZeroU64::MIN,
    }
}

impl Scale {
    pub(super) const UNUSED: Self =
        Self { per_nano: NonZeroU64::MIN, per_token: NonZeroU64::MIN, forgets_after: Span::ZERO };

    pub(super) const fn new(limit: u32, period: Span, burst: u32) -> Self {
        let limit = at_least_one(limit as u64).get();
        let (mut divisor, mut rest) = (limit, period.0);
        while rest != 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        let mut per_nano = limit / at_least_one(divisor).get();
        loop {
            // Exact at first. Coarser ticks round a token up, by under a part in a million.
            let per_token = period.0 / limit * per_nano + (period.0 % limit * per_nano).div_ceil(limit);
            if per_nano <= 1 || per_token.saturating_mul(burst as u64) <= ROOMY {
                let (per_nano, per_token) = (at_least_one(per_nano), at_least_one(per_token));
                return Self { per_nano, per_token, forgets_after: Span(MAX_SPENT / per_nano.get()) };
            }
            per_nano /= 2;
        }
    }

    pub(super) const fn largest_burst(&self) -> u64 {
        let largest = MAX_SPENT / 2 / self.per_token.get();
        if largest < u32::MAX as u64 { largest } else { u32::MAX as u64 }
    }

    /// The ticks in `tokens`, which may be more than the bucket holds.
    pub(super) fn of_tokens(&self, tokens: u64) -> u64 {
        tokens.saturating_mul(self.per_token.get()).min(MAX_SPENT)
    }

    pub(super) fn of_span(&self, span: Span) -> u64 {
        span.0.saturating_mul(self.per_nano.get())
    }

    pub(super) fn time_for(&self, ticks: u64) -> Span {
        Span(ticks.div_ceil(self.per_nano.get()))
    }

    /// What is still spent at `now` of a bucket that is full at tick `full_at`.
    #[inline(always)]
    fn spent(&self, full_at: u64, now: Instant) -> u64 {
        full_at.wrapping_sub(self.tick(now)).cast_signed().max(0).cast_unsigned()
    }

    #[inline(always)]
    fn full_at(&self, spent: u64, now: Instant) -> u64 {
        let full_at = self.tick(now).wrapping_add(spent);
        if full_at == HELD { 0 } else { full_at }
    }

    #[inline(always)]
    fn tick(&self, now: Instant) -> u64 {
        now.as_nanos().wrapping_mul(self.per_nano.get())
    }
}

/// What a call asks of a bucket.
pub(super) struct Claim {
    pub(super) scale: Scale,
    pub(super) ticks: u64,
    /// It passes if no more than this is spent.
    pub(super) most_spent: u64,
    /// It is charged as if this much were spent already, which dates it into the future.
    pub(super) at_least: u64,
}

impl Claim {
    /// What is spent after it, or how long it must wait. `lag` is how far the caller's clock is behind.
    #[inline(always)]
    pub(super) fn against(&self, spent: u64, lag: Span) -> Result<u64, Span> {
        if spent <= self.most_spent {
            Ok(spent.max(self.at_least) + self.ticks)
        } else {
            Err(self.scale.time_for(spent - self.most_spent).plus(lag))
        }
    }
}

#[derive(Debug)]
pub(super) struct Bucket {
    full_at: AtomicU64,
    /// The latest reading at which anything was spent. An earlier reading counts as this one.
    latest: AtomicU64,
}

impl Bucket {
    pub(super) const fn new() -> Self {
        Self { full_at: AtomicU64::new(0), latest: AtomicU64::new(0) }
    }

    /// Takes the tokens or says how long to wait. Returns `None` if that needs the lock.
    ///
    /// `claim` reads the settings after each load of the word. They change only while the word is
    /// held, so if the word is still the same they were the ones that it was written under.
    #[inline(always)]
    pub(super) fn try_take(
        &self,
        reading: Instant,
        claim: impl Fn() -> Option<Claim>,
        lost_race: impl Fn(),
    ) -> Option<Result<(), Span>> {
        let mut full_at = self.full_at.load(Ordering::Acquire);
        loop {
            let claim = claim()?;
            let latest = Instant::from_nanos(self.latest.load(Ordering::Acquire));
            let now = reading.max(latest);
            if full_at == HELD || now.since(latest) > claim.scale.forgets_after {
                return None;
            }
            full_at = match claim.against(claim.scale.spent(full_at, now), now.since(reading)) {
                Ok(spent) => {
                    let next = claim.scale.full_at(spent, now);
                    match self.full_at.compare_exchange_weak(
                        full_at,
                        next,
                        Ordering::AcqRel,
                        Ordering::Acquire,
                    ) {
                        Ok(_) => {
                            // A race can leave an earlier reading here, which gives no credit.
                            self.latest.store(now.as_nanos(), Ordering::Release);
                            return Some(Ok(()));
                        }
                        Err(seen) => {
                            if seen != full_at {
                                lost_race();
                            }
                            seen
                        }
                    }
                }
                Err(wait) => match self.full_at.load(Ordering::Acquire) {
                    seen if seen == full_at => return Some(Err(wait)),
                    seen => seen,
                },
            };
        }
    }

    /// Under the lock: keeps other callers off the word until [`put`](Self::put). Returns what is
    /// spent, and at what time.
    pub(super) fn hold(&self, reading: Instant, scale: &Scale) -> (u64, Instant) {
        self.level(self.full_at.swap(HELD, Ordering::AcqRel), reading, scale)
    }

    /// Under the lock: as [`hold`](Self::hold), but changes nothing.
    pub(super) fn peek(&self, reading: Instant, scale: &Scale) -> (u64, Instant) {
        self.level(self.full_at.load(Ordering::Acquire), reading, scale)
    }

    fn level(&self, full_at: u64, reading: Instant, scale: &Scale) -> (u64, Instant) {
        let latest = Instant::from_nanos(self.latest.load(Ordering::Acquire));
        let now = reading.max(latest);
        (if now.since(latest) > scale.forgets_after { 0 } else { scale.spent(full_at, now) }, now)
    }

    pub(super) fn put(&self, spent: u64, now: Instant, scale: &Scale) {
        self.latest.store(now.as_nanos(), Ordering::Release);
        self.full_at.store(scale.full_at(spent.min(MAX_SPENT), now), Ordering::Release);
    }
}
