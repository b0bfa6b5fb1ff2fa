//! 64-bit atomics for bare metal, in a critical section. `portable-atomic` would use a spin lock on
//! a Cortex-M4, and an interrupt that met that lock held would never return.

use core::cell::Cell;

use critical_section::Mutex;

use super::Ordering;

/// Has those methods of the standard type that this crate uses. Every one is `SeqCst`.
#[derive(Debug)]
pub(crate) struct AtomicU64(Mutex<Cell<u64>>);

impl AtomicU64 {
    pub(crate) const fn new(value: u64) -> Self {
        Self(Mutex::new(Cell::new(value)))
    }

    #[inline(always)]
    fn change(&self, change: impl FnOnce(u64) -> u64) -> u64 {
        critical_section::with(|section| {
            let value = self.0.borrow(section);
            value.replace(change(value.get()))
        })
    }

    pub(crate) fn load(&self, _: Ordering) -> u64 {
        critical_section::with(|section| self.0.borrow(section).get())
    }

    pub(crate) fn store(&self, value: u64, order: Ordering) {
        self.swap(value, order);
    }

    pub(crate) fn swap(&self, value: u64, _: Ordering) -> u64 {
        self.change(|_| value)
    }

    pub(crate) fn fetch_add(&self, amount: u64, _: Ordering) -> u64 {
        self.change(|value| value.wrapping_add(amount))
    }

    pub(crate) fn fetch_max(&self, least: u64, _: Ordering) -> u64 {
        self.change(|value| value.max(least))
    }

    /// `update` runs in the critical section, so it must be short.
    pub(crate) fn fetch_update(
        &self,
        _: Ordering,
        _: Ordering,
        update: impl FnOnce(u64) -> Option<u64>,
    ) -> Result<u64, u64> {
        let mut updated = false;
        let before = self.change(|value| update(value).inspect(|_| updated = true).unwrap_or(value));
        if updated { Ok(before) } else { Err(before) }
    }

    pub(crate) fn compare_exchange(
        &self,
        old: u64,
        new: u64,
        set: Ordering,
        get: Ordering,
    ) -> Result<u64, u64> {
        self.fetch_update(set, get, |value| (value == old).then_some(new))
    }

    pub(crate) fn compare_exchange_weak(
        &self,
        old: u64,
        new: u64,
        set: Ordering,
        get: Ordering,
    ) -> Result<u64, u64> {
        self.compare_exchange(old, new, set, get)
    }
}
