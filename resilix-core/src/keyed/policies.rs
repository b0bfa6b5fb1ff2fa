//! A policy for each key, where a whole pipeline would be too heavy.

use core::borrow::Borrow;
use core::hash::Hash;
use core::time::Duration;
use std::borrow::ToOwned;
use std::sync::Arc;

use super::entry::{Entry, Member, Standing};
use super::{Builder, Keyed};
use crate::config::Source;
use crate::policy::{Env, RateLimitPolicy, Refusal, Request, Settlement};
use crate::random::{Random, SeededRandom};
use crate::sync::{Lock, Ordering};
use crate::time::{Clock, Instant};
use crate::{ConfigError, Outcome, Policy, RateLimit, Verdict};

impl<P: Policy, C> Member<C> for P {
    fn standing(&self, now: Instant) -> Standing {
        Standing::of_policy(self, now)
    }

    fn inherit(&self, other: &Self, now: Instant) {
        self.restore(&other.snapshot(now), Duration::ZERO, now);
    }
}

/// The smallest rate limit: it has no sliding window, and shares its settings with the other keys'.
pub type TokenBucket = RateLimitPolicy<Arc<RateLimit>, 0>;

impl Source<RateLimit> for Arc<RateLimit> {
    #[inline(always)]
    fn read<R>(&self, read: impl FnOnce(&RateLimit) -> R) -> R {
        read(self)
    }
}

impl<K: Hash + Eq + Clone, C: Clock> Builder<K, TokenBucket, C> {
    /// Makes the map, in which each key gets a token bucket.
    ///
    /// # Errors
    /// As [`build`](Self::build), or `limit` is invalid or has no [`burst`](RateLimit::burst).
    pub fn token_bucket(self, limit: RateLimit) -> Result<Keyed<K, TokenBucket, C>, ConfigError> {
        limit.validate()?;
        if limit.window_slots() > 0 {
            return Err(ConfigError::new("rate_limit.burst", "must be set for a token bucket"));
        }
        let limit = Arc::new(limit);
        self.build(move |_| TokenBucket::from_source(limit.clone()))
    }
}

/// The reading is taken before the map is locked.
struct KeyedEnv<'a> {
    now: Instant,
    random: &'a Lock<SeededRandom>,
}

impl Env for KeyedEnv<'_> {
    #[inline]
    fn now(&mut self) -> Instant {
        self.now
    }

    fn random(&mut self) -> u32 {
        self.random.with(Random::draw)
    }
}

/// The policies' methods run while part of the map is locked, so they must not use the map.
impl<K: Hash + Eq + Clone, P: Policy, C: Clock> Keyed<K, P, C> {
    /// Admits a request and at once settles it as a success, which is all that a rate limit needs.
    ///
    /// # Errors
    /// The key's policy refused it.
    #[inline]
    pub fn check<Q>(&self, key: &Q, request: Request) -> Result<(), Refusal>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
    {
        let now = self.0.clock.now();
        let checked = self.0.find(key, now, |entry| {
            let env = &mut self.env(now);
            let permit = entry.value.admit(&mut { request }, env)?;
            let settlement = Settlement::new(Verdict::Success, Duration::ZERO).with_sent_at(now);
            entry.value.settle(permit, &settlement, env);
            Ok(())
        });
        checked.unwrap_or_else(|| self.admit(key, request).map(|permit| permit.settle(Verdict::Success)))
    }

    /// Admits an attempt, whose end the caller reports through the permit. The key is not evicted
    /// while that is out.
    ///
    /// # Errors
    /// The key's policy refused it.
    pub fn admit<'a, Q>(
        &'a self,
        key: &'a Q,
        request: Request,
    ) -> Result<KeyedPermit<'a, K, P, C, Q>, Refusal>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
    {
        let sent_at = self.0.clock.now();
        self.0.hold(key, sent_at, |entry| {
            let permit = entry.value.admit(&mut { request }, &mut self.env(sent_at))?;
            entry.permits.fetch_add(1, Ordering::Relaxed);
            let overflowed = core::ptr::eq(entry, &self.0.overflow);
            Ok(KeyedPermit { keyed: self, key, overflowed, permit: Some(permit), sent_at })
        })
    }

    #[inline]
    fn env(&self, now: Instant) -> KeyedEnv<'_> {
        KeyedEnv { now, random: &self.0.random }
    }
}

/// Admission by one key's policy. Dropping it counts as [`Verdict::Abandoned`].
#[must_use = "dropping a permit gives it back at once"]
pub struct KeyedPermit<'a, K, P, C, Q = K>
where
    K: Hash + Eq + Clone + Borrow<Q>,
    P: Policy,
    C: Clock,
    Q: Hash + Eq + ?Sized,
{
    keyed: &'a Keyed<K, P, C>,
    key: &'a Q,
    overflowed: bool,
    permit: Option<P::Permit>,
    sent_at: Instant,
}

impl<K: Hash + Eq + Clone + Borrow<Q>, P: Policy, C: Clock, Q: Hash + Eq + ?Sized>
    KeyedPermit<'_, K, P, C, Q>
{
    /// Ends the attempt. If it was never sent, [`Verdict::Rejected`] gives back its rate tokens too.
    pub fn settle(mut self, outcome: impl Into<Outcome>) {
        self.end(outcome.into());
    }

    fn end(&mut self, outcome: Outcome) {
        let Some(permit) = self.permit.take() else { return };
        let table = &*self.keyed.0;
        let now = table.clock.now();
        let settlement = Settlement::new(outcome, now - self.sent_at).with_sent_at(self.sent_at);
        let give_back = |entry: &Entry<P>| {
            entry.value.settle(permit, &settlement, &mut self.keyed.env(now));
            entry.permits.fetch_sub(1, Ordering::Release);
        };
        if self.overflowed {
            give_back(&table.overflow);
        } else if let Some(entry) = table.entries.get(self.key) {
            give_back(&entry);
        }
    }
}

impl<K: Hash + Eq + Clone + Borrow<Q>, P: Policy, C: Clock, Q: Hash + Eq + ?Sized> Drop
    for KeyedPermit<'_, K, P, C, Q>
{
    fn drop(&mut self) {
        self.end(Verdict::Abandoned.into());
    }
}

impl<K: Hash + Eq + Clone + Borrow<Q>, P: Policy, C: Clock, Q: Hash + Eq + ?Sized> core::fmt::Debug
    for KeyedPermit<'_, K, P, C, Q>
{
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("KeyedPermit").field("sent_at", &self.sent_at).finish_non_exhaustive()
    }
}
