//! Workers behind one first-in-first-out queue. Times are in seconds.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Calls are served in order, so a call's start can be worked out as it arrives. The queue is never
/// stored, however long it grows.
#[derive(Debug, Default)]
pub(crate) struct Workers {
    last_start: f64,
    /// When each busy worker finishes. The bits of a positive float sort as the float does.
    finishes: BinaryHeap<Reverse<u64>>,
}

impl Workers {
    /// When a call that is ready at `from` can start. `staff` gives the number of workers at a
    /// time, and when that number next changes.
    pub(crate) fn next_start(&mut self, from: f64, mut staff: impl FnMut(f64) -> (usize, f64)) -> f64 {
        self.last_start = from.max(self.last_start);
        loop {
            let (workers, changes_at) = staff(self.last_start);
            while self.next_finish() <= self.last_start {
                self.finishes.pop();
            }
            if self.finishes.len() < workers {
                return self.last_start;
            }
            self.last_start = self.next_finish().min(changes_at);
        }
    }

    /// Starts a call at the time that `next_start` gave, and gives its end.
    pub(crate) fn start(&mut self, service_time: f64) -> f64 {
        let finish = self.last_start + service_time;
        self.finishes.push(Reverse(finish.to_bits()));
        finish
    }

    fn next_finish(&self) -> f64 {
        self.finishes.peek().map_or(f64::INFINITY, |finish| f64::from_bits(finish.0))
    }
}
