//! A leader's dealings with a store: reading, taking the lease or waiting for it, and writing.
//!
//! The call's own timer bounds each step, so this serves blocking calls too.

use core::task::Poll;
use std::sync::Arc;

use super::erased::{AnyStore, Lease, Place, Reply};
use super::{Claim, Lifetime, Stored};
use crate::cache::CacheSettings;
use crate::cache::backend::{Fetched, Room, Turn};
use crate::cache::entry::{Entry, Life};
use crate::cache::heap::{HeapRoom, Held};
use crate::call::Progress;
use crate::time::{Instant, Span};

const SHORTEST_PAUSE: Span = Span::millis(2);
const LONGEST_PAUSE: Span = Span::millis(100);

/// A store, and how long to wait for it.
pub(super) struct Link<K, V: Clone> {
    pub(super) store: Arc<dyn AnyStore<K, V>>,
    pub(super) timeout: Span,
    pub(super) lease_wait: Span,
}

enum Stage<V> {
    Reading(Reply<'static, Option<Stored<V>>>),
    Leasing(Reply<'static, Claim<Lease>>),
    /// Another process holds the lease.
    Pausing,
    /// The call is loading a value that is to be written.
    Loading,
    Writing(Reply<'static, ()>),
    /// The call has no more use for the store.
    Over,
}

pub struct Exchange<K, V: Clone> {
    place: Place<K, V>,
    stage: Stage<V>,
    /// When the stage ends at the latest.
    until: Instant,
    began: Instant,
    /// When the load must start, which leaves it half of the call's time.
    give_up_at: Instant,
    lease: Option<Lease>,
    /// The last that was read, and then the one that is being written.
    entry: Option<Entry<Held<V>>>,
}

impl<K, V: Clone> Exchange<K, V> {
    pub(super) fn begin(link: &Link<K, V>, place: Place<K, V>, turn: &Turn<'_, '_>) -> Self {
        let (began, give_up_at) = (turn.now, turn.now.plus(Span(turn.deadline.since(turn.now).0 / 2)));
        let mut exchange =
            Self { place, stage: Stage::Over, until: began, began, give_up_at, lease: None, entry: None };
        exchange.read(link, began);
        exchange
    }

    fn read(&mut self, link: &Link<K, V>, now: Instant) {
        self.ask(link, now, Stage::Reading(link.store.clone().get(self.place.clone())));
    }

    fn ask(&mut self, link: &Link<K, V>, now: Instant, stage: Stage<V>) {
        (self.stage, self.until) = (stage, now.plus(link.timeout).min(self.give_up_at));
    }

    /// Whether the entry is fresh for this call, or has been stale for less than `window`.
    fn hit(&mut self, window: Span, turn: &Turn<'_, '_>) -> Option<Fetched<Held<V>>> {
        let entry = self.entry.take_if(|entry| entry.life.capped(turn.ttl).is_within(window, turn.now))?;
        (self.stage, self.lease) = (Stage::Over, None);
        Some(Fetched::Hit(Entry { life: entry.life.capped(turn.ttl), ..entry }))
    }

    pub(super) fn poll_fetch(
        &mut self,
        link: &Link<K, V>,
        settings: &CacheSettings,
        turn: &mut Turn<'_, '_>,
    ) -> Progress<Fetched<Held<V>>> {
        loop {
            match &mut self.stage {
                Stage::Reading(reply) => match poll_reply(reply, self.until, turn) {
                    Poll::Pending => return Progress::Wait(self.until),
                    Poll::Ready(None) => self.stage = Stage::Over,
                    Poll::Ready(Some(stored)) => {
                        self.entry = stored.map(|Stored { value, age, ttl }| Entry {
                            value: HeapRoom::<K, V>::hold(value),
                            life: Life::new(turn.now, Span::of(age), Span::of(ttl)),
                        });
                        if let Some(hit) = self.hit(Span::ZERO, turn) {
                            return Progress::Done(hit);
                        } else if self.lease.is_some() {
                            self.stage = Stage::Loading;
                        } else {
                            let reply =
                                link.store.clone().lease(self.place.clone(), settings.join_within.duration());
                            self.ask(link, turn.now, Stage::Leasing(reply));
                        }
                    }
                },
                Stage::Leasing(reply) => match poll_reply(reply, self.until, turn) {
                    Poll::Pending => return Progress::Wait(self.until),
                    Poll::Ready(None) => self.stage = Stage::Over,
                    Poll::Ready(Some(Claim::Unneeded)) => self.stage = Stage::Loading,
                    Poll::Ready(Some(Claim::Granted(lease))) => {
                        self.lease = Some(lease);
                        self.read(link, turn.now);
                    }
                    Poll::Ready(Some(Claim::Held)) => match self.hit(settings.stale_while_revalidate, turn) {
                        Some(hit) => return Progress::Done(hit),
                        None => self.pause(link, turn.now),
                    },
                },
                Stage::Pausing if turn.now < self.until => return Progress::Wait(self.until),
                Stage::Pausing => self.read(link, turn.now),
                Stage::Loading | Stage::Writing(_) | Stage::Over => {
                    return Progress::Done(Fetched::Miss(self.entry.take()));
                }
            }
        }
    }

    /// Pauses for a quarter of the wait so far. A call that gives up loads without the lease, and
    /// leaves the writing to the holder.
    fn pause(&mut self, link: &Link<K, V>, now: Instant) {
        self.until = now.plus(Span(now.since(self.began).0 / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
        let in_time = self.until < self.began.plus(link.lease_wait).min(self.give_up_at);
        self.stage = if in_time { Stage::Pausing } else { Stage::Over };
    }

    pub(super) fn begin_write(
        &mut self,
        link: &Link<K, V>,
        settings: &CacheSettings,
        entry: Entry<Held<V>>,
        turn: &Turn<'_, '_>,
    ) {
        let (ttl, keep_for) = (entry.life.ttl, entry.life.ttl.plus(settings.grace()));
        if matches!(self.stage, Stage::Loading) && keep_for > Span::ZERO {
            let lifetime = Lifetime { ttl: ttl.duration(), keep_for: keep_for.duration() };
            let reply =
                link.store.clone().put(self.place.clone(), entry.value.clone(), lifetime, self.lease.take());
            (self.stage, self.until) =
                (Stage::Writing(reply), turn.now.plus(link.timeout).min(turn.deadline));
        }
        self.entry = Some(entry);
    }

    pub(super) fn poll_write(&mut self, turn: &mut Turn<'_, '_>) -> Progress<Option<Held<V>>> {
        if let Stage::Writing(reply) = &mut self.stage
            && poll_reply(reply, self.until, turn).is_pending()
        {
            return Progress::Wait(self.until);
        }
        (self.stage, self.lease) = (Stage::Over, None);
        Progress::Done(self.entry.take().map(|entry| entry.value))
    }
}

/// Gives `None`, and reports it, if the store fails or has not answered by `until`.
fn poll_reply<T>(reply: &mut Reply<'static, T>, until: Instant, turn: &mut Turn<'_, '_>) -> Poll<Option<T>> {
    match reply.as_mut().poll(turn.cx) {
        Poll::Ready(Ok(answer)) => Poll::Ready(Some(answer)),
        Poll::Pending if turn.now < until => Poll::Pending,
        Poll::Ready(Err(_)) | Poll::Pending => {
            turn.failed = true;
            Poll::Ready(None)
        }
    }
}
