//! The loads that are in flight, each with one leader and any number of joiners.
//!
//! A flight keeps its place until its leader and all its joiners have gone, so a place names one
//! flight for as long as anyone holds it. Whatever is taken out under the lock is dropped, and
//! every waker woken, after it.

use core::mem::replace;
use core::task::Waker;

use super::backend::Room;
use super::entry::{Entry, Life};
use super::key::{Address, Key, Probe};
use super::table::{Aftermath, Standing, State, Table};
use crate::error::Failure;
use crate::sync::Lock;
use crate::time::{Instant, Span};
use crate::{ErrorKind, Priority};

/// What a flight's joiners are given.
#[derive(Clone)]
pub(super) enum Landing<T, C> {
    /// The leader's own result. An `Ok` can be a failure.
    Loaded(T, Option<ErrorKind>),
    /// A value that the cache already had.
    Cached(T, Life),
    Failed(Failure, C, Priority),
    /// Nothing: each is to start again.
    Diverted,
}

pub(super) type LandingIn<R> = Landing<<R as Room>::Held, <R as Room>::Cause>;

/// How a caller came out of [`Flights::enter`].
pub(super) enum Entered {
    Leading(u32),
    Joined(Ticket),
    /// Another call leads, and this one was not to wait or has no seat; or the table is full.
    Outside,
    /// Another call leads, and whether to join it depends on the time.
    NeedsTime,
}

#[derive(Clone, Copy)]
pub(super) struct Ticket {
    pub(super) place: u32,
    seat: u32,
}

/// What a joiner finds.
pub(super) enum Found<R: Room> {
    Led,
    Loading(Option<Entry<R::Held>>),
    Writing(R::Held),
    Leading,
    Landed(LandingIn<R>),
}

/// A table of flights, behind a lock.
pub struct Flights<R: Room>(Lock<Table<R>>);

impl<R: Room> Flights<R> {
    pub(super) const fn new() -> Self {
        Self(Lock::new(Table::new()))
    }

    fn change<T>(&self, change: impl FnOnce(&mut Table<R>, &mut Aftermath<R>) -> T) -> T {
        let mut after =
            Aftermath { wake: None, waker: None, address: None, state: State::Led, last_state: None };
        let result = self.0.with(|table| change(table, &mut after));
        if let Some(waker) = after.wake {
            waker.wake();
        }
        result
    }

    /// Leads the key's flight, taking `address` if that is a new one, or joins it if `join`.
    /// `now` is `NEVER` if the clock has not been read.
    #[inline]
    pub(super) fn enter<Q: Key<R::Key> + ?Sized>(
        &self,
        probe: &Probe<'_, R, Q>,
        address: &mut Option<Address<R>>,
        join: bool,
        (now, join_within): (Instant, Span),
    ) -> Entered {
        self.0.with(|table| {
            if let Some(place) = table.find(probe, |flight| flight.standing == Standing::Open)
                && let Some(flight) = table.flight(place)
            {
                if matches!(flight.state, State::Vacant) {
                    (flight.state, flight.started) = (State::Led, now);
                    return Entered::Leading(place);
                }
                if now == Instant::NEVER {
                    return Entered::NeedsTime;
                }
                flight.started = flight.started.min(now);
                if now.since(flight.started) < join_within {
                    let seat = if join { flight.seats.take() } else { None };
                    return seat.map_or(Entered::Outside, |seat| Entered::Joined(Ticket { place, seat }));
                }
                flight.standing = Standing::Overdue;
            }
            table.open(address, now).map_or(Entered::Outside, Entered::Leading)
        })
    }

    /// Records when a flight that was entered without the time began.
    pub(super) fn stamp(&self, place: u32, now: Instant) {
        self.0.with(|table| table.flight(place).map(|flight| flight.started = flight.started.min(now)));
    }

    /// The joiner keeps its seat, unless it finds that it is leading or that the flight has landed.
    pub(super) fn poll(&self, Ticket { place, seat }: Ticket, waker: &Waker, now: Instant) -> Found<R> {
        let mut waker = Some(waker.clone());
        self.change(|table, after| {
            let Some(flight) = table.flight(place) else { return Found::Landed(Landing::Diverted) };
            let found = match &flight.state {
                State::Led => Found::Led,
                State::Loading(_) => Found::Loading(flight.stale()),
                State::Writing(value) => Found::Writing(value.clone()),
                State::Landed(landing) => Found::Landed(landing.clone()),
                State::Vacant if flight.standing == Standing::Open => {
                    (flight.state, flight.started) = (State::Led, now);
                    Found::Leading
                }
                State::Vacant => Found::Landed(Landing::Diverted),
            };
            if matches!(found, Found::Leading | Found::Landed(_)) {
                after.waker = flight.seats.leave(seat);
                table.tidy(place, after);
            } else {
                after.waker = flight.seats.swap_waker(seat, waker.take());
            }
            found
        })
    }

    /// A joiner goes without a result.
    pub(super) fn leave(&self, Ticket { place, seat }: Ticket) {
        self.change(|table, after| {
            after.waker = table.flight(place).and_then(|flight| flight.seats.leave(seat));
            table.tidy(place, after);
        });
    }

    /// The leader goes without a result.
    pub(super) fn resign(&self, place: u32) {
        self.change(|table, after| {
            if let Some(flight) = table.flight(place) {
                after.state = replace(&mut flight.state, State::Vacant);
            }
            table.tidy(place, after);
        });
    }

    /// Ends a flight, and says whether the leader must still `land` it, as it must for joiners.
    #[inline]
    pub(super) fn close(&self, place: u32) -> bool {
        let (_address, alone) = self.0.with(|table| (table.close(place), table.free_if_led_alone(place)));
        !alone
    }

    /// As `close`. If the flight's value may be kept, `keep` takes its address, under the lock.
    pub(super) fn close_keeping<Q>(
        &self,
        place: u32,
        probe: &Probe<'_, R, Q>,
        keep: impl FnOnce(Address<R>),
    ) -> bool
    where
        Q: Key<R::Key> + ?Sized,
    {
        let mut keep = Some(keep);
        let (_address, alone) = self.0.with(|table| {
            let prevails = table.prevails(place, probe);
            let mut address = table.close(place);
            if prevails && let (Some(address), Some(keep)) = (address.take(), keep.take()) {
                keep(address);
            }
            (address, table.free_if_led_alone(place))
        });
        !alone
    }

    pub(super) fn land(&self, place: u32, landing: LandingIn<R>) {
        self.announce(place, State::Landed(landing));
    }

    /// Tells joiners that the store had nothing fresh, and offers them what it had.
    pub(super) fn begin_load(&self, place: u32, stale: Option<Entry<R::Held>>) {
        self.announce(place, State::Loading(stale));
    }

    /// Has the next caller start another flight.
    pub(super) fn overtake(&self, place: u32) {
        self.0.with(|table| {
            if let Some(flight) = table.flight(place).filter(|flight| flight.standing == Standing::Open) {
                flight.standing = Standing::Overdue;
            }
        });
    }

    /// Gives joiners the value, and says whether it may be written to the store.
    pub(super) fn begin_write<Q>(&self, place: u32, probe: &Probe<'_, R, Q>, value: R::Held) -> bool
    where
        Q: Key<R::Key> + ?Sized,
    {
        // Announced first, so that an invalidation either voids the flight or sees the write.
        self.announce(place, State::Writing(value));
        self.0.with(|table| table.prevails(place, probe))
    }

    /// The store's stale value, in a flight that the caller leads or has joined.
    pub(super) fn stale(&self, place: u32) -> Option<Entry<R::Held>> {
        self.0.with(|table| table.flight(place)?.stale())
    }

    fn announce(&self, place: u32, state: State<R>) {
        let seats = self.change(|table, after| {
            after.state = state;
            let Some(flight) = table.flight(place) else { return 0 };
            core::mem::swap(&mut flight.state, &mut after.state);
            let seats = flight.seats.span();
            table.tidy(place, after);
            seats
        });
        // If the place has passed to another flight meanwhile, its joiners wake and wait again.
        for seat in 0..seats {
            if let Some(waker) = self.0.with(|table| table.flight(place)?.seats.swap_waker(seat, None)) {
                waker.wake();
            }
        }
    }

    /// Keeps the flights that `covers` picks from taking joiners and from storing their values.
    /// Says whether any of them is already writing to a store.
    pub(super) fn void(&self, covers: impl Fn(&Address<R>) -> bool) -> bool {
        self.0.with(|table| {
            let mut writing = false;
            for flight in
                table.flights.iter_mut().filter(|flight| flight.address.as_ref().is_some_and(&covers))
            {
                flight.standing = Standing::Void;
                writing |= matches!(flight.state, State::Writing(_));
            }
            writing
        })
    }
}
