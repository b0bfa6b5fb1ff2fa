//! The joiners of one flight, newest first. Joining and leaving take constant time.

use core::task::Waker;

use crate::slots::Slots;

const NOBODY: u32 = u32::MAX;

pub struct Seat {
    newer: u32,
    /// Or the next free seat.
    older: u32,
    waker: Option<Waker>,
}

pub(super) struct Seats<S> {
    seats: S,
    newest: u32,
    free: u32,
}

impl<S: Slots<Seat>> Seats<S> {
    pub(super) const fn new() -> Self {
        Self { seats: S::EMPTY, newest: NOBODY, free: NOBODY }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.newest == NOBODY
    }

    /// Every seat's number is below this.
    #[inline]
    pub(super) fn span(&self) -> u32 {
        self.seats.len() as u32
    }

    /// `None` if there is no room.
    pub(super) fn take(&mut self) -> Option<u32> {
        let seat = Seat { newer: NOBODY, older: self.newest, waker: None };
        let mut number = self.free;
        if let Some(free) = self.seats.get_mut(number as usize) {
            self.free = core::mem::replace(free, seat).older;
        } else {
            number = self.span();
            self.seats.try_push(seat).ok()?;
        }
        if let Some(older) = self.seats.get_mut(self.newest as usize) {
            older.newer = number;
        }
        self.newest = number;
        Some(number)
    }

    /// Gives back the seat's waker, to be dropped outside the lock.
    pub(super) fn leave(&mut self, number: u32) -> Option<Waker> {
        let seat = self.seats.get_mut(number as usize)?;
        let Seat { newer, older, waker } =
            core::mem::replace(seat, Seat { newer: NOBODY, older: self.free, waker: None });
        self.free = number;
        if let Some(seat) = self.seats.get_mut(older as usize) {
            seat.newer = newer;
        }
        match self.seats.get_mut(newer as usize) {
            Some(seat) => seat.older = older,
            None => self.newest = older,
        }
        if self.is_empty() {
            // A crowd's worth of seats is not kept for the next flight.
            *self = Self::new();
        }
        waker
    }

    pub(super) fn swap_waker(&mut self, number: u32, waker: Option<Waker>) -> Option<Waker> {
        match self.seats.get_mut(number as usize) {
            Some(seat) => core::mem::replace(&mut seat.waker, waker),
            None => waker,
        }
    }

    /// The joiner to take over is the newest, which as a rule has the most time left.
    pub(super) fn take_heirs_waker(&mut self) -> Option<Waker> {
        self.swap_waker(self.newest, None)
    }
}
