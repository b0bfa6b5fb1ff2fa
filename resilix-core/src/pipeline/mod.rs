//! The pipeline: time limits, retries and policies that are right together.

mod control;
mod fixed;
mod gate;
mod health;
mod host;
#[cfg(feature = "std")]
mod shared;

pub use control::Forced;
#[doc(hidden)]
pub use fixed::parts as fixed_parts;
pub use fixed::{Fixed, Plan, StaticPipeline};
#[cfg(feature = "std")]
pub use health::Health;
pub(crate) use host::{Denial, Limits, PermitsOf, RuntimeOf, TimerOf};
pub use host::{Handle, Host};
#[cfg(feature = "std")]
pub use shared::{Builder, Settings, Shared, SharedPipeline};

use crate::Attempt;
use crate::call::parts::{ByResult, Lent, Manual, Nothing, Plain, Single};
use crate::call::{Call, Op};

/// Wraps calls to one dependency. Clones share its state.
///
/// Use the `Pipeline` of your runtime's adapter, which fills in `H`.
#[derive(Clone, Copy)]
pub struct Pipeline<H>(pub(crate) H);

impl<H: Handle> Pipeline<H> {
    /// The name that its events carry.
    pub fn name(&self) -> &str {
        self.0.host().name()
    }

    /// The clock and timers that it runs on.
    #[inline]
    pub fn runtime(&self) -> &<H::Host as Host>::Runtime {
        self.0.host().runtime()
    }

    /// Makes a call. `op` starts an attempt each time that it is called.
    ///
    /// # Errors
    /// The awaited call gives an [`Error`](crate::Error), whose kind says what ended it.
    ///
    /// # Cancel safety
    /// See [`CallFuture`](crate::call::CallFuture).
    #[inline]
    pub fn call<'a, F, Fut, T, E>(&self, op: F) -> Call<'a, &H::Host, Single<F, Fut::IntoFuture>>
    where
        F: FnMut(Attempt) -> Fut,
        Fut: IntoFuture<Output = Result<T, E>>,
    {
        Call::new(self.0.host(), Single::new(op), Plain)
    }

    /// As [`call`](Self::call), for a future or a held permit that must own its pipeline.
    #[inline]
    pub fn into_call<'a, F: Op>(self, op: F) -> Call<'a, H, Single<F, F::Future>> {
        Call::new(self.0, Single::new(op), Plain)
    }

    /// As [`call`](Self::call), lending `state`, such as a connection or a bus, to each attempt.
    ///
    /// `op` is an `async fn`, or an async closure: `async |bus, attempt| bus.read().await`. Such a
    /// call cannot hedge, and can [`recover`](Call::recover) between attempts.
    #[inline]
    pub fn call_with<'a, 's, S: ?Sized, F, Fut, T, E>(
        &self,
        state: &'s mut S,
        op: F,
    ) -> Call<'a, &H::Host, Lent<'s, S, F, Fut>>
    where
        // A closure takes its signature from the first bound; the second only names its future.
        F: AsyncFnMut(&mut S, Attempt) -> Result<T, E>,
        F: FnMut(&'s mut S, Attempt) -> Fut,
    {
        Call::new(self.0.host(), Lent::new(state, op), Plain)
    }

    /// As [`call`](Self::call), for an operation that blocks. End it with [`wait`](Call::wait),
    /// which needs no async runtime.
    #[cfg(feature = "std")]
    #[inline]
    pub fn call_blocking<'a, F, T, E>(&self, op: F) -> Call<'a, &H::Host, crate::call::parts::Blocking<F>>
    where
        F: FnMut(Attempt) -> Result<T, E>,
    {
        Call::new(self.0.host(), crate::call::parts::Blocking::new(op), Plain)
    }

    /// Asks for a [`Permit`](crate::call::Permit), for code that owns its control flow. `.await` it
    /// to take a turn in the queue, or end it with [`now`](Call::now).
    #[inline]
    pub fn permit<'a>(&self) -> Call<'a, &H::Host, Nothing, ByResult, (), (), (), (), Manual> {
        Call::new(self.0.host(), Nothing, Manual)
    }

    /// As [`permit`](Self::permit), for one that must own its pipeline.
    #[inline]
    pub fn into_permit<'a>(self) -> Call<'a, H, Nothing, ByResult, (), (), (), (), Manual> {
        Call::new(self.0, Nothing, Manual)
    }
}

impl<H: Handle> core::fmt::Debug for Pipeline<H> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Pipeline").field("name", &self.name()).finish_non_exhaustive()
    }
}
