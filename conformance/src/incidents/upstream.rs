//! An upstream that follows an incident's phases.

use super::Phase;
use crate::dice::Dice;
use crate::workers::Workers;

pub(super) struct Upstream<'a> {
    /// The phase in which the last call started, and those after it.
    timetable: &'a [(Phase, f64)],
    workers: Workers,
    dice: Dice,
}

impl<'a> Upstream<'a> {
    pub(super) fn new(timetable: &'a [(Phase, f64)], dice: Dice) -> Self {
        Self { timetable, workers: Workers::default(), dice }
    }

    /// Gives the time at which a call that arrives `now` is answered.
    pub(super) fn serve(&mut self, now: f64) -> f64 {
        self.workers.next_start(now, |time| {
            while let [(phase, end), rest @ ..] = self.timetable
                && !rest.is_empty()
            {
                if time < *end {
                    return (phase.workers, *end);
                }
                self.timetable = rest;
            }
            // The last phase lasts until the queue has drained.
            (self.timetable[0].0.workers, f64::INFINITY)
        });
        let phase = self.timetable[0].0;
        self.workers.start(self.dice.lognormal(phase.mean, phase.sigma))
    }
}
