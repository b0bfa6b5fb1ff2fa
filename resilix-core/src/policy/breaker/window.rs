//! What a closed breaker remembers of recent calls.

use super::{Breaker, Gate};
use crate::time::Instant;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "snapshot",
    derive(serde::Serialize, serde::Deserialize, postcard::experimental::max_size::MaxSize)
)]
pub(super) struct Tally {
    pub(super) calls: u16,
    pub(super) failures: u16,
    pub(super) slow: u16,
}

impl Tally {
    const EMPTY: Self = Self { calls: 0, failures: 0, slow: 0 };

    fn within(self, most: u16) -> Self {
        let calls = self.calls.min(most);
        Self { calls, failures: self.failures.min(calls), slow: self.slow.min(calls) }
    }
}

/// Two buckets. The current one is retired when it is full or half the window's time has passed,
/// and the previous one counts for as much as the current one leaves room for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "snapshot",
    derive(serde::Serialize, serde::Deserialize, postcard::experimental::max_size::MaxSize)
)]
pub(super) struct Window {
    current: Tally,
    previous: Tally,
    /// The previous bucket was retired for being full, so it is no older than the current one.
    spilled: bool,
    pub(super) failures_in_a_row: u16,
    /// Overloads and abandoned attempts.
    pub(super) unknowns_in_a_row: u16,
    /// Successes since anything else happened. They are counted without the lock, and join the
    /// buckets when those are next needed.
    pub(super) run: u16,
    /// The run came with no time of sending, so it counts as recent.
    pub(super) undated: bool,
}

impl Window {
    pub(super) const EMPTY: Self = Self {
        current: Tally::EMPTY,
        previous: Tally::EMPTY,
        spilled: false,
        failures_in_a_row: 0,
        unknowns_in_a_row: 0,
        run: 0,
        undated: false,
    };

    /// Forgets what is too old, given when the current bucket's time ends. Returns when it ends now,
    /// or zero if the window is empty.
    #[inline]
    pub(super) fn age(&mut self, mut ends: Instant, now: Instant, settings: &Breaker) -> Instant {
        loop {
            if self.current.calls | self.previous.calls | self.run == 0 {
                return Instant::ZERO;
            }
            if now < ends || ends == Instant::NEVER {
                return ends;
            }
            if !(Gate::COUNTS_UNDATED && self.undated) {
                self.take_run(settings);
            } else if self.current.calls | self.previous.calls == 0 {
                return now.plus(settings.half_window());
            }
            let kept = if self.spilled { self.previous } else { Tally::EMPTY };
            self.previous = Tally {
                calls: kept.calls + self.current.calls,
                failures: kept.failures + self.current.failures,
                slow: kept.slow + self.current.slow,
            };
            (self.current, self.spilled) = (Tally::EMPTY, false);
            ends = ends.plus(settings.half_window());
        }
    }

    /// Moves the run of successes into the buckets.
    pub(super) fn take_run(&mut self, settings: &Breaker) {
        let successes = core::mem::take(&mut self.run);
        self.undated = false;
        if successes > 0 {
            (self.failures_in_a_row, self.unknowns_in_a_row) = (0, 0);
            self.add(Tally { calls: successes, ..Tally::EMPTY }, settings);
        }
    }

    /// Adds one call, or a run of successes.
    pub(super) fn add(&mut self, mut tally: Tally, settings: &Breaker) {
        if !settings.takes_rates() {
            return;
        }
        let size = settings.window_calls as u16;
        let room = size.saturating_sub(self.current.calls);
        if tally.calls > room {
            self.current.calls += room;
            tally.calls -= room;
            (self.previous, self.current, self.spilled) = (self.current, Tally::EMPTY, true);
        }
        self.current.calls += tally.calls;
        self.current.failures += tally.failures;
        self.current.slow += tally.slow;
    }

    /// How many of the previous bucket's calls are still in the window.
    #[inline]
    fn carried(&self, settings: &Breaker) -> u32 {
        settings.window_calls.saturating_sub(self.current.calls.into()).min(self.previous.calls.into())
    }

    /// Whether a rate has reached its threshold.
    #[inline]
    pub(super) fn is_unhealthy(&self, settings: &Breaker) -> bool {
        let carried = self.carried(settings);
        let calls = u32::from(self.current.calls) + carried;
        // Both sides are multiplied by the size of the previous bucket, to save a division.
        let scale = u32::from(self.previous.calls.max(1));
        let reaches = |current: u16, previous: u16, percent: u8| {
            (u32::from(current) * scale + u32::from(previous) * carried) * 100
                >= u32::from(percent) * calls * scale
        };
        calls >= settings.minimum()
            && (settings.by_failure_rate
                && reaches(self.current.failures, self.previous.failures, settings.failure_percent)
                || settings.detects_slow()
                    && reaches(self.current.slow, self.previous.slow, settings.slow_percent))
    }

    /// The whole window, for metrics.
    pub(super) fn total(mut self, settings: &Breaker) -> Tally {
        self.take_run(settings);
        let carried = self.carried(settings);
        let part = |count: u16| {
            (u32::from(count) * carried).checked_div(self.previous.calls.into()).unwrap_or(0) as u16
        };
        Tally {
            calls: self.current.calls + carried as u16,
            failures: self.current.failures + part(self.previous.failures),
            slow: self.current.slow + part(self.previous.slow),
        }
    }

    /// Brings counts from a snapshot or from other settings into range.
    pub(super) fn clamp(&mut self, settings: &Breaker) {
        let size = settings.window_calls as u16;
        self.current = self.current.within(size);
        self.previous = self.previous.within(if self.spilled { size } else { 2 * size });
        self.run = self.run.min(size);
    }
}
