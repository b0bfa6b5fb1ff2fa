//! The pipeline's one queue: by rank, and then by arrival. Joining and leaving take constant time.

use core::task::Waker;
use core::time::Duration;

use crate::config::{ConfigError, check};
use crate::padded::Padded;
use crate::policy::Request;
use crate::slots::Slots;
use crate::sync::{AtomicU32, Lock, Ordering};
use crate::time::Span;

/// Settings that let calls wait for a bulkhead, the adaptive limiter or a rate limit, where they
/// would otherwise fail at once.
///
/// Calls go by priority and then by arrival; within a priority, tenants above their share go last.
/// A call that finds the queue full takes the place of the last one that ranks below it, if any.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Deserialize), serde(deny_unknown_fields))]
pub struct Queue {
    pub(crate) capacity: u32,
    #[cfg_attr(feature = "serde", serde(default = "no_timeout"))]
    pub(crate) timeout: Span,
}

const fn no_timeout() -> Span {
    Span::NEVER
}

impl Queue {
    /// At most `capacity` calls wait, from 1 to 16,777,216, each until its own deadline.
    pub const fn new(capacity: u32) -> Self {
        Self { capacity, timeout: no_timeout() }
    }

    /// The longest that an attempt waits.
    #[must_use]
    pub const fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Span::of(timeout);
        self
    }

    /// Checks the settings.
    ///
    /// # Errors
    /// Names the first field that is out of range.
    pub const fn validate(&self) -> Result<(), ConfigError> {
        check!(ConfigError::count("queue.capacity", self.capacity as u64, 1, 1 << 24));
        ConfigError::duration("queue.timeout", self.timeout)
    }
}

/// Two for each priority.
const RANKS: usize = 8;
const NOBODY: u32 = u32::MAX;

/// Lower goes first.
#[inline]
fn rank(request: &Request) -> usize {
    request.priority as usize * 2 + usize::from(request.excess > 0)
}

/// A place in the queue's storage.
#[derive(Debug)]
pub struct Waiter {
    previous: u32,
    /// The next of its rank, in a ring; or the next free place.
    next: u32,
    /// Changes when the place is freed, so that an evicted call finds that its ticket is void.
    serial: u32,
    rank: u8,
    waker: Option<Waker>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ticket {
    place: u32,
    serial: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Turn {
    Head,
    Behind,
    Evicted,
}

/// The calls that are waiting, in storage `S`.
#[derive(Debug)]
pub struct WaitQueue<S> {
    /// A bit for each rank that has a waiter, so that other calls need no lock.
    occupied: AtomicU32,
    rings: Padded<Lock<Rings<S>>>,
}

#[derive(Debug)]
struct Rings<S> {
    places: S,
    first: [u32; RANKS],
    free: u32,
    len: u32,
}

impl<S: Slots<Waiter>> WaitQueue<S> {
    pub(crate) const fn new() -> Self {
        let rings = Rings { places: S::EMPTY, first: [NOBODY; RANKS], free: NOBODY, len: 0 };
        Self { occupied: AtomicU32::new(0), rings: Padded::new(Lock::new(rings)) }
    }

    pub(crate) fn len(&self) -> u32 {
        self.rings.with(|rings| rings.len)
    }

    /// Whether a call that `request` may not pass is waiting.
    #[inline]
    pub(crate) fn is_ahead_of(&self, request: &Request) -> bool {
        let occupied = self.occupied.load(Ordering::SeqCst);
        occupied != 0 && occupied.trailing_zeros() as usize <= rank(request)
    }

    /// Gives the call's ticket and where it stands, as [`turn`](Self::turn) would, or `None` if the
    /// queue is full.
    pub(crate) fn join(&self, request: &Request, capacity: u32, waker: &Waker) -> Option<(Ticket, Turn)> {
        let (rank, mut waker, mut evicted) = (rank(request), Some(waker.clone()), None);
        let joined = self.change(|rings| {
            let room = if rings.len < capacity { rings.link(rank) } else { None };
            let ticket = room.or_else(|| {
                let last = rings.last_below(rank)?;
                evicted = rings.unlink(last);
                rings.link(rank)
            })?;
            Some((ticket, rings.listen(ticket, &mut waker)))
        });
        wake(evicted);
        joined
    }

    /// Where the call stands. It will be woken when that changes, or, at the head, by a release.
    pub(crate) fn turn(&self, ticket: Ticket, waker: &Waker) -> Turn {
        let mut waker = Some(waker.clone());
        self.rings.with(|rings| rings.listen(ticket, &mut waker))
    }

    pub(crate) fn leave(&self, ticket: Ticket) {
        let wakers = self.change(|rings| {
            rings.holder(ticket)?;
            let was_head = rings.head() == ticket.place;
            let own = rings.unlink(ticket.place);
            Some((own, if was_head { rings.rouse_head(None) } else { None }))
        });
        wake(wakers.and_then(|(_own, next)| next));
    }

    /// Has the head try admission again, unless the head is `caller`.
    #[inline]
    pub(crate) fn wake_head(&self, caller: Option<Ticket>) {
        if self.occupied.load(Ordering::SeqCst) != 0 {
            self.wake_waiting_head(caller);
        }
    }

    /// As [`wake_head`](Self::wake_head), after a change that was not SeqCst: only the lock then
    /// ensures that a call which is joining either sees the change or is woken.
    #[inline(never)]
    pub(crate) fn wake_waiting_head(&self, caller: Option<Ticket>) {
        wake(self.rings.with(|rings| rings.rouse_head(caller)));
    }

    fn change<R>(&self, change: impl FnOnce(&mut Rings<S>) -> R) -> R {
        self.rings.with(|rings| {
            let result = change(rings);
            let occupied =
                rings.first.iter().rev().fold(0, |bits, &first| bits << 1 | u32::from(first != NOBODY));
            if self.occupied.load(Ordering::Relaxed) != occupied {
                self.occupied.store(occupied, Ordering::SeqCst);
            }
            result
        })
    }
}

fn wake(waker: Option<Waker>) {
    if let Some(waker) = waker {
        waker.wake();
    }
}

impl<S: Slots<Waiter>> Rings<S> {
    fn at(&mut self, place: u32) -> Option<&mut Waiter> {
        self.places.get_mut(place as usize)
    }

    fn holder(&mut self, ticket: Ticket) -> Option<&mut Waiter> {
        self.at(ticket.place).filter(|waiter| waiter.serial == ticket.serial)
    }

    fn head(&self) -> u32 {
        self.first.iter().copied().find(|&first| first != NOBODY).unwrap_or(NOBODY)
    }

    /// Exchanges `waker` for the one that the call left before.
    fn listen(&mut self, ticket: Ticket, waker: &mut Option<Waker>) -> Turn {
        let head = self.head();
        let Some(waiter) = self.holder(ticket) else { return Turn::Evicted };
        core::mem::swap(&mut waiter.waker, waker);
        if head == ticket.place { Turn::Head } else { Turn::Behind }
    }

    fn rouse_head(&mut self, unless: Option<Ticket>) -> Option<Waker> {
        let place = self.head();
        let head = self.at(place)?;
        if unless == Some(Ticket { place, serial: head.serial }) { None } else { head.waker.take() }
    }

    fn last_below(&mut self, rank: usize) -> Option<u32> {
        let first = self.first.iter().copied().skip(rank + 1).rfind(|&first| first != NOBODY)?;
        Some(self.at(first)?.previous)
    }

    /// Adds a waiter at the back of its rank, if the storage has room.
    fn link(&mut self, rank: usize) -> Option<Ticket> {
        if self.free == NOBODY {
            let spare = Waiter { previous: NOBODY, next: NOBODY, serial: 0, rank: 0, waker: None };
            let place = self.places.len() as u32;
            self.places.try_push(spare).ok()?;
            self.free = place;
        }
        let place = self.free;
        self.free = self.at(place)?.next;
        self.len += 1;

        let first = self.first.get_mut(rank)?;
        let (previous, next) = if *first == NOBODY {
            *first = place;
            (place, place)
        } else {
            let first = *first;
            (self.at(first)?.previous, first)
        };
        self.connect(previous, place)?;
        self.connect(place, next)?;
        let waiter = self.at(place)?;
        waiter.rank = rank as u8;
        Some(Ticket { place, serial: waiter.serial })
    }

    /// Frees a place, and hands its waker out to be woken or dropped outside the lock.
    fn unlink(&mut self, place: u32) -> Option<Waker> {
        let &mut Waiter { previous, next, rank, .. } = self.at(place)?;
        self.connect(previous, next)?;
        let first = self.first.get_mut(usize::from(rank))?;
        if *first == place {
            *first = if next == place { NOBODY } else { next };
        }
        self.len -= 1;

        let free = core::mem::replace(&mut self.free, place);
        let waiter = self.at(place)?;
        waiter.next = free;
        waiter.serial = waiter.serial.wrapping_add(1);
        waiter.waker.take()
    }

    fn connect(&mut self, previous: u32, next: u32) -> Option<()> {
        self.at(previous)?.next = next;
        self.at(next)?.previous = previous;
        Some(())
    }
}
