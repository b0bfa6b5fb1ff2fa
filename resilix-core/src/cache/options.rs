//! The options of a call that concern caching and single flight.

#![allow(clippy::type_complexity, reason = "a call's type records its options")]

use core::time::Duration;

use super::backend::{Backend, Clocked, KeyOf, Room, ValueOf};
use super::cause::Tells;
use super::front::Cached;
use super::{Cache, Key, SingleFlight};
use crate::call::{Call, Operation};
use crate::pipeline::{Handle, RuntimeOf};
use crate::time::{MAX_DURATION, Span};

impl<'a, H: Handle, O, C, A, X, F, R, const N: usize> Call<'a, H, O, C, A, X, (), F, R, N> {
    /// Answers from `cache` if it has a fresh value for `key` and this call's tenant. Otherwise the
    /// call shares a load as in [`single_flight`](Self::single_flight), and the value is kept if its
    /// verdict is success.
    ///
    /// `key` is the cache's key type, a reference to it, or `&str` for a string: see [`Key`].
    #[inline]
    pub fn cached<B, Q>(
        self,
        cache: &'a Cache<B>,
        key: Q,
    ) -> Call<'a, H, O, C, A, X, Cached<'a, B, Q>, F, R, N>
    where
        B: Clocked<Clock = RuntimeOf<H>>,
        Q: Key<KeyOf<B>>,
        O: Operation<H, Value = ValueOf<B>>,
        <B::Room as Room>::Cause: Tells<O::Error>,
    {
        self.map_front(|()| Cached::new(&cache.0, key))
    }

    /// Shares one execution, retries included, among concurrent calls with this key and tenant.
    ///
    /// The first call leads, and the others get a clone of its value, or the kind, verdict, hint and
    /// message of its error. Each keeps its own deadline and cancellation. If the leader is dropped,
    /// panics, is cancelled, runs out of time or is refused, another call takes over.
    #[inline]
    pub fn single_flight<B, Q>(
        self,
        flights: &'a SingleFlight<B>,
        key: Q,
    ) -> Call<'a, H, O, C, A, X, Cached<'a, B, Q>, F, R, N>
    where
        B: Backend,
        Q: Key<KeyOf<B>>,
        O: Operation<H, Value = ValueOf<B>>,
        <B::Room as Room>::Cause: Tells<O::Error>,
    {
        self.map_front(|()| Cached::new(&flights.0, key))
    }
}

impl<'a, H: Handle, O, C, A, X, B: Backend, Q, Y, F, R, const N: usize>
    Call<'a, H, O, C, A, X, Cached<'a, B, Q, Y>, F, R, N>
{
    /// This call's time to live, in place of the cache's, up to 365 days. The call takes no older
    /// value as fresh, and a value that it loads is fresh for this long. It follows
    /// [`cached`](Call::cached).
    #[inline]
    pub fn ttl(mut self, ttl: Duration) -> Self
    where
        B: Clocked,
    {
        self.front.visit.ttl = Span::of(ttl.min(MAX_DURATION));
        self
    }

    /// Gives joiners a clone of the operation's last error, where they would get only its message.
    /// The leader and the joiner must both ask. It follows [`cached`](Call::cached) or
    /// [`single_flight`](Call::single_flight).
    #[cfg(feature = "std")]
    pub fn clone_errors(self) -> Call<'a, H, O, C, A, X, Cached<'a, B, Q, super::cause::Cloned>, F, R, N> {
        self.map_front(Cached::sharing)
    }
}
