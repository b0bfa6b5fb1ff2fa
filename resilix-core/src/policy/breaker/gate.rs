//! What lets a healthy call through a breaker without its lock.

use super::circuit::Circuit;
use super::window::Window;
use crate::policy::BreakerState;
use crate::sync::{AtomicU32, AtomicU64, Ordering};
use crate::time::Instant;

// The word holds the generation in its upper half, then these, then the run of successes.
const PASSING: u32 = 1 << 15;
const UNDATED: u32 = 1 << 14;
const SUCCESSES: u32 = UNDATED - 1;
const RUN: u32 = UNDATED | SUCCESSES;

/// A copy of what a healthy call needs from the [`Circuit`]. It holds the run of successes
/// whenever the lock is free.
#[derive(Debug)]
pub(super) struct Gate {
    word: AtomicU32,
    /// A success sent at or after this takes the lock, to age the window.
    deadline: AtomicU64,
}

impl Gate {
    /// Whether a success can be counted with no time at all.
    pub(super) const COUNTS_UNDATED: bool = true;

    pub(super) const fn new() -> Self {
        Self { word: AtomicU32::new(PASSING), deadline: AtomicU64::new(0) }
    }

    /// The generation, if every call passes.
    #[inline(always)]
    pub(super) fn pass(&self) -> Option<u16> {
        let word = self.word.load(Ordering::Relaxed);
        (word & PASSING != 0).then_some((word >> 16) as u16)
    }

    /// Counts a success, up to `most` in a row. Returns false if that needs the lock.
    #[inline(always)]
    pub(super) fn count_success(&self, generation: u16, sent_at: Option<Instant>, most: u32) -> bool {
        let undated = match sent_at {
            Some(sent_at) if sent_at.as_nanos() >= self.deadline.load(Ordering::Relaxed) => return false,
            Some(_) => 0,
            None => UNDATED,
        };
        let expected = u32::from(generation) << 16 | PASSING;
        let count = |word| (word & !RUN == expected && word & SUCCESSES < most).then(|| (word + 1) | undated);
        let (Ok(word) | Err(word)) = self.word.fetch_update(Ordering::Relaxed, Ordering::Relaxed, count);
        word & PASSING != 0
    }

    /// Under the lock, before a change: moves the run into the circuit.
    pub(super) fn drain(&self, circuit: &mut Circuit, most: u32) {
        set_run(circuit, self.word.fetch_and(!RUN, Ordering::Relaxed), most);
    }

    /// Under the lock, for a copy of the circuit: fills in the run.
    pub(super) fn peek(&self, circuit: &mut Circuit, most: u32) {
        if circuit.state != BreakerState::ForcedClosed {
            set_run(circuit, self.word.load(Ordering::Relaxed), most);
        }
    }

    /// Under the lock, after a change. Keeps the successes that were counted meanwhile.
    pub(super) fn publish(&self, circuit: &Circuit, takes_rates: bool) {
        let passing = matches!(circuit.state, BreakerState::Closed | BreakerState::ForcedClosed);
        let dated = takes_rates && circuit.state == BreakerState::Closed;
        let deadline = if dated { circuit.deadline } else { Instant::NEVER };
        self.deadline.store(deadline.as_nanos(), Ordering::Relaxed);

        let head = u32::from(circuit.generation) << 16 | if passing { PASSING } else { 0 };
        let Window { run, undated, .. } = circuit.window;
        let _ = self.word.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |word| {
            let meanwhile = if word & !RUN == head { word & RUN } else { 0 };
            let new = head | (meanwhile + u32::from(run)) | if undated { UNDATED } else { 0 };
            (new != word).then_some(new)
        });
    }
}

fn set_run(circuit: &mut Circuit, word: u32, most: u32) {
    circuit.window.run = (word & SUCCESSES).min(most) as u16;
    circuit.window.undated = word & UNDATED != 0;
}
