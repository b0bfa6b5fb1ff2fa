//! Who is shed first when a limit is nearly reached. Every limit asks here.

use super::Request;
use crate::sync::{AtomicU32, Ordering};

/// The share of a limit that bulk calls leave free, unless a setting says otherwise.
pub(crate) const DEFAULT_RESERVE_PERCENT: u8 = 30;

#[cfg(feature = "serde")]
pub(crate) fn default_reserve_percent() -> u8 {
    DEFAULT_RESERVE_PERCENT
}

/// Remembers that a limit was recently full, counted in calls so that it needs no clock.
#[derive(Debug)]
pub(crate) struct Pressure {
    calls_left: AtomicU32,
}

impl Pressure {
    pub(crate) const fn new() -> Self {
        Self { calls_left: AtomicU32::new(0) }
    }

    /// How much of `limit` this request must leave free for those that matter more.
    ///
    /// Bulk calls leave `reserve_percent` of it, best-effort calls two thirds of that and degraded
    /// calls a third. Only once the limit has been full does a tenant above its share leave more.
    #[inline]
    pub(crate) fn headroom(&self, request: &Request, limit: u32, reserve_percent: u8) -> u32 {
        if request.is_foremost() { 0 } else { self.lower_headroom(request, limit, reserve_percent) }
    }

    fn lower_headroom(&self, request: &Request, limit: u32, reserve_percent: u8) -> u32 {
        // In 65,536ths of the limit: 219 is a third of one percent, rounded up.
        let share_of = |share: u32| ((u64::from(limit) * u64::from(share)) >> 16) as u32;
        let mut headroom = share_of(request.priority as u32 * u32::from(reserve_percent) * 219);
        if request.excess > 0 && !request.queued && self.level() > 0 {
            headroom = headroom.saturating_add(share_of(u32::from(request.excess) * 25) + 1);
        }
        headroom.min(limit.saturating_sub(1))
    }

    /// Notes a refusal that no tenant's excess caused.
    pub(crate) fn raise(&self, limit: u32) {
        self.set(limit.saturating_mul(8).saturating_add(256).min(1 << 16));
    }

    /// Notes an attempt that was sent.
    #[inline]
    pub(crate) fn ease(&self) {
        // A lost update only lengthens the memory by a call.
        if let Some(left) = self.level().checked_sub(1) {
            self.calls_left.store(left, Ordering::Relaxed);
        }
    }

    #[inline]
    pub(crate) fn level(&self) -> u32 {
        self.calls_left.load(Ordering::Relaxed)
    }

    pub(crate) fn set(&self, level: u32) {
        // A storm of refusals then makes no shared write.
        if self.level() != level {
            self.calls_left.store(level, Ordering::Relaxed);
        }
    }
}
