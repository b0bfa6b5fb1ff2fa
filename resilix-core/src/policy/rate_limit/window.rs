//! The strict sliding window: a log of what was spent, in a fixed number of slots.

use heapless::Vec;

use super::RateLimit;
use crate::time::{Instant, Span};

/// Spending close together in time, all of which counts until a period after the last of it.
#[derive(Clone, Copy, Debug)]
struct Slot {
    /// Until then later spending joins this slot.
    open_until: Instant,
    expires: Instant,
    amount: u32,
}

/// A [`Slot`] in a snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "snapshot",
    derive(serde::Serialize, serde::Deserialize, postcard::experimental::max_size::MaxSize)
)]
pub(super) struct SavedSlot {
    open_nanos_left: u64,
    nanos_left: u64,
    pub(super) amount: u32,
}

#[derive(Debug)]
pub(super) struct Window<const SLOTS: usize> {
    /// The oldest first.
    slots: Vec<Slot, SLOTS>,
    pub(super) spent: u64,
    /// What was spent at the newest slot's last reading, and when that slot expired before. If all
    /// of it is rejected at once, the slot is as it was.
    newest_amount: u32,
    expired_before: Instant,
}

impl<const SLOTS: usize> Window<SLOTS> {
    pub(super) const fn new() -> Self {
        Self { slots: Vec::new(), spent: 0, newest_amount: 0, expired_before: Instant::ZERO }
    }

    /// Forgets what has left the window.
    pub(super) fn expire(&mut self, now: Instant) {
        // At the end of time nothing expires, or everything would at once.
        let live = |slot: &Slot| now < slot.expires || slot.expires == Instant::NEVER;
        if !self.slots.first().is_none_or(live) {
            self.retain(live);
        }
    }

    fn retain(&mut self, keep: impl Fn(&Slot) -> bool) {
        self.slots.retain(keep);
        self.spent = self.slots.iter().map(|slot| u64::from(slot.amount)).sum();
    }

    /// How long until no more than `most_spent` is spent.
    pub(super) fn wait(&self, most_spent: u32, now: Instant) -> Span {
        let (mut spent, mut ready) = (self.spent, now);
        for slot in &self.slots {
            if spent <= most_spent.into() {
                break;
            }
            (spent, ready) = (spent - u64::from(slot.amount), slot.expires);
        }
        Span(ready.since(now).0.max(1))
    }

    /// Returns when the spending expires at the earliest, by which a refund finds it.
    pub(super) fn spend(&mut self, amount: u32, now: Instant, settings: &RateLimit) -> Instant {
        // A reading that lags must not make spending expire sooner than what came before it.
        let expires =
            self.slots.last().map_or(Instant::ZERO, |slot| slot.expires).max(now.plus(settings.period));
        if amount == 0 {
            return expires;
        }
        let full = self.slots.is_full();
        match self.slots.last_mut() {
            Some(newest) if full || newest.expires == expires || now < newest.open_until => {
                if newest.expires != expires {
                    (self.newest_amount, self.expired_before) = (0, newest.expires);
                }
                let amount = amount.min(u32::MAX - newest.amount);
                (newest.amount, newest.expires) = (newest.amount + amount, expires);
                self.newest_amount = self.newest_amount.saturating_add(amount);
                self.spent += u64::from(amount);
            }
            _ => {
                let exact = settings.limit as usize <= SLOTS;
                // Two slots straddle the ends of the window.
                let width = if exact { 0 } else { settings.period.0 / SLOTS.saturating_sub(2).max(1) as u64 };
                self.push(Slot { open_until: now.plus(Span(width)), expires, amount });
            }
        }
        expires
    }

    fn push(&mut self, slot: Slot) {
        if self.slots.push(slot).is_ok() {
            self.spent += u64::from(slot.amount);
            (self.newest_amount, self.expired_before) = (0, slot.expires);
        }
    }

    /// Gives back part of what [`spend`](Self::spend) took, unless that has left the window.
    pub(super) fn refund(&mut self, amount: u32, expires: Instant, now: Instant, settings: &RateLimit) {
        if expires <= now || amount == 0 {
            return;
        }
        let Some(slot) = self.slots.iter_mut().find(|slot| slot.expires >= expires) else { return };
        let amount = amount.min(slot.amount);
        slot.amount -= amount;
        self.spent -= u64::from(amount);
        if slot.amount == 0 {
            self.retain(|slot| slot.amount > 0);
        } else if expires == now.plus(settings.period)
            && let Some(newest) = self.slots.last_mut().filter(|newest| newest.expires == expires)
            && self.newest_amount > 0
        {
            self.newest_amount = self.newest_amount.saturating_sub(amount);
            if self.newest_amount == 0 {
                newest.expires = self.expired_before;
            }
        }
    }

    pub(super) fn save(&self, now: Instant) -> Vec<SavedSlot, SLOTS> {
        let mut saved = Vec::new();
        for slot in self.slots.iter().filter(|slot| now < slot.expires) {
            let (open_nanos_left, nanos_left) = (slot.open_until.since(now).0, slot.expires.since(now).0);
            let _ = saved.push(SavedSlot { open_nanos_left, nanos_left, amount: slot.amount });
        }
        saved
    }

    /// Adds slots that were saved `away` ago under a period of `saved_period`.
    pub(super) fn load(
        &mut self,
        saved: &[SavedSlot],
        saved_period: Span,
        away: Span,
        now: Instant,
        period: Span,
    ) {
        for slot in saved {
            let age = Span(saved_period.0.saturating_sub(slot.nanos_left)).plus(away);
            let left = Span(period.0.saturating_sub(age.0));
            if left > Span::ZERO && slot.amount > 0 {
                let open_for = Span(slot.open_nanos_left.saturating_sub(away.0)).min(left);
                let after = self.slots.last().map_or(Instant::ZERO, |slot| slot.expires);
                let open_until = if open_for > Span::ZERO { now.plus(open_for) } else { Instant::ZERO };
                self.push(Slot { open_until, expires: now.plus(left).max(after), amount: slot.amount });
            }
        }
    }
}
