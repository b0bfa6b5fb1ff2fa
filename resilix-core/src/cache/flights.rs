//! The loads that are in flight, each with one leader and any number of joiners.
//!
//! A flight keeps its place until its leader and all its joiners have gone, so a place names one
//! flight for as long as anyone holds it. Whatever is taken out under the lock is dropped, and
//! every waker woken, after it.

use core::mem::replace;
use core::task::Waker;

use super::backend::{Index, Room};
use super::entry::{Entry, Life};
use super::key::{Address, Key, Probe};
use super::seats::Seats;
use crate::error::Failure;
use crate::slots::Slots;
use crate::sync::Lock;
use crate::time::{Instant, Span};
use crate::{ErrorKind, Priority};

const NOWHERE: u32 = u32::MAX;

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

enum State<R: Room> {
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
enum Standing {
    Open,
    /// It takes no more joiners.
    Overdue,
    /// It takes no more joiners, and its value is not to be kept.
    Void,
}

/// What a flight with no joiners writes comes first, so that threads pass few cache lines.
#[repr(C)]
pub struct Flight<R: Room> {
    /// It is in the index for as long as it has this.
    address: Option<Address<R>>,
    /// `NEVER` until someone has read the clock for it, which a load that never waits is spared.
    started: Instant,
    next_free: u32,
    standing: Standing,
    state: State<R>,
    seats: Seats<R::Seats>,
}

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

#[repr(C)]
struct Table<R: Room> {
    free: u32,
    index: R::Index,
    flights: R::Flights,
}

/// What a change to the table has left to do, once the lock is released.
struct Aftermath<R: Room> {
    wake: Option<Waker>,
    waker: Option<Waker>,
    address: Option<Address<R>>,
    state: State<R>,
    last_state: Option<State<R>>,
}

impl<R: Room> Table<R> {
    #[inline]
    fn flight(&mut self, place: u32) -> Option<&mut Flight<R>> {
        self.flights.get_mut(place as usize)
    }

    #[inline]
    fn find<Q>(&self, probe: &Probe<'_, R, Q>, wanted: impl Fn(&Flight<R>) -> bool) -> Option<u32>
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
    fn open(&mut self, address: &mut Option<Address<R>>, started: Instant) -> Option<u32> {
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
    fn close(&mut self, place: u32) -> Option<Address<R>> {
        let flight = self.flight(place)?;
        flight.standing = Standing::Void;
        let address = flight.address.take()?;
        self.index.remove(address.hash, place);
        Some(address)
    }

    /// Frees a flight that is closed, if it has no joiners and holds no value.
    #[inline]
    fn free_if_led_alone(&mut self, place: u32) -> bool {
        match self.flights.get_mut(place as usize) {
            Some(flight) if matches!(flight.state, State::Led) && flight.seats.is_empty() => {
                flight.next_free = replace(&mut self.free, place);
                true
            }
            _ => false,
        }
    }

    /// Sees to a flight that may have no leader: it is freed, or one joiner is woken to take over.
    fn tidy(&mut self, place: u32, after: &mut Aftermath<R>) {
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
    fn prevails<Q: Key<R::Key> + ?Sized>(&mut self, place: u32, probe: &Probe<'_, R, Q>) -> bool {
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

/// A table of flights, behind a lock.
pub struct Flights<R: Room>(Lock<Table<R>>);

impl<R: Room> Flights<R> {
    pub(super) const fn new() -> Self {
        Self(Lock::new(Table { flights: R::Flights::EMPTY, index: R::Index::EMPTY, free: NOWHERE }))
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

impl<R: Room> Flight<R> {
    fn stale(&self) -> Option<Entry<R::Held>> {
        match &self.state {
            State::Loading(stale) if self.standing != Standing::Void => stale.clone(),
            _ => None,
        }
    }
}
