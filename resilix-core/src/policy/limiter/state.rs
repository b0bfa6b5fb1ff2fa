//! What the limiter keeps under its lock, and the word that tells calls about it.

use super::fixed::MOST;
use super::learner::{Learner, Signal};
use super::settings::LARGEST;
use super::{AdaptiveLimit, COUNT, LimiterPermit};
use crate::Verdict;
use crate::time::{Instant, Span};

/// Latencies are kept in units of 256 ns, up to 275 s.
const LATENCY_SHIFT: u32 = 8;
/// Added to every latency, so that differences of a few microseconds count for nothing.
const LATENCY_FLOOR: u32 = 64;
/// The least time that the limiter refuses calls and hears nothing before it sets its permits aside.
const PATIENCE: Span = Span::secs(1);
/// How far past the limit a foremost call may go for each lesser call in flight or lately answered.
const OVERDRAFT: u32 = 16;

#[derive(Debug)]
#[repr(C)]
pub(super) struct State {
    /// Goes up whenever the permits that are out are set aside, which is how they are known later.
    epoch: u8,
    /// Permits that are set aside: streams, leaks or hung calls, which say nothing about a queue.
    held: u32,
    /// The overdraft that answered lesser calls have earned, and foremost ones have yet to use up.
    credit: u32,
    /// When refusing with no answer will have gone on too long, or `NEVER`.
    stalls_at: Instant,
    learner: Learner,
}

/// The part of a [`State`] that holds no clock reading and says nothing of permits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "snapshot",
    derive(serde::Serialize, serde::Deserialize, postcard::experimental::max_size::MaxSize)
)]
pub(super) struct Memory {
    learner: Learner,
    credit: u32,
    stalls_in_nanos: Option<u64>,
}

impl Memory {
    pub(super) const NEW: Self = Self { learner: Learner::NEW, credit: 0, stalls_in_nanos: None };

    pub(super) fn bounded(self) -> Self {
        Self { learner: self.learner.bounded(), ..self }
    }
}

impl State {
    pub(super) const NEW: Self =
        Self { epoch: 0, held: 0, credit: 0, stalls_at: Instant::NEVER, learner: Learner::NEW };

    pub(super) const fn gate(&self) -> Gate {
        let limit = self.learner.limit() + self.held;
        let burst = if self.learner.allows_burst() { Gate::BURST } else { 0 };
        let relaxed = if self.learner.is_relaxed() { Gate::RELAXED } else { 0 };
        let limit = if limit < LARGEST { limit } else { LARGEST };
        Gate(limit | burst | relaxed | (self.epoch as u32) << Gate::EPOCH_SHIFT)
    }

    /// How many attempts a foremost one may join, beside `lesser` in flight.
    pub(super) fn overdraft_ceiling(&self, limit: u32, lesser: u32) -> u32 {
        let furthest = 2 * self.learner.unprobed_limit().max(limit) + OVERDRAFT;
        (limit + lesser * OVERDRAFT).saturating_add(self.credit).min(furthest)
    }

    pub(super) fn note_refusal(&mut self, in_flight: u32, now: Instant) {
        self.learner.note_refusal();
        if self.stalls_at != Instant::NEVER {
            if now < self.stalls_at {
                return;
            }
            self.held = in_flight;
            self.epoch = self.epoch.wrapping_add(1);
            self.learner.start_over();
        }
        let eight_latencies = Span(u64::from(self.learner.last_latency()) << (LATENCY_SHIFT + 3));
        self.stalls_at = now.plus(eight_latencies.max(PATIENCE));
    }

    /// Notes an attempt that ended as one of `in_flight`. Only a measured one has a `latency`.
    pub(super) fn note_end(
        &mut self,
        permit: &LimiterPermit,
        verdict: Verdict,
        latency: Option<Span>,
        in_flight: u32,
    ) {
        let mut position = permit.position;
        if permit.epoch == self.gate().epoch() {
            position = position.saturating_sub(self.held).max(1);
        } else if self.held > 0 {
            self.held -= 1;
            if verdict.is_healthy() {
                self.learner.widen();
            }
        }
        // A permit can end while it is being set aside, or outlast the epochs that a gate has room for.
        self.held = self.held.min(in_flight.saturating_sub(1));

        let Some(Span(nanos)) = latency else { return };
        let latency = (nanos >> LATENCY_SHIFT).min(u64::from(MOST - LATENCY_FLOOR)) as u32 + LATENCY_FLOOR;
        let signal = match verdict {
            Verdict::Overload => Signal::Overloaded,
            Verdict::Abandoned if !self.learner.is_slow(latency) => return,
            Verdict::Timeout | Verdict::Abandoned => Signal::TimedOut,
            _ => Signal::Answered,
        };
        self.learner.observe(signal, position, latency, in_flight - self.held);
        self.stalls_at = Instant::NEVER;
        self.credit = if permit.lesser {
            self.credit.saturating_add(OVERDRAFT).min((self.learner.unprobed_limit() + 64) * 32)
        } else {
            self.credit.saturating_sub(1)
        };
    }

    pub(super) fn memory(&self, now: Instant) -> Memory {
        let stalls_in_nanos = (self.stalls_at != Instant::NEVER).then(|| self.stalls_at.since(now).0);
        Memory { learner: self.learner, credit: self.credit, stalls_in_nanos }
    }

    pub(super) fn recall(&mut self, memory: &Memory, away: Span, now: Instant) {
        let left = memory.stalls_in_nanos.map(|nanos| Span(nanos.saturating_sub(away.0)));
        self.stalls_at = left.map_or(Instant::NEVER, |left| now.plus(left));
        self.learner = memory.learner;
        self.credit = memory.credit;
        self.held = 0;
    }
}

/// What calls need to know of the [`State`], in a word that they read without the lock.
#[derive(Clone, Copy)]
pub(super) struct Gate(pub(super) u32);

impl Gate {
    const BURST: u32 = 1 << 24;
    const RELAXED: u32 = 1 << 25;
    const EPOCH_SHIFT: u32 = 26;

    #[inline]
    pub(super) fn limit(self, settings: &AdaptiveLimit) -> u32 {
        settings.bound(self.0 & COUNT, self.0 & Self::BURST != 0)
    }

    #[inline]
    pub(super) fn without_burst(self) -> Self {
        Self(self.0 & !Self::BURST)
    }

    #[inline]
    pub(super) fn is_relaxed_at(self, in_flight: u32) -> bool {
        self.0 & Self::RELAXED != 0 && in_flight <= self.0 & COUNT
    }

    #[inline]
    pub(super) fn epoch(self) -> u8 {
        (self.0 >> Self::EPOCH_SHIFT) as u8
    }
}
