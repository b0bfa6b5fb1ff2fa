//! The options of one call.

#![allow(clippy::type_complexity, reason = "a call's type records its options")]

use core::convert::Infallible;
use core::time::Duration;

use super::attempts::Attempts;
use super::fallback::Fallback;
use super::flow::{Advance, Cancel, Flow};
use super::front::Bind;
use super::judge::{ByResult, Meter, RetryIf};
use super::lend::{Lent, Recovery};
use super::operation::{Declare, Hedgeable, Operation};
use super::permit::{Holding, Manual, Nothing};
use super::run::Run;
use super::shape::{Plain, Reporting};
use super::terms::{Repeat, Terms};
use super::{CallFuture, Permit, Setback};
use crate::pipeline::{Handle, Host, RuntimeOf, TimerOf};
use crate::policy::TrueCosts;
use crate::time::{Deadline, Runtime, Span};
use crate::{Error, ErrorKind, Outcome, Priority, Tenant, TraceId};

/// One call through a pipeline. Set its options, in any order, and `.await` it.
///
/// Its time starts when it is first polled. The type parameters record the options that it has, so
/// that it pays for no others: the pipeline `H`, operation `O`, classifier `C`, retry predicates and
/// meters `A`, cancellation `X`, cache `K`, fallback `F`, form of result `R` and history length `N`.
///
/// # Cancel safety
/// See [`CallFuture`].
#[derive(Debug)]
#[must_use = "a call does nothing until it is awaited"]
pub struct Call<'a, H: Handle, O, C = ByResult, A = (), X = (), K = (), F = (), R = Plain, const N: usize = 0>
{
    pub(super) terms: Terms<H>,
    tenant: Option<Tenant<'a>>,
    pub(super) op: O,
    pub(super) classifier: C,
    pub(super) amendments: A,
    pub(super) cancel: X,
    pub(crate) front: K,
    fallback: F,
    pub(crate) shape: R,
}

impl<H: Handle, O, R> Call<'_, H, O, ByResult, (), (), (), (), R> {
    #[inline]
    pub(crate) fn new(handle: H, op: O, shape: R) -> Self {
        let (terms, classifier) = (Terms::new(handle), ByResult);
        Self {
            terms,
            tenant: None,
            op,
            classifier,
            amendments: (),
            cancel: (),
            front: (),
            fallback: (),
            shape,
        }
    }
}

impl<'a, H: Handle, O, C, A, X, K, F, R, const N: usize> Call<'a, H, O, C, A, X, K, F, R, N> {
    /// How much the call matters when there is not room for all. The default is critical.
    #[inline]
    pub fn priority(mut self, priority: Priority) -> Self {
        self.terms.request.priority = priority;
        self
    }

    /// Whose call it is, as a string or an integer. Under pressure the tenant furthest above an
    /// equal share is shed first, and a cache keeps each tenant's entries apart.
    #[inline]
    pub fn tenant(mut self, tenant: impl Into<Tenant<'a>>) -> Self {
        let tenant = tenant.into();
        self.terms.request.tenant = Some(tenant.fingerprint());
        self.tenant = Some(tenant);
        self
    }

    /// What each attempt takes from the rate limit. The default is 1.
    #[inline]
    pub fn cost(mut self, cost: u32) -> Self {
        self.terms.request.cost = cost;
        self
    }

    /// What each attempt is expected to take from a named quota. The default is 1. If the pipeline
    /// has no such quota, the call fails with [`ErrorKind::UnknownQuota`].
    pub fn cost_of(mut self, quota: &str, cost: u32) -> Self {
        let index = self.quota_index(quota);
        if let Some(place) = self.terms.request.quota_costs.get_mut(index) {
            *place = cost;
        }
        self
    }

    fn quota_index(&mut self, quota: &str) -> usize {
        self.terms.handle.host().quota_index(quota).unwrap_or_else(|| {
            self.terms.fault = Some(ErrorKind::UnknownQuota);
            0
        })
    }

    /// When the caller stops waiting: an instant, or a `Duration` from now. It can shorten the
    /// pipeline's limits and never lengthens them; of several, the earliest holds. An attempt that
    /// it cuts short does not count against the upstream.
    #[inline]
    pub fn deadline(mut self, deadline: impl Deadline<RuntimeOf<H>>) -> Self {
        self.terms.deadline = self.terms.deadline.min(deadline.resolve(self.terms.handle.host().runtime()));
        self
    }

    /// Never repeats or hedges the call, unless an attempt was provably unsent.
    #[inline]
    pub fn at_most_once(mut self) -> Self {
        self.terms.repeat = Repeat::AtMostOnce;
        self
    }

    /// Makes one attempt at most, even if that is provably unsent. It is for an operation that uses
    /// up its input, such as a request with a streamed body.
    #[inline]
    pub fn no_retry(mut self) -> Self {
        self.terms.repeat = Repeat::Never;
        self
    }

    /// Says that the call serves a client's request. However many such calls are dropped or pass
    /// their [`deadline`](Self::deadline), they do not open the breaker unless they were slow.
    #[inline]
    pub fn inbound(mut self) -> Self {
        self.terms.inbound = true;
        self
    }

    /// The id that the call's events and report carry. Without one, an id is made when needed.
    #[inline]
    pub fn trace_id(mut self, id: u128) -> Self {
        self.terms.trace_id = TraceId::from(id);
        self
    }

    /// Declares that running the call more than once is harmless, so that any pipeline with a retry
    /// may repeat it, and it can be [hedged](Self::hedge).
    #[inline]
    pub fn idempotent(mut self) -> Call<'a, H, O::Declared, C, A, X, K, F, R, N>
    where
        O: Declare,
    {
        self.terms.repeat = Repeat::Idempotent;
        self.map_op(O::declare)
    }

    /// Sends a second attempt if the first is slow. The first answer wins and the other is dropped;
    /// the round fails only when both have. A hedge passes the same policies, at the lowest
    /// priority, draws on the budget, and is skipped while the upstream is overloaded.
    ///
    /// It needs [`idempotent`](Self::idempotent) before it:
    ///
    /// ```
    /// # fn check(pipeline: resilix_core::pipeline::SharedPipeline<&resilix_core::time::ManualClock>) {
    /// let read = pipeline.call(|_| async { Ok::<_, ()>(()) }).idempotent().hedge();
    /// # }
    /// ```
    ///
    /// ```compile_fail,E0277
    /// # fn check(pipeline: resilix_core::pipeline::SharedPipeline<&resilix_core::time::ManualClock>) {
    /// let write = pipeline.call(|_| async { Ok::<_, ()>(()) }).hedge();
    /// # }
    /// ```
    #[inline]
    pub fn hedge<Hedged>(self) -> Call<'a, H, Hedged, C, A, X, K, F, R, N>
    where
        // With `O::Hedged` in the return type, the compiler would not show the trait's own message.
        O: Hedgeable<H, Hedged = Hedged>,
    {
        const { assert!(<H::Host>::HEDGES, "to hedge in a static pipeline, add `.hedge(..)` to its plan") };
        let handle = self.terms.handle.clone();
        self.map_op(|op| op.hedged(handle))
    }

    /// Ends the call with [`ErrorKind::Cancelled`] as soon as `signal` completes, in an attempt, a
    /// queue or a backoff. Any future will do, such as `token.cancelled()`.
    #[inline]
    pub fn cancel<S: Future>(self, signal: S) -> Call<'a, H, O, C, A, Cancel<S>, K, F, R, N> {
        self.map_cancel(|_| Cancel(Some(signal)))
    }
}

/// The options that depend on the operation's result.
impl<'a, H: Handle, O, T, E, C, A, X, K, F, R, const N: usize> Call<'a, H, O, C, A, X, K, F, R, N>
where
    O: Operation<H, Value = T, Error = E>,
{
    /// Says what each result means, as a [`Verdict`](crate::Verdict) or an [`Outcome`]. By default
    /// `Ok` is a success and `Err` is transient. See also [`by_error`](crate::by_error).
    #[inline]
    pub fn classify<G, V>(self, classifier: G) -> Call<'a, H, O, G, A, X, K, F, R, N>
    where
        G: FnMut(&Result<T, E>) -> V,
        V: Into<Outcome>,
    {
        self.map_classifier(|_| classifier)
    }

    /// Retries an error only if `predicate`, given it and the attempt's number, is true.
    #[inline]
    pub fn retry_if<G>(self, predicate: G) -> Call<'a, H, O, C, (A, RetryIf<G>), X, K, F, R, N>
    where
        G: FnMut(&E, u32) -> bool,
    {
        self.map_amendments(|others| (others, RetryIf(predicate)))
    }

    /// Reads from each result what the attempt really cost the rate limit. The difference from
    /// [`cost`](Self::cost) becomes a refund or a debt; `None` leaves the estimate standing.
    pub fn true_cost<G>(self, read: G) -> Call<'a, H, O, C, (A, Meter<G>), X, K, F, R, N>
    where
        G: FnMut(&Result<T, E>) -> Option<u32>,
    {
        self.map_amendments(|others| (others, Meter { meter: 0, read }))
    }

    /// As [`true_cost`](Self::true_cost), for a named quota.
    pub fn true_cost_of<G>(mut self, quota: &str, read: G) -> Call<'a, H, O, C, (A, Meter<G>), X, K, F, R, N>
    where
        G: FnMut(&Result<T, E>) -> Option<u32>,
    {
        let meter = self.quota_index(quota) + 1;
        self.map_amendments(|others| (others, Meter { meter, read }))
    }

    /// Runs when the call has failed, for any reason but cancellation. It gives a value, or an
    /// error back. It is outside the time limits, and its value is never cached.
    #[inline]
    pub fn fallback<G, Fut>(self, fallback: G) -> Call<'a, H, O, C, A, X, K, Fallback<G, Fut>, R, N>
    where
        G: FnOnce(Error<E, N>) -> Fut,
        Fut: Future<Output = Result<T, Error<E, N>>>,
    {
        self.map_fallback(|_| Fallback::new(fallback))
    }
}

impl<'a, H: Handle, O, C, A, X, K, R> Call<'a, H, O, C, A, X, K, (), R> {
    /// Keeps up to `N` errors before the last, for [`Error::history`]. Put it before `fallback`.
    pub fn history<const N: usize>(self) -> Call<'a, H, O, C, A, X, K, (), R, N> {
        let Self { terms, tenant, op, classifier, amendments, cancel, front, fallback, shape } = self;
        Call { terms, tenant, op, classifier, amendments, cancel, front, fallback, shape }
    }
}

impl<'a, H: Handle, O, C, A, X, K, F, const N: usize> Call<'a, H, O, C, A, X, K, F, Plain, N> {
    /// Gives a [`Report`](super::Report) in place of the bare result.
    #[inline]
    pub fn report(self) -> Call<'a, H, O, C, A, X, K, F, Reporting, N> {
        self.map_shape(|_| Reporting)
    }

    /// Gives the value with its attempt's [`Permit`], for a response whose body is still to come.
    /// The time until now is the attempt's latency, and the caller settles it when the body ends.
    #[inline]
    pub fn hold(self) -> Call<'a, H, O, C, A, X, K, F, Holding, N> {
        self.map_shape(|_| Holding(TrueCosts::UNKNOWN))
    }
}

impl<'a, 's, H: Handle, S: ?Sized, G, Fut, T, E, C, A, X, K, F, R, const N: usize>
    Call<'a, H, Lent<'s, S, G, Fut>, C, A, X, K, F, R, N>
where
    Fut: Future<Output = Result<T, E>>,
{
    /// Runs `step` on the state before each retry, to refresh a credential or reset a bus. It also
    /// runs after a last attempt that a time limit or a cancellation cut short, so that the next
    /// call finds the state usable.
    ///
    /// The step holds no permit. Only `limit` interrupts it, so a call can outlive its deadline by
    /// that much. If it fails or runs out of time, the call ends with
    /// [`ErrorKind::RecoveryFailed`]. It cannot run when the call itself is dropped.
    pub fn recover<Step, StepFut>(
        self,
        limit: Duration,
        step: Step,
    ) -> Call<'a, H, Lent<'s, S, G, Fut, Recovery<Step, StepFut, T, E>>, C, A, X, K, F, R, N>
    where
        Step: AsyncFnMut(&mut S, &Setback<T, E>) -> Result<(), E>,
        Step: FnMut(&'s mut S, &'s Setback<T, E>) -> StepFut,
        T: 's,
        E: 's,
    {
        self.map_op(|op| op.recovering(Span::of(limit), step))
    }
}

impl<H: Handle> Call<'_, H, Nothing, ByResult, (), (), (), (), Manual> {
    /// Takes the permit now or not at all. It never waits, so it is safe in an interrupt.
    ///
    /// # Errors
    /// The refusal, which is [`ErrorKind::QueueFull`] if others are waiting ahead of it.
    #[inline]
    pub fn now(self) -> Result<Permit<H>, Error<Infallible>> {
        Permit::now(self.terms)
    }
}

impl<'a, H: Handle, O, T, E, C, A, X, K, F, R, const N: usize> Call<'a, H, O, C, A, X, K, F, R, N>
where
    O: Operation<H, Value = T, Error = E>,
    K: Bind<'a>,
    Flow<H, O, T, E, C, A, X, K, F, R, N>: Advance,
{
    /// Runs the call on this thread, parking it while the call waits.
    ///
    /// A time limit or a cancellation ends a wait and prevents another attempt. Neither can
    /// interrupt a running operation, whose result is used however late it comes: give
    /// [`Attempt::remaining`](super::Attempt::remaining) to the I/O inside it.
    #[cfg(feature = "std")]
    #[inline]
    pub fn wait(self) -> <Flow<H, O, T, E, C, A, X, K, F, R, N> as Advance>::Output
    where
        O: super::blocking::Synchronous,
    {
        super::blocking::wait(self.into_flow())
    }
}

impl<'a, H: Handle, O, C, A, X, K: Bind<'a>, F, R, const N: usize> Call<'a, H, O, C, A, X, K, F, R, N> {
    #[inline]
    pub(super) fn into_flow<T, E>(mut self) -> Flow<H, O, T, E, C, A, X, K, F, R, N> {
        self.front.bind(self.tenant);
        let attempts = Attempts::new(self.op, Run::new(self.terms), self.classifier, self.amendments);
        Flow::new(attempts, self.cancel, self.front, self.fallback, self.shape)
    }
}

impl<'a, H: Handle, O, T, E, C, A, X, K, F, R, const N: usize> IntoFuture
    for Call<'a, H, O, C, A, X, K, F, R, N>
where
    O: Operation<H, Value = T, Error = E>,
    K: Bind<'a>,
    Flow<H, O, T, E, C, A, X, K, F, R, N>: Advance,
{
    type Output = <Flow<H, O, T, E, C, A, X, K, F, R, N> as Advance>::Output;
    type IntoFuture = CallFuture<Flow<H, O, T, E, C, A, X, K, F, R, N>, TimerOf<H>>;

    #[inline]
    fn into_future(self) -> Self::IntoFuture {
        let timer = self.terms.handle.host().runtime().timer();
        CallFuture::new(self.into_flow(), timer)
    }
}

/// Defines a method that changes one part of a call, and so its type.
macro_rules! map_part {
    ($name:ident: $part:ident, $old:ident -> <$($new:ident),*>, $($kept:ident)*) => {
        #[inline]
        pub(crate) fn $name<New>(self, map: impl FnOnce($old) -> New) -> Call<'a, H, $($new),*, N> {
            Call { terms: self.terms, tenant: self.tenant, $part: map(self.$part), $($kept: self.$kept),* }
        }
    };
}

impl<'a, H: Handle, O, C, A, X, K, F, R, const N: usize> Call<'a, H, O, C, A, X, K, F, R, N> {
    map_part!(map_op: op, O -> <New, C, A, X, K, F, R>, classifier amendments cancel front fallback shape);
    map_part!(map_classifier: classifier, C -> <O, New, A, X, K, F, R>, op amendments cancel front fallback shape);
    map_part!(map_amendments: amendments, A -> <O, C, New, X, K, F, R>, op classifier cancel front fallback shape);
    map_part!(map_cancel: cancel, X -> <O, C, A, New, K, F, R>, op classifier amendments front fallback shape);
    map_part!(map_front: front, K -> <O, C, A, X, New, F, R>, op classifier amendments cancel fallback shape);
    map_part!(map_fallback: fallback, F -> <O, C, A, X, K, New, R>, op classifier amendments cancel front shape);
    map_part!(map_shape: shape, R -> <O, C, A, X, K, F, New>, op classifier amendments cancel front fallback);
}
