//! One call's way through a cache or a single flight: `lookup` before its attempts, `finish` after.

mod finish;
mod lookup;

use core::marker::PhantomData;
use core::mem::replace;
use core::task::Context;

use super::backend::{Backend, HeldOf, Keeps, KeyOf, Room, Turn, ValueOf};
use super::entry::Entry;
use super::flights::{Flights, LandingIn, Ticket};
use super::key::{Key, Probe};
use crate::call::front::Ended;
use crate::call::run::{Now, Run};
use crate::pipeline::Handle;
use crate::policy::TenantId;
use crate::time::{Instant, Span};
use crate::{EventKind, Source};

enum Role<'a, R: Room> {
    Apart,
    Leader(&'a Flights<R>, u32),
    Joiner(&'a Flights<R>, Ticket),
}

/// A call's part in a flight, which dropping it gives up.
struct Part<'a, R: Room>(Role<'a, R>);

impl<R: Room> Part<'_, R> {
    fn give_up(&mut self) {
        match replace(&mut self.0, Role::Apart) {
            Role::Apart => {}
            Role::Leader(flights, place) => flights.resign(place),
            Role::Joiner(flights, ticket) => flights.leave(ticket),
        }
    }

    /// Ends the flight, if the call leads one. The landing is made only if it has joiners; should
    /// that panic, they start again.
    #[inline]
    fn land(&mut self, close: impl FnOnce(&Flights<R>, u32) -> bool, landing: impl FnOnce() -> LandingIn<R>) {
        if let Role::Leader(flights, place) = self.0 {
            let landing = close(flights, place).then(landing);
            self.0 = Role::Apart;
            if let Some(landing) = landing {
                flights.land(place, landing);
            }
        }
    }
}

impl<R: Room> Drop for Part<'_, R> {
    #[inline]
    fn drop(&mut self) {
        if !matches!(self.0, Role::Apart) {
            self.give_up();
        }
    }
}

/// What a call keeps between polls.
pub(super) struct Visit<'a, B: Backend> {
    backend: &'a B,
    /// The call's own time to live, or `NEVER`.
    pub(super) ttl: Span,
    /// Declared before `part`, so that a lease is released before a joiner takes over.
    exchange: B::Exchange,
    part: Part<'a, B::Room>,
    /// Whether the call leads a flight that does not know when it began.
    untimed: bool,
    /// Whether it has waited as long as it can for another call's store.
    skips_store: bool,
    missed: bool,
    joined: bool,
}

impl<'a, B: Backend> Visit<'a, B> {
    #[inline]
    pub(super) fn new(backend: &'a B) -> Self {
        let (exchange, part) = (B::Exchange::default(), Part(Role::Apart));
        Self {
            backend,
            ttl: Span::NEVER,
            exchange,
            part,
            untimed: false,
            skips_store: false,
            missed: false,
            joined: false,
        }
    }

    /// Ends a flight that nobody has joined, if there is nothing to keep.
    #[inline(always)]
    pub(super) fn finishes_alone(&mut self) -> bool {
        let (true, Keeps::Nowhere, Role::Leader(flights, place)) = (B::SHORT_CUTS, B::KEEPS, &self.part.0)
        else {
            return false;
        };
        let alone = !flights.close(*place);
        if alone {
            self.part.0 = Role::Apart;
        }
        alone
    }

    #[inline]
    pub(super) fn note_waiting(&mut self, now: impl FnOnce() -> Instant) {
        if B::KEEPS == Keeps::Nowhere
            && replace(&mut self.untimed, false)
            && let Role::Leader(flights, place) = self.part.0
        {
            flights.stamp(place, now());
        }
    }
}

/// What a call has during one poll.
pub(super) struct Step<'s, 'a, B: Backend, Q, X, E, H: Handle> {
    pub(super) visit: &'s mut Visit<'a, B>,
    pub(super) tenant: Option<TenantId<'s>>,
    pub(super) key: &'s Q,
    pub(super) run: &'s mut Run<H>,
    pub(super) now: &'s mut Now,
    pub(super) errors: PhantomData<(X, E)>,
}

impl<'s, B: Backend, Q: Key<KeyOf<B>>, X, E, H: Handle> Step<'s, '_, B, Q, X, E, H> {
    #[inline]
    fn time(&mut self) -> Instant {
        self.now.read(self.run.host())
    }

    #[inline(always)]
    fn probe(&self) -> Probe<'s, B::Room, Q> {
        self.visit.backend.probe(self.tenant, self.key)
    }

    /// An entry as this call sees it, if it is fresh or has been stale for less than `window`.
    #[inline]
    fn usable(&mut self, entry: Option<Entry<HeldOf<B>>>, window: Span) -> Option<Entry<HeldOf<B>>> {
        let entry = entry?;
        let life = entry.life.capped(self.visit.ttl);
        life.is_within(window, self.time()).then_some(Entry { value: entry.value, life })
    }

    #[inline]
    fn recall(&mut self, probe: &Probe<'_, B::Room, Q>, window: Span) -> Option<Entry<HeldOf<B>>> {
        if B::KEEPS != Keeps::InMemory {
            return None;
        }
        let entry = self.visit.backend.get(probe, self.time());
        self.usable(entry, window)
    }

    #[inline]
    fn serve<const N: usize>(&mut self, entry: Entry<HeldOf<B>>) -> Ended<ValueOf<B>, E, N> {
        let age = entry.life.age(self.time());
        let stale = age >= entry.life.ttl;
        self.run.emit(EventKind::CacheHit { age: age.duration(), stale });
        let source = if stale { Source::Stale } else { Source::Cache };
        Ended { result: Ok(B::Room::release(entry.value)), source, failure: None, age }
    }

    #[inline]
    fn note_miss(&mut self) {
        if B::KEEPS != Keeps::Nowhere && !replace(&mut self.visit.missed, true) {
            self.run.emit(EventKind::CacheMiss);
        }
    }

    fn exchange<T>(
        &mut self,
        cx: &mut Context<'_>,
        turn: impl FnOnce(&B, &mut B::Exchange, &mut Turn<'_, '_>) -> T,
    ) -> T {
        let (now, deadline, ttl) = (self.time(), self.run.deadline, self.visit.ttl);
        let mut terms = Turn { cx, now, deadline, ttl, failed: false };
        let progress = turn(self.visit.backend, &mut self.visit.exchange, &mut terms);
        // A store that blocks has taken some time.
        self.now.expire();
        if terms.failed {
            self.run.emit(EventKind::StoreFailed);
        }
        progress
    }
}
