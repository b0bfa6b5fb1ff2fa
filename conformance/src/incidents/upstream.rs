//! Workers behind one first-in-first-out queue.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Phase;
use crate::dice::Dice;

/// Calls are served in order and the phases are known, so a call's end can be worked out as it
/// arrives. The queue is never stored, however long it grows.
pub(super) struct Upstream<'a> {
    /// The phase in which the last call started, and those after it.
    timetable: &'a [(Phase, f64)],
    last_start: f64,
    /// When each busy worker finishes. The bits of a positive float sort as the float does.
    finishes: BinaryHeap<Reverse<u64>>,
    dice: Dice,
}

impl<'a> Upstream<'a> {
    pub(super) fn new(timetable: &'a [(Phase, f64)], dice: Dice) -> Self {
        Self { timetable, last_start: 0.0, finishes: BinaryHeap::new(), dice }
    }

    /// Gives the time at which a call that arrives `now` is answered.
    pub(super) fn serve(&mut self, now: f64) -> f64 {
        let mut start = now.max(self.last_start);
        let phase = loop {
            let (phase, phase_end) = self.phase_at(start);
            while self.next_finish() <= start {
                self.finishes.pop();
            }
            if self.finishes.len() < phase.workers {
                break phase;
            }
            start = self.next_finish().min(phase_end);
        };
        let finish = start + self.dice.lognormal(phase.mean, phase.sigma);
        self.last_start = start;
        self.finishes.push(Reverse(finish.to_bits()));
        finish
    }

    /// The last phase lasts until the queue has drained.
    fn phase_at(&mut self, time: f64) -> (Phase, f64) {
        while let [(phase, end), rest @ ..] = self.timetable
            && !rest.is_empty()
        {
            if time < *end {
                return (*phase, *end);
            }
            self.timetable = rest;
        }
        (self.timetable[0].0, f64::INFINITY)
    }

    fn next_finish(&self) -> f64 {
        self.finishes.peek().map_or(f64::INFINITY, |finish| f64::from_bits(finish.0))
    }
}
