//! Who is shed first when a limit is nearly reached. Every limit asks here.

use super::Request;
use crate::sync::{AtomicU32, Ordering};

/// The share of a limit that bulk calls leave free, unless a setting says otherwise.
pub(crate) const DEFAULT_RESERVE_PERCENT: u8 = 30;

#[cfg(feature = "serde")]
pub(crate) fn default_reserve_percent() -> u8 {
    DEFAULT_RESERVE_PERCENT
}

/// The lowest bits of a level hold the highest priority that was refused.
const PRIORITY: u32 = 0b11;
const ATTEMPT: u32 = PRIORITY + 1;
/// What one refusal adds. Pressure settles where about one call within its tenant's share is
/// refused for every 1,024 that are sent.
const STEP: u32 = 1024 * ATTEMPT;
const MAX: u32 = 8 * STEP;

/// Remembers how hard a limit was recently pressed, counted in attempts so that it needs no clock.
#[derive(Debug)]
pub(crate) struct Pressure {
    level: AtomicU32,
}

impl Pressure {
    pub(crate) const fn new() -> Self {
        Self { level: AtomicU32::new(0) }
    }

    /// How much of `limit` this request must leave free for those that matter more.
    ///
    /// Bulk calls leave `reserve_percent` of it, best-effort calls two thirds of that and degraded
    /// calls a third. Only once its priority has met refusals does a tenant above its share leave
    /// more: up to half of the limit, as the pressure and its excess grow.
    #[inline]
    pub(crate) fn headroom(&self, request: &Request, limit: u32, reserve_percent: u8) -> u32 {
        if request.is_foremost() { 0 } else { self.lower_headroom(request, limit, reserve_percent) }
    }

    fn lower_headroom(&self, request: &Request, limit: u32, reserve_percent: u8) -> u32 {
        let level = self.level();
        // In 65,536ths of the limit: 219 is a third of one percent, rounded up.
        let share_of = |share: u32| ((u64::from(limit) * u64::from(share)) >> 16) as u32;
        let for_priority = |priority: u32| share_of(priority * u32::from(reserve_percent) * 219);
        let for_excess =
            |excess: u8| share_of(u32::from(excess) * (level & !PRIORITY).div_ceil(STEP) * 16) + 1;

        let (own, pressed) = (request.priority as u32, level & PRIORITY);
        let mut headroom = for_priority(own);
        if level > 0 && !request.queued {
            if own >= pressed && request.excess > 0 {
                headroom = headroom.saturating_add(for_excess(request.excess));
            }
            // What a heavy tenant gives up is not for a lower priority to take.
            if own > pressed && request.tenant.is_some() {
                headroom = headroom.max(for_priority(pressed).saturating_add(for_excess(u8::MAX)));
            }
        }
        headroom.min(limit.saturating_sub(1))
    }

    /// Notes a refusal. `full` says that it would have been refused with no headroom too.
    pub(crate) fn note_refusal(&self, request: &Request, full: bool) {
        let (level, own) = (self.level(), request.priority as u32);
        if level == 0 || own < level & PRIORITY {
            self.set(STEP | own);
        } else if own == level & PRIORITY && request.excess == 0 {
            self.set(level + STEP);
        } else if own == level & PRIORITY && full {
            self.set(level.max(STEP | own));
        }
    }

    /// Notes an attempt that was sent.
    #[inline]
    pub(crate) fn ease(&self) {
        // A lost update only lengthens the memory by a call.
        if let Some(level) = self.level().checked_sub(ATTEMPT) {
            self.level.store(if level < ATTEMPT { 0 } else { level }, Ordering::Relaxed);
        }
    }

    #[inline]
    pub(crate) fn level(&self) -> u32 {
        self.level.load(Ordering::Relaxed)
    }

    pub(crate) fn set(&self, level: u32) {
        let level = if level < ATTEMPT { 0 } else { level.min(MAX | level & PRIORITY) };
        // A storm of refusals then makes no shared write.
        if self.level() != level {
            self.level.store(level, Ordering::Relaxed);
        }
    }
}
