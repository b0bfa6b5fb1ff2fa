use core::time::Duration;

use crate::config::{ConfigError, Source, check};
use crate::policy::{Env, Policy, PolicyMetrics, Refusal, Request, Settlement};
use crate::sync::{AtomicU64, Ordering};
use crate::time::{Instant, Span};
use crate::{ErrorKind, Verdict};

/// Settings for the allowance that retries and hedges draw on, so that an outage cannot multiply
/// the load. It starts full.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Deserialize), serde(default, deny_unknown_fields))]
pub struct Budget {
    percent: u32,
    capacity: u32,
    refill_every: Span,
}

impl Budget {
    /// It gains 10% of calls and one a second, and holds 100.
    pub const fn new() -> Self {
        Self { percent: 10, capacity: 100, refill_every: Span::secs(1) }
    }

    /// How many retries a hundred calls earn, from 0 to 1,000.
    #[must_use]
    pub const fn percent(mut self, percent: u32) -> Self {
        self.percent = percent;
        self
    }

    /// The most that it holds, from 1 to 100,000.
    #[must_use]
    pub const fn capacity(mut self, capacity: u32) -> Self {
        self.capacity = capacity;
        self
    }

    /// How often it gains one without any traffic, from a microsecond to a day.
    #[must_use]
    pub const fn refill_every(mut self, interval: Duration) -> Self {
        self.refill_every = Span::of(interval);
        self
    }

    /// Checks the settings.
    ///
    /// # Errors
    /// Names the first field that is out of range.
    pub const fn validate(&self) -> Result<(), ConfigError> {
        check!(ConfigError::count("retry.budget.percent", self.percent as u64, 0, 1_000));
        check!(ConfigError::count("retry.budget.capacity", self.capacity as u64, 1, 100_000));
        ConfigError::duration_between(
            "retry.budget.refill_every",
            self.refill_every,
            Span(1_000),
            Span::secs(24 * 60 * 60),
        )
    }

    /// Makes the running budget, for code that does its own retrying.
    ///
    /// # Errors
    /// As [`validate`](Self::validate).
    pub const fn build(self) -> Result<BudgetPolicy, ConfigError> {
        check!(self.validate());
        Ok(BudgetPolicy::from_source(self))
    }

    /// How long an empty budget takes to fill.
    #[inline]
    fn depth(&self) -> Span {
        Span(self.refill_every.0.saturating_mul(u64::from(self.capacity)))
    }
}

impl Default for Budget {
    fn default() -> Self {
        Self::new()
    }
}

/// A running [`Budget`]. Call [`earn`](Self::earn) for each call, and `admit` for each retry.
#[derive(Debug)]
pub struct BudgetPolicy<S = Budget> {
    settings: S,
    /// When time alone will have filled it, or zero once it is known to be full. Spending moves
    /// this later and earning moves it earlier.
    full_at: AtomicU64,
    /// A time that has passed, by which `earn` can tell that it is full without reading a clock.
    spent_at: AtomicU64,
}

/// What a [`BudgetPolicy`] remembers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "snapshot",
    derive(serde::Serialize, serde::Deserialize, postcard::experimental::max_size::MaxSize)
)]
pub struct BudgetSnapshot {
    nanos_to_fill: u64,
    nanos_each: u64,
}

impl<S> BudgetPolicy<S> {
    /// As `build`, for a `static` or for settings kept elsewhere. They must pass `validate`.
    pub const fn from_source(settings: S) -> Self {
        Self { settings, full_at: AtomicU64::new(0), spent_at: AtomicU64::new(0) }
    }
}

impl<S: Source<Budget>> BudgetPolicy<S> {
    /// Credits one call. A full budget makes no shared write.
    #[inline]
    pub fn earn(&self) {
        if self.full_at.load(Ordering::Relaxed) != 0 {
            self.credit(
                self.settings
                    .read(|budget| Span((budget.refill_every.0 * u64::from(budget.percent)).div_ceil(100))),
            );
        }
    }

    /// Gives back a retry that was never sent.
    pub(crate) fn refund(&self) {
        self.credit(self.settings.read(|budget| budget.refill_every));
    }

    fn credit(&self, amount: Span) {
        let passed = self.spent_at.load(Ordering::Relaxed);
        let _ = self.full_at.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |full_at| {
            let full_at = full_at.saturating_sub(amount.0);
            Some(if full_at <= passed { 0 } else { full_at })
        });
    }

    fn time_to_fill(&self, now: Instant) -> Span {
        Instant::from_nanos(self.full_at.load(Ordering::Relaxed)).since(now)
    }
}

impl<S: Source<Budget>> Policy for BudgetPolicy<S> {
    type Permit = ();
    type Snapshot = BudgetSnapshot;

    fn admit(&self, _: &mut Request, env: &mut impl Env) -> Result<(), Refusal> {
        let now = env.now();
        let (each, depth) = self.settings.read(|budget| (budget.refill_every, budget.depth()));
        let empty_at = now.plus(depth);
        let after_spending = |full_at| Instant::from_nanos(full_at).max(now).plus(each);
        let spend =
            |full_at| Some(after_spending(full_at)).filter(|&at| at <= empty_at).map(Instant::as_nanos);
        match self.full_at.fetch_update(Ordering::Relaxed, Ordering::Relaxed, spend) {
            Ok(before) => {
                // Only on the way down from full, so that a refund leaves no trace.
                if before <= now.as_nanos() {
                    self.spent_at.store(now.as_nanos(), Ordering::Relaxed);
                }
                Ok(())
            }
            Err(full_at) => {
                Err(Refusal::after(ErrorKind::RateLimited, after_spending(full_at).since(empty_at)))
            }
        }
    }

    fn settle(&self, (): (), settlement: &Settlement, _: &mut impl Env) {
        if settlement.verdict() == Verdict::Rejected {
            self.refund();
        }
    }

    fn metrics<'a>(&'a self, now: Instant, report: &mut dyn FnMut(PolicyMetrics<'a>)) {
        let budget = self.settings.read(|budget| *budget);
        let banked = budget.depth().0.saturating_sub(self.time_to_fill(now).0);
        let available = banked.checked_div(budget.refill_every.0).unwrap_or(0) as u32;
        report(PolicyMetrics::Budget { available, capacity: budget.capacity });
    }

    fn snapshot(&self, now: Instant) -> BudgetSnapshot {
        let nanos_each = self.settings.read(|budget| budget.refill_every.0);
        BudgetSnapshot { nanos_to_fill: self.time_to_fill(now).0, nanos_each }
    }

    fn restore(&self, snapshot: &BudgetSnapshot, away: Duration, now: Instant) {
        let (each, depth) = self.settings.read(|budget| (budget.refill_every, budget.depth()));
        let owed = if snapshot.nanos_each == each.0 {
            snapshot.nanos_to_fill
        } else {
            snapshot.nanos_to_fill.div_ceil(snapshot.nanos_each.max(1)).saturating_mul(each.0)
        };
        let owed = Span(owed.min(depth.0).saturating_sub(Span::of(away).0));
        self.spent_at.store(now.as_nanos(), Ordering::Relaxed);
        self.full_at.store(if owed.0 == 0 { 0 } else { now.plus(owed).as_nanos() }, Ordering::Relaxed);
    }

    fn reset(&self) {
        self.full_at.store(0, Ordering::Relaxed);
    }

    fn is_timed(&self) -> bool {
        false
    }
}

#[cfg(feature = "std")]
impl crate::config::Tunable for BudgetPolicy<crate::config::Live<Budget>> {
    type Settings = Budget;
    const PLACEHOLDER: Budget = Budget::new();

    fn live(settings: Budget) -> Self {
        Self::from_source(crate::config::Live::new(settings))
    }

    fn retune(&self, settings: Budget, now: Instant) {
        let spent = self.snapshot(now);
        self.settings.set(settings);
        self.restore(&spent, Duration::ZERO, now);
    }
}
