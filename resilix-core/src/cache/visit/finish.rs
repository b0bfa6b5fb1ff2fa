//! After a call's attempts: keeping and sharing its value, or passing on its failure or its lead.

use core::task::Context;

use super::{Role, Step};
use crate::cache::backend::{Backend, HeldOf, Keeps, KeyOf, Room, ValueOf};
use crate::cache::cause::Explain;
use crate::cache::entry::{Entry, Life};
use crate::cache::flights::{Flights, Landing};
use crate::cache::key::Key;
use crate::call::Progress;
use crate::call::front::Ended;
use crate::pipeline::Handle;
use crate::time::{Instant, Span};
use crate::{ErrorKind, Verdict};

impl<B: Backend, Q: Key<KeyOf<B>>, X, E, H: Handle> Step<'_, '_, B, Q, X, E, H>
where
    X: Explain<E, <B::Room as Room>::Cause>,
{
    /// `ended` is `None` while the value is being written to a store.
    #[inline]
    pub(in crate::cache) fn finish<const N: usize>(
        &mut self,
        cx: &mut Context<'_>,
        ended: Option<Ended<ValueOf<B>, E, N>>,
    ) -> Progress<Ended<ValueOf<B>, E, N>> {
        let value = match ended {
            Some(Ended { result: Ok(value), failure: None, .. }) => value,
            Some(failed) => return Progress::Done(self.fail(failed)),
            None if B::KEEPS == Keeps::InStore => return self.write(None, cx),
            None => return Progress::Wait(Instant::NEVER),
        };
        let success = self.run.outcome.verdict() == Verdict::Success;
        match (B::KEEPS, &self.visit.part.0) {
            (Keeps::InMemory, Role::Leader(..)) if success => self.keep(&value),
            (Keeps::InStore, &Role::Leader(flights, place)) if success && !self.visit.skips_store => {
                let entry = self.entry(value);
                if flights.begin_write(place, &self.probe(), entry.value.clone()) {
                    // The attempt's permit is back, and a drain is to wait for the write too.
                    self.run.enter();
                    return self.write(Some(entry), cx);
                }
                return Progress::Done(self.loaded(B::Room::release(entry.value)));
            }
            _ => {}
        }
        Progress::Done(self.loaded(value))
    }

    fn entry(&mut self, value: ValueOf<B>) -> Entry<HeldOf<B>> {
        let ttl =
            if self.visit.ttl == Span::NEVER { self.visit.backend.settings().ttl } else { self.visit.ttl };
        Entry { value: B::Room::hold(value), life: Life::new(self.time(), Span::ZERO, ttl) }
    }

    fn keep(&mut self, value: &ValueOf<B>) {
        let (backend, probe, entry) = (self.visit.backend, self.probe(), self.entry(value.clone()));
        let mut _evicted = None;
        self.visit.part.land(
            |flights, place| {
                flights.close_keeping(place, &probe, |address| {
                    _evicted = Some(backend.put(&probe, address, entry))
                })
            },
            || Landing::Loaded(B::Room::hold(value.clone()), None),
        );
    }

    fn write<const N: usize>(
        &mut self,
        entry: Option<Entry<HeldOf<B>>>,
        cx: &mut Context<'_>,
    ) -> Progress<Ended<ValueOf<B>, E, N>> {
        match self.exchange(cx, |backend, exchange, turn| backend.poll_write(exchange, entry, turn)) {
            Progress::Done(Some(held)) => {
                self.visit.part.land(Flights::close, || Landing::Loaded(held.clone(), None));
                Progress::Done(self.loaded(B::Room::release(held)))
            }
            Progress::Done(None) => Progress::Wait(Instant::NEVER),
            Progress::Wait(until) => Progress::Wait(until),
        }
    }

    #[inline]
    fn loaded<const N: usize>(&mut self, value: ValueOf<B>) -> Ended<ValueOf<B>, E, N> {
        self.visit.exchange = B::Exchange::default();
        self.visit.part.land(Flights::close, || Landing::Loaded(B::Room::hold(value.clone()), None));
        Ended::fresh(Ok(value), None)
    }

    /// The call may lead, or have been cut short while it waited, or be in no flight.
    #[cold]
    fn fail<const N: usize>(&mut self, failed: Ended<ValueOf<B>, E, N>) -> Ended<ValueOf<B>, E, N> {
        let kind = failed.failure.unwrap_or(ErrorKind::Failed);
        let answered = kind == ErrorKind::Failed && self.run.outcome.is_answer();
        let stale = if kind == ErrorKind::Cancelled || answered { None } else { self.stale() };
        self.visit.exchange = B::Exchange::default();
        if kind != ErrorKind::Cancelled {
            self.note_miss();
        }
        if !matches!(self.visit.part.0, Role::Leader(..)) || (!answered && self.is_its_own(kind)) {
            self.visit.part.give_up();
        }
        if let Some(entry) = stale {
            return self.serve_all(entry);
        }
        let priority = self.run.request.priority;
        self.visit.part.land(Flights::close, || match &failed.result {
            Ok(value) => Landing::Loaded(B::Room::hold(value.clone()), failed.failure),
            Err(error) => Landing::Failed(error.failure(), X::describe(error), priority),
        });
        failed
    }

    /// Looked for now and not before the load, so that an invalidation in between counts.
    fn stale(&mut self) -> Option<Entry<HeldOf<B>>> {
        let grace = self.visit.backend.settings().grace();
        if B::KEEPS != Keeps::InStore {
            return self.recall(&self.probe(), grace);
        }
        let offer = match self.visit.part.0 {
            Role::Apart => None,
            Role::Leader(flights, place) => flights.stale(place),
            Role::Joiner(flights, ticket) => flights.stale(ticket.place),
        };
        self.usable(offer, grace)
    }

    /// Whether a failure came of this call's own terms, so that a joiner should try for itself.
    fn is_its_own(&mut self, kind: ErrorKind) -> bool {
        match kind {
            ErrorKind::Cancelled | ErrorKind::Timeout | ErrorKind::DeadlineExceeded => true,
            // These take time, which joiners of no higher priority should not each spend in turn.
            ErrorKind::QueueFull | ErrorKind::QueueTimeout => false,
            // Once only, or joiners would go on retrying in turn with no backoff.
            _ if !self.visit.joined && self.run.might_have_retried_with_more_time() => true,
            // An operation that passes its remaining time on reports running out as its own error.
            kind => kind.is_refusal() || self.time() >= self.run.deadline,
        }
    }
}
