//! Keeping a connection up, as a call that retries without end. Each attempt is one connection.

use core::time::Duration;

use super::lend::{Lent, Session};
use super::shape::Plain;
use super::{Attempt, Call};
use crate::Retry;
use crate::pipeline::{Handle, Limits, Pipeline};
use crate::time::Span;

/// A pipeline, as a reconnecting loop uses it.
#[derive(Clone, Debug)]
pub struct Endless<H>(H);

impl<H: Handle> Handle for Endless<H> {
    type Host = H::Host;

    #[inline(always)]
    fn host(&self) -> &H::Host {
        self.0.host()
    }

    fn call_limits(&self) -> Limits {
        let limits = self.0.call_limits();
        Limits { timeout: Span::NEVER, attempt_timeout: limits.attempt_timeout.min(limits.timeout), ..limits }
    }

    fn call_retry(&self) -> Option<Retry> {
        Some(Retry { attempts: None, idempotent_only: false, ..self.0.call_retry().unwrap_or_default() })
    }
}

impl<H: Handle> Pipeline<H> {
    /// Keeps a connection up: `connect` makes one, `serve` uses it, and when either fails the loop
    /// backs off and starts again. Each is an `async fn` or an async closure, and is lent `state`,
    /// which outlives the connections. Pass `&mut ()` if there is none.
    ///
    /// The loop ends when `serve` returns `Ok`, so a peer's closing should be an `Err`. It uses the
    /// pipeline's backoff and budget, or the defaults, with no limit on attempts, and it waits out
    /// the policies' refusals. The pipeline's time limits apply to each `connect` alone.
    ///
    /// A connection is a success once it is [stable](Call::stable_after), and a failure if it
    /// drops sooner.
    ///
    /// # Errors
    /// A failure that is not to be retried, a hint above [`Retry::max_hint`], cancellation, the
    /// caller's deadline, a cost that can never be admitted, or a drain.
    ///
    /// # Cancel safety
    /// Dropping the future, or cancelling it, drops the connection and frees all that it holds.
    #[allow(clippy::type_complexity, reason = "a call's type records its options")]
    pub fn reconnect<'a, 's, S: ?Sized, F, Fut, Connection, G, GFut, T, E>(
        &self,
        state: &'s mut S,
        connect: F,
        serve: G,
    ) -> Call<'a, Endless<&H::Host>, Lent<'s, S, F, Fut, Session<G, GFut>>>
    where
        // A closure takes its signature from the first bound; the second only names its future.
        F: AsyncFnMut(&mut S, Attempt) -> Result<Connection, E>,
        F: FnMut(&'s mut S, Attempt) -> Fut,
        G: AsyncFnMut(&mut S, Connection) -> Result<T, E>,
        G: FnMut(&'s mut S, Connection) -> GFut,
    {
        Call::new(Endless(self.0.host()), Lent::new(state, connect).serving(serve), Plain)
    }
}

impl<H: Handle, S: ?Sized, Connect, Fut, G, GFut, C, A, X, K, F, R, const N: usize>
    Call<'_, H, Lent<'_, S, Connect, Fut, Session<G, GFut>>, C, A, X, K, F, R, N>
{
    /// How long a connection must stay up to count as a success. It then gives its permits back,
    /// the backoff starts afresh, and it counts as attempt 1. The default is 10 s.
    pub fn stable_after(mut self, time: Duration) -> Self {
        self.op.set_stable_after(Span::of(time));
        self
    }
}
