//! Atomics with `const` constructors, on loom's.
//!
//! Loom counts making an atomic as a write that every user must be ordered after, so none can be made
//! once threads have started. They are registered first, as zeros, and each of ours takes one and
//! keeps in it the difference from its initial value.

use core::cell::RefCell;
use std::sync::OnceLock;
use std::vec::Vec;

use loom::sync::atomic as modelled;

use super::Ordering::{self, Relaxed, SeqCst};
use super::side;

/// The most atomics that one model may touch.
const WORDS: usize = 48;

#[derive(Debug, Default)]
struct Word {
    difference: modelled::AtomicU64,
    /// Loom remembers only an atomic's last access, so a thread that loads and then writes hides
    /// another's earlier load, and their other order is never tried. So each side of a race has a
    /// mark, which its own loads and the other side's writes both touch.
    marks: [modelled::AtomicU64; 2],
    /// Not modelled.
    written: core::sync::atomic::AtomicBool,
}

std::thread_local! {
    static UNUSED: RefCell<Vec<Word>> = const { RefCell::new(Vec::new()) };
}

/// Comes at the start of each execution, before any thread.
pub(super) fn register() {
    UNUSED.set((0..WORDS).map(|_| Word::default()).collect());
}

pub(crate) type AtomicBool = Atomic<bool>;
pub(crate) type AtomicU32 = Atomic<u32>;
pub(crate) type AtomicU64 = Atomic<u64>;

#[derive(Debug, Default)]
pub(crate) struct Atomic<T> {
    initial: T,
    word: OnceLock<Word>,
}

/// A value in the top bits of a word, where it wraps round as it would by itself.
pub(crate) trait Bits: Copy {
    fn widen(self) -> u64;
    fn narrow(bits: u64) -> Self;
}

impl Bits for bool {
    fn widen(self) -> u64 {
        u64::from(self) << 63
    }

    fn narrow(bits: u64) -> Self {
        bits != 0
    }
}

impl Bits for u32 {
    fn widen(self) -> u64 {
        u64::from(self) << 32
    }

    fn narrow(bits: u64) -> Self {
        (bits >> 32) as u32
    }
}

impl Bits for u64 {
    fn widen(self) -> u64 {
        self
    }

    fn narrow(bits: u64) -> Self {
        bits
    }
}

impl<T: Bits> Atomic<T> {
    pub(crate) const fn new(initial: T) -> Self {
        Self { initial, word: OnceLock::new() }
    }

    fn word(&self) -> &Word {
        self.word.get_or_init(|| UNUSED.with_borrow_mut(Vec::pop).expect("the model needs more `WORDS`"))
    }

    /// Loom treats a SeqCst access as AcqRel, but does model a SeqCst fence. One before each such
    /// access gives them their single order. There is none after, so that a weaker load which follows
    /// a SeqCst store can still be stale.
    fn access(&self, order: Ordering) -> &modelled::AtomicU64 {
        if order == SeqCst {
            modelled::fence(SeqCst);
        }
        &self.word().difference
    }

    fn announce_write(&self) {
        self.word().marks[1 - side()].fetch_add(1, Relaxed);
    }

    fn write(&self, order: Ordering) -> &modelled::AtomicU64 {
        self.announce_write();
        self.word().written.store(true, Relaxed);
        self.access(order)
    }

    fn encode(&self, value: T) -> u64 {
        value.widen().wrapping_sub(self.initial.widen())
    }

    fn decode(&self, difference: u64) -> T {
        T::narrow(difference.wrapping_add(self.initial.widen()))
    }

    pub(crate) fn load(&self, order: Ordering) -> T {
        self.word().marks[side()].fetch_add(1, Relaxed);
        self.decode(self.access(order).load(order))
    }

    pub(crate) fn store(&self, value: T, order: Ordering) {
        self.announce_write();
        // Storing the only value that it has ever had would multiply the schedules for nothing.
        if order == SeqCst || self.encode(value) != 0 || self.word().written.load(Relaxed) {
            self.word().written.store(true, Relaxed);
            self.access(order).store(self.encode(value), order);
        }
    }

    pub(crate) fn swap(&self, value: T, order: Ordering) -> T {
        self.decode(self.write(order).swap(self.encode(value), order))
    }

    pub(crate) fn fetch_add(&self, value: T, order: Ordering) -> T {
        self.decode(self.write(order).fetch_add(value.widen(), order))
    }

    pub(crate) fn fetch_sub(&self, value: T, order: Ordering) -> T {
        self.decode(self.write(order).fetch_sub(value.widen(), order))
    }

    pub(crate) fn compare_exchange(&self, old: T, new: T, set: Ordering, fetch: Ordering) -> Result<T, T> {
        let seen = self.write(set).compare_exchange(self.encode(old), self.encode(new), set, fetch);
        seen.map(|seen| self.decode(seen)).map_err(|seen| self.decode(seen))
    }

    pub(crate) fn compare_exchange_weak(
        &self,
        old: T,
        new: T,
        set: Ordering,
        fetch: Ordering,
    ) -> Result<T, T> {
        self.compare_exchange(old, new, set, fetch)
    }

    pub(crate) fn fetch_update(
        &self,
        set: Ordering,
        fetch: Ordering,
        mut change: impl FnMut(T) -> Option<T>,
    ) -> Result<T, T> {
        let mut old = self.load(fetch);
        loop {
            match self.compare_exchange(old, change(old).ok_or(old)?, set, fetch) {
                Ok(old) => return Ok(old),
                Err(seen) => old = seen,
            }
        }
    }

    /// For the operations that cannot be done on a difference.
    fn combine(&self, value: T, order: Ordering, combine: fn(u64, u64) -> u64) -> T {
        let change = |old: T| Some(T::narrow(combine(old.widen(), value.widen())));
        let (Ok(old) | Err(old)) = self.fetch_update(order, Relaxed, change);
        old
    }

    pub(crate) fn fetch_and(&self, value: T, order: Ordering) -> T {
        self.combine(value, order, |old, value| old & value)
    }

    pub(crate) fn fetch_or(&self, value: T, order: Ordering) -> T {
        self.combine(value, order, |old, value| old | value)
    }

    pub(crate) fn fetch_min(&self, value: T, order: Ordering) -> T {
        self.combine(value, order, u64::min)
    }

    pub(crate) fn fetch_max(&self, value: T, order: Ordering) -> T {
        self.combine(value, order, u64::max)
    }
}
