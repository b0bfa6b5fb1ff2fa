//! What a rate limit has spent, in a form that other settings can take on.

use heapless::Vec;

use super::bucket::Bucket;
use super::window::{SavedSlot, Window};
use super::{DEFAULT_SLOTS, RateLimit};
use crate::time::{Instant, Span};

/// What a [`RateLimitPolicy`](super::RateLimitPolicy) remembers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "snapshot", derive(serde::Serialize, serde::Deserialize))]
pub struct RateLimitSnapshot<const SLOTS: usize = DEFAULT_SLOTS> {
    spent: Spent<SLOTS>,
    capacity: u32,
    pub(super) pressure: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "snapshot", derive(serde::Serialize, serde::Deserialize))]
enum Spent<const SLOTS: usize> {
    Bucket { ticks: u64, ticks_per_token: u64 },
    Window { period_nanos: u64, slots: Vec<SavedSlot, SLOTS> },
}

#[cfg(feature = "snapshot")]
impl<const SLOTS: usize> postcard::experimental::max_size::MaxSize for RateLimitSnapshot<SLOTS> {
    const POSTCARD_MAX_SIZE: usize = <(u8, u64, u64, [SavedSlot; SLOTS], u32, u32)>::POSTCARD_MAX_SIZE;
}

impl<const SLOTS: usize> RateLimitSnapshot<SLOTS> {
    pub(super) fn of_bucket(ticks: u64, settings: &RateLimit, pressure: u32) -> Self {
        Self {
            spent: Spent::Bucket { ticks, ticks_per_token: settings.scale.per_token.get() },
            capacity: settings.capacity(),
            pressure,
        }
    }

    pub(super) fn of_window(
        window: &Window<SLOTS>,
        now: Instant,
        settings: &RateLimit,
        pressure: u32,
    ) -> Self {
        Self {
            spent: Spent::Window { period_nanos: settings.period.0, slots: window.save(now) },
            capacity: settings.capacity(),
            pressure,
        }
    }

    /// What is spent, rounded up.
    pub(super) fn tokens(&self) -> u64 {
        match &self.spent {
            Spent::Bucket { ticks, ticks_per_token } => ticks.div_ceil((*ticks_per_token).max(1)),
            Spent::Window { slots, .. } => slots.iter().map(|slot| u64::from(slot.amount)).sum(),
        }
    }

    /// Under the lock: makes this what is spent, less what the time `away` has given back.
    pub(super) fn load(
        &self,
        (bucket, window): (&Bucket, &mut Window<SLOTS>),
        away: Span,
        now: Instant,
        settings: &RateLimit,
    ) {
        *window = Window::new();
        let scale = &settings.scale;
        match (&self.spent, settings.burst) {
            (Spent::Window { period_nanos, slots }, None) => {
                window.load(slots, Span(*period_nanos), away, now, settings.period);
            }
            (Spent::Bucket { .. }, None) if away < settings.period => {
                window.spend(self.tokens().try_into().unwrap_or(u32::MAX), now, settings);
            }
            (Spent::Bucket { .. }, None) => {}
            (spent, Some(burst)) => {
                let ticks = match *spent {
                    Spent::Bucket { ticks, ticks_per_token } if ticks_per_token == scale.per_token.get() => {
                        ticks
                    }
                    _ => scale.of_tokens(self.tokens()),
                };
                // A smaller bucket starts empty, and owes only what the larger one did.
                let debt = self.tokens().saturating_sub(self.capacity.into());
                let ticks = settings.repayable(ticks.min(scale.of_tokens(debt.saturating_add(burst.into()))));
                bucket.put(ticks.saturating_sub(scale.of_span(away)), now, scale);
            }
        }
    }
}
