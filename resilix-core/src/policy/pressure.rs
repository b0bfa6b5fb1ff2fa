//! Who is shed first when a limit is nearly reached. Every limit asks here.

use super::Request;
use crate::sync::{AtomicU32, Ordering};

/// The share of a limit that bulk calls leave free, unless a setting says otherwise.
pub(crate) const DEFAULT_RESERVE_PERCENT: u8 = 30;

#[cfg(feature = "serde")]
pub(crate) fn default_reserve_percent() -> u8 {
    DEFAULT_RESERVE_PERCENT
}

/// What one refusal adds, in attempts. Pressure settles where about one call within its tenant's
/// share is refused for this many that are sent.
const STEP: u32 = 1024;
const MAX_STEPS: u32 = 8;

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
    /// calls a third. Only under pressure does a tenant above its share leave more: up to half of
    /// the limit, as the pressure and its excess grow.
    #[inline]
    pub(crate) fn headroom(&self, request: &Request, limit: u32, reserve_percent: u8) -> u32 {
        if request.is_foremost() { 0 } else { self.lower_headroom(request, limit, reserve_percent) }
    }

    fn lower_headroom(&self, request: &Request, limit: u32, reserve_percent: u8) -> u32 {
        // In 65,536ths of the limit: 219 is a third of one percent, rounded up.
        let share_of = |share: u32| ((u64::from(limit) * u64::from(share)) >> 16) as u32;
        let mut headroom = share_of(request.priority as u32 * u32::from(reserve_percent) * 219);
        let steps = self.level().div_ceil(STEP);
        if request.excess > 0 && !request.queued && steps > 0 {
            headroom = headroom.saturating_add(share_of(u32::from(request.excess) * steps * 16) + 1);
        }
        headroom.min(limit.saturating_sub(1))
    }

    /// Notes a refusal. `full` says that it would have been refused with no headroom too.
    pub(crate) fn note_refusal(&self, request: &Request, full: bool) {
        let level = self.level();
        if request.excess == 0 {
            self.set(level + STEP);
        } else if full || level == 0 {
            self.set(level.max(STEP));
        }
    }

    /// Notes an attempt that was sent.
    #[inline]
    pub(crate) fn ease(&self) {
        // A lost update only lengthens the memory by a call.
        if let Some(level) = self.level().checked_sub(1) {
            self.level.store(level, Ordering::Relaxed);
        }
    }

    #[inline]
    pub(crate) fn level(&self) -> u32 {
        self.level.load(Ordering::Relaxed)
    }

    pub(crate) fn set(&self, level: u32) {
        let level = level.min(STEP * MAX_STEPS);
        // A storm of refusals then makes no shared write.
        if self.level() != level {
            self.level.store(level, Ordering::Relaxed);
        }
    }
}
