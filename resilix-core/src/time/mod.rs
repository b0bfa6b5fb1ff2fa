//! Time as the core sees it: readings and timers that the caller supplies.

mod instant;
mod manual;
mod span;
#[cfg(feature = "std")]
mod system;

use core::pin::Pin;
use core::task::{Context, Poll};
use core::time::Duration;

pub use instant::Instant;
pub use manual::{ManualClock, ManualTimer};
pub(crate) use span::Span;
#[cfg(feature = "std")]
pub use system::SystemClock;

/// The longest duration that a setting accepts: 365 days.
pub const MAX_DURATION: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// A monotonic clock. One that steps back does no harm, and gives no credit.
pub trait Clock {
    /// Reads the clock.
    fn now(&self) -> Instant;

    /// A seed for a pipeline, cache or keyed table that is built on this clock. A simulator gives
    /// it, so that its runs repeat; with `None` each takes a secret one from the operating system.
    fn seed(&self) -> Option<u64> {
        None
    }
}

/// A one-shot alarm that can be set again and again.
pub trait Timer {
    /// Is never ready before `deadline`. If it is pending it arranges to wake the task then, or at
    /// once if that has passed, in place of any earlier deadline. Dropping the timer releases the
    /// task's waker.
    fn poll_until(self: Pin<&mut Self>, cx: &mut Context<'_>, deadline: Instant) -> Poll<()>;
}

/// What an adapter supplies: a clock, and timers that follow it.
pub trait Runtime: Clock {
    /// The runtime's timer.
    type Timer: Timer;

    /// Makes a timer that is not set. Every call makes one, so this should cost next to nothing.
    fn timer(&self) -> Self::Timer;

    /// Parks this thread for blocking code, until `deadline` or less long. A clock that does not
    /// move with real time arranges instead to wake `unparker`, which unparks the thread.
    #[cfg(feature = "std")]
    fn park_until(&self, deadline: Instant, _unparker: &core::task::Waker) {
        std::thread::park_timeout(deadline - self.now());
    }
}

/// A caller's deadline on runtime `R`: a [`Duration`] from now, or one of the runtime's instants.
pub trait Deadline<R> {
    /// The deadline as a reading of `runtime`'s clock.
    fn resolve(self, runtime: &R) -> Instant;
}

impl<R> Deadline<R> for Instant {
    fn resolve(self, _: &R) -> Instant {
        self
    }
}

impl<R: Clock> Deadline<R> for Duration {
    fn resolve(self, runtime: &R) -> Instant {
        runtime.now() + self
    }
}

/// `None` sets no deadline, so `attempt.remaining()` can be passed on as it is.
impl<R, D: Deadline<R>> Deadline<R> for Option<D> {
    fn resolve(self, runtime: &R) -> Instant {
        self.map_or(Instant::NEVER, |deadline| deadline.resolve(runtime))
    }
}

impl<C: Clock + ?Sized> Clock for &C {
    #[inline]
    fn now(&self) -> Instant {
        (**self).now()
    }

    fn seed(&self) -> Option<u64> {
        (**self).seed()
    }
}

/// A clock that is stopped at this reading.
impl Clock for Instant {
    #[inline]
    fn now(&self) -> Instant {
        *self
    }
}
