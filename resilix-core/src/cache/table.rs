//! The places that flights are kept in, and what can be done to them under the lock.

use core::mem::replace;
use core::task::Waker;

use super::backend::{Index, Room};
use super::entry::Entry;
use super::flights::LandingIn;
use super::key::{Address, Key, Probe};
use super::seats::Seats;
use crate::slots::Slots;
use crate::time::Instant;

const NOWHERE: u32 = u32::MAX;

pub(super) enum State<R: Room> {
    /// Also that of a free place.
    Led,
    /// Led by a call that has finished asking its store, which had this stale value.
    Loading(Option<Entry<R::Held>>),
    /// Led by a call that is writing this value to its store.
    Writing(R::Held),
    /// The leader has gone, and the next caller to look takes over.
    Vacant,
    Landed(LandingIn<R>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    Open,
    /// It takes no more joiners.
    Overdue,
    /// It takes no more joiners, and its value is not to be kept.
    Void,
}

/// What a flight with no joiners writes comes first, so that threads pass few cache lines.
#[repr(C)]
#[cfg_attr(feature = "std", repr(align(64)))]
pub struct Flight<R: Room> {
    /// It is in the index for as long as it has this.
    pub(super) address: Option<Address<R>>,
    /// `NEVER` until someone has read the clock for it, which a load that never waits is spared.
    pub(super) started: Instant,
    next_free: u32,
    pub(super) standing: Standing,
    pub(super) state: State<R>,
    pub(super) seats: Seats<R::Seats>,
}

#[repr(C)]
pub(super) struct Table<R: Room> {
    free: u32,
    index: R::Index,
    pub(super) flights: R::Flights,
}

/// What a change to the table has left to do, once the lock is released.
pub(super) struct Aftermath<R: Room> {
    pub(super) wake: Option<Waker>,
    pub(super) waker: Option<Waker>,
    pub(super) address: Option<Address<R>>,
    pub(super) state: State<R>,
    pub(super) last_state: Option<State<R>>,
}

impl<R: Room> Table<R> {
    pub(super) const fn new() -> Self {
        Self { flights: R::Flights::EMPTY, index: R::Index::EMPTY, free: NOWHERE }
    }

    #[inline]
    pub(super) fn flight(&mut self, place: u32) -> Option<&mut Flight<R>> {
        self.flights.get_mut(place as usize)
    }

    #[inline]
    pub(super) fn find<Q>(&self, probe: &Probe<'_, R, Q>, wanted: impl Fn(&Flight<R>) -> bool) -> Option<u32>
    where
        Q: Key<R::Key> + ?Sized,
    {
        self.index.find(probe.hash, self.flights.len(), |place| {
            self.flights.get(place as usize).is_some_and(|flight| {
                wanted(flight) && flight.address.as_ref().is_some_and(|address| probe.matches(address))
            })
        })
    }

    #[inline]
    pub(super) fn open(&mut self, address: &mut Option<Address<R>>, started: Instant) -> Option<u32> {
        let hash = address.as_ref()?.hash;
        if self.free == NOWHERE {
            self.grow()?;
        }
        let place = self.free;
        let flight = self.flights.get_mut(place as usize)?;
        core::mem::swap(&mut flight.address, address);
        (flight.started, flight.standing, self.free) = (started, Standing::Open, flight.next_free);
        self.index.insert(hash, place);
        Some(place)
    }

    #[cold]
    fn grow(&mut self) -> Option<()> {
        let place = self.flights.len() as u32;
        let (state, seats) = (State::Led, Seats::new());
        let flight = Flight {
            address: None,
            started: Instant::NEVER,
            standing: Standing::Void,
            next_free: NOWHERE,
            state,
            seats,
        };
        self.flights.try_push(flight).ok()?;
        self.free = place;
        Some(())
    }

    /// Takes a flight out of the index.
    #[inline]
    pub(super) fn close(&mut self, place: u32) -> Option<Address<R>> {
        let flight = self.flight(place)?;
        flight.standing = Standing::Void;
        let address = flight.address.take()?;
        self.index.remove(address.hash, place);
        Some(address)
    }

    /// Frees a flight that is closed, if it has no joiners and holds no value.
    #[inline]
    pub(super) fn free_if_led_alone(&mut self, place: u32) -> bool {
        match self.flights.get_mut(place as usize) {
            Some(flight) if matches!(flight.state, State::Led) && flight.seats.is_empty() => {
                flight.next_free = replace(&mut self.free, place);
                true
            }
            _ => false,
        }
    }

    /// Sees to a flight that may have no leader: it is freed, or one joiner is woken to take over.
    pub(super) fn tidy(&mut self, place: u32, after: &mut Aftermath<R>) {
        let Some(flight) = self.flight(place) else { return };
        match flight.state {
            State::Vacant | State::Landed(_) if flight.seats.is_empty() => {
                after.last_state = Some(replace(&mut flight.state, State::Led));
                after.address = self.close(place);
                self.free_if_led_alone(place);
            }
            State::Vacant => after.wake = flight.seats.take_heirs_waker(),
            _ => {}
        }
    }

    /// Says whether a flight's value may be kept. If so, no load that began earlier will replace it.
    pub(super) fn prevails<Q: Key<R::Key> + ?Sized>(&mut self, place: u32, probe: &Probe<'_, R, Q>) -> bool {
        let Some(&mut Flight { started, standing: Standing::Open | Standing::Overdue, .. }) =
            self.flight(place)
        else {
            return false;
        };
        while let Some(earlier) = self
            .find(probe, |other| other.standing == Standing::Overdue && other.started < started)
            .and_then(|earlier| self.flight(earlier))
        {
            earlier.standing = Standing::Void;
        }
        true
    }
}

impl<R: Room> Flight<R> {
    pub(super) fn stale(&self) -> Option<Entry<R::Held>> {
        match &self.state {
            State::Loading(stale) if self.standing != Standing::Void => stale.clone(),
            _ => None,
        }
    }
}
