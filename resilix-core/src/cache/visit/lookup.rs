//! Before a call's attempts: a hit, a wait for another call's load, or the lead.

use core::mem::replace;
use core::task::Context;

use super::{Role, Step};
use crate::cache::backend::{Backend, Fetched, HeldOf, Keeps, KeyOf, Room, ValueOf};
use crate::cache::cause::Explain;
use crate::cache::entry::Entry;
use crate::cache::flights::{Entered, Flights, Found, Landing, LandingIn, Ticket};
use crate::cache::key::{Key, Probe};
use crate::call::Progress;
use crate::call::front::{Ended, Glance};
use crate::error::Errors;
use crate::pipeline::{Handle, Host};
use crate::time::{Instant, Span};
use crate::{Error, EventKind, Observer, Priority, Source};

/// `None` has the call make its own attempts.
type Lookup<B, E, const N: usize> = Progress<Option<Ended<ValueOf<B>, E, N>>>;

impl<'a, B: Backend, Q: Key<KeyOf<B>>, X, E, H: Handle> Step<'_, 'a, B, Q, X, E, H>
where
    X: Explain<E, <B::Room as Room>::Cause>,
{
    #[inline(always)]
    pub(in crate::cache) fn glance(&mut self) -> Glance<ValueOf<B>> {
        let backend = self.visit.backend;
        if B::SHORT_CUTS && B::KEEPS == Keeps::InMemory {
            let (probe, time) = (self.probe(), self.time());
            if let Some(Entry { value, life }) = backend.get(&probe, time)
                && life.capped(self.visit.ttl).is_fresh(time)
            {
                let age = life.age(time);
                if self.run.host().observer().is_enabled() {
                    self.run.emit(EventKind::CacheHit { age: age.duration(), stale: false });
                }
                return Glance::Hit(B::Room::release(value), age);
            }
        } else if B::SHORT_CUTS && B::KEEPS == Keeps::Nowhere {
            let probe = self.probe();
            let (flights, time) = (backend.flights(probe.hash), self.time_if_at_hand());
            let timing = (time, backend.settings().join_within);
            if let Entered::Leading(place) = flights.enter(&probe, &mut probe.to_address(), false, timing) {
                self.take_lead(flights, place, time);
                return Glance::Load;
            }
        }
        Glance::Unsure
    }

    /// `NEVER` if it would cost a reading of the clock that nothing else needs.
    #[inline(always)]
    fn time_if_at_hand(&mut self) -> Instant {
        if B::KEEPS == Keeps::Nowhere && self.run.deadline == Instant::NEVER {
            Instant::NEVER
        } else {
            self.time()
        }
    }

    #[inline(always)]
    fn take_lead(&mut self, flights: &'a Flights<B::Room>, place: u32, time: Instant) {
        self.visit.part.0 = Role::Leader(flights, place);
        self.visit.untimed = time == Instant::NEVER;
    }

    pub(in crate::cache) fn look_up<const N: usize>(&mut self, cx: &mut Context<'_>) -> Lookup<B, E, N> {
        match self.visit.part.0 {
            Role::Apart => {}
            Role::Joiner(flights, ticket) => return self.follow(flights, ticket, cx),
            Role::Leader(..) => return self.lead(&self.probe(), cx),
        }
        let probe = self.probe();
        match self.recall(&probe, self.visit.backend.settings().stale_while_revalidate) {
            Some(entry) if entry.life.is_fresh(self.time()) => Progress::Done(Some(self.serve(entry))),
            stale => self.enter(&probe, stale, cx),
        }
    }

    /// A call that has a `stale` value to fall back on leads or serves that, and never waits.
    fn enter<const N: usize>(
        &mut self,
        probe: &Probe<'_, B::Room, Q>,
        stale: Option<Entry<HeldOf<B>>>,
        cx: &mut Context<'_>,
    ) -> Lookup<B, E, N> {
        let (flights, join_within) =
            (self.visit.backend.flights(probe.hash), self.visit.backend.settings().join_within);
        let mut address = probe.to_address();
        let mut time = self.time_if_at_hand();
        loop {
            match flights.enter(probe, &mut address, stale.is_none(), (time, join_within)) {
                Entered::NeedsTime => time = self.time(),
                Entered::Leading(place) => {
                    self.take_lead(flights, place, time);
                    return self.lead(probe, cx);
                }
                Entered::Joined(ticket) => {
                    self.visit.part.0 = Role::Joiner(flights, ticket);
                    if B::KEEPS == Keeps::InMemory {
                        self.note_miss();
                    }
                    if !replace(&mut self.visit.joined, true) {
                        self.run.emit(EventKind::Joined);
                    }
                    return self.follow(flights, ticket, cx);
                }
                Entered::Outside => {
                    if stale.is_none() {
                        self.note_miss();
                    }
                    return Progress::Done(stale.map(|entry| self.serve(entry)));
                }
            }
        }
    }

    /// The leader asks the store, or asks memory again: a load may have ended since it last looked.
    fn lead<const N: usize>(
        &mut self,
        probe: &Probe<'_, B::Room, Q>,
        cx: &mut Context<'_>,
    ) -> Lookup<B, E, N> {
        let fetched = if B::KEEPS == Keeps::InStore && !self.visit.skips_store {
            match self.exchange(cx, |backend, exchange, turn| backend.poll_fetch(exchange, probe, turn)) {
                Progress::Done(fetched) => fetched,
                Progress::Wait(until) => return Progress::Wait(until),
            }
        } else {
            self.recall(probe, Span::ZERO).map_or(Fetched::Miss(None), Fetched::Hit)
        };
        match fetched {
            Fetched::Hit(entry) => Progress::Done(Some(self.serve_all(entry))),
            Fetched::Miss(stale) => {
                if let (Keeps::InStore, Role::Leader(flights, place)) = (B::KEEPS, &self.visit.part.0) {
                    flights.begin_load(*place, stale);
                }
                self.note_miss();
                Progress::Done(None)
            }
        }
    }

    /// Serves an entry to this call, and to its joiners if it leads.
    pub(super) fn serve_all<const N: usize>(&mut self, entry: Entry<HeldOf<B>>) -> Ended<ValueOf<B>, E, N> {
        self.visit.part.land(Flights::close, || Landing::Cached(entry.value.clone(), entry.life));
        self.serve(entry)
    }

    fn follow<const N: usize>(
        &mut self,
        flights: &'a Flights<B::Room>,
        ticket: Ticket,
        cx: &mut Context<'_>,
    ) -> Lookup<B, E, N> {
        let ended = match flights.poll(ticket, cx.waker(), self.time()) {
            Found::Led if B::KEEPS == Keeps::InStore => {
                // As for a leader, the store may take half of the call's time and no more.
                let halfway = self.halfway();
                if self.time() < halfway {
                    return Progress::Wait(halfway);
                }
                flights.overtake(ticket.place);
                self.visit.skips_store = true;
                None
            }
            Found::Loading(stale) if B::KEEPS == Keeps::InStore => {
                let window = self.visit.backend.settings().stale_while_revalidate;
                let Some(entry) = self.usable(stale, window) else { return Progress::Wait(Instant::NEVER) };
                Some(self.serve(entry))
            }
            Found::Writing(value) if B::KEEPS == Keeps::InStore => self.share(Landing::Loaded(value, None)),
            Found::Led | Found::Loading(_) | Found::Writing(_) => return Progress::Wait(Instant::NEVER),
            Found::Leading => {
                self.visit.part.0 = Role::Leader(flights, ticket.place);
                return Progress::AGAIN;
            }
            Found::Landed(landing) => {
                self.visit.part.0 = Role::Apart;
                self.share(landing)
            }
        };
        self.visit.part.give_up();
        ended.map_or(Progress::AGAIN, |ended| Progress::Done(Some(ended)))
    }

    /// `None` if the leader's result will not do for this call, which then starts again.
    fn share<const N: usize>(&mut self, landing: LandingIn<B::Room>) -> Option<Ended<ValueOf<B>, E, N>> {
        let (result, failure) = match landing {
            Landing::Diverted => return None,
            Landing::Cached(value, life) => {
                let window = if life.is_fresh(self.time()) {
                    Span::ZERO
                } else {
                    self.visit.backend.settings().grace()
                };
                return self.usable(Some(Entry { value, life }), window).map(|entry| self.serve(entry));
            }
            Landing::Loaded(value, failure) => (Ok(B::Room::release(value)), failure),
            Landing::Failed(failure, _, leader) if failure.kind.is_refusal() && self.outranks(leader) => {
                return None;
            }
            Landing::Failed(failure, cause, _) => {
                let mut error = Error::new(failure, Errors::new());
                X::explain(cause, &mut error);
                (Err(error), Some(failure.kind))
            }
        };
        self.note_miss();
        Some(Ended { result, source: Source::Shared, failure, age: Span::NEVER })
    }

    /// Between the call's start and its deadline.
    fn halfway(&mut self) -> Instant {
        if self.run.deadline == Instant::NEVER {
            return Instant::NEVER;
        }
        let (now, spent) = (self.time(), self.run.elapsed(self.now));
        now.plus(Span(self.run.deadline.since(now).0.saturating_sub(spent.0) / 2))
    }

    fn outranks(&self, other: Priority) -> bool {
        (self.run.request.priority as u8) < other as u8
    }
}
