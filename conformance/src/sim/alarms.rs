//! The timers that are set, in order of their deadlines.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::task::Waker;

use resilix_core::time::Instant;
use slab::Slab;

/// Names one setting of a timer. Equal deadlines ring in the order in which they were set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Alarm {
    pub(super) deadline: Instant,
    serial: u64,
    place: usize,
}

/// Most alarms are time limits that never ring, so clearing one leaves it in the heap for a sweep.
#[derive(Default)]
pub(super) struct Alarms {
    order: BinaryHeap<Reverse<Alarm>>,
    /// The serial number and waker of each alarm that is set.
    wakers: Slab<(u64, Waker)>,
    serial: u64,
}

impl Alarms {
    pub(super) fn set(&mut self, deadline: Instant, waker: Waker) -> Alarm {
        if self.order.len() > 2 * self.wakers.len() + 64 {
            self.order
                .retain(|alarm| self.wakers.get(alarm.0.place).is_some_and(|set| set.0 == alarm.0.serial));
        }
        self.serial += 1;
        let alarm = Alarm { deadline, serial: self.serial, place: self.wakers.insert((self.serial, waker)) };
        self.order.push(Reverse(alarm));
        alarm
    }

    /// `None` if it has rung or been cleared.
    pub(super) fn waker(&self, alarm: Alarm) -> Option<&Waker> {
        self.wakers.get(alarm.place).filter(|set| set.0 == alarm.serial).map(|set| &set.1)
    }

    pub(super) fn clear(&mut self, alarm: Alarm) -> Option<Waker> {
        self.waker(alarm)?;
        Some(self.wakers.remove(alarm.place).1)
    }

    pub(super) fn earliest(&mut self) -> Option<Alarm> {
        loop {
            let &Reverse(alarm) = self.order.peek()?;
            if self.waker(alarm).is_some() {
                return Some(alarm);
            }
            self.order.pop();
        }
    }
}
