use std::sync::{Arc, LazyLock};
use std::time::Duration;

use super::{Clock, Instant, Runtime, Span};

static ORIGIN: LazyLock<std::time::Instant> = LazyLock::new(std::time::Instant::now);

/// The reading given to `ORIGIN`, which leaves room for instants that were taken before it.
const ORIGIN_NANOS: u64 = 1 << 60;

/// The operating system's monotonic clock.
#[derive(Clone, Copy, Debug, Default)]
pub struct SystemClock;

impl Clock for SystemClock {
    #[inline]
    fn now(&self) -> Instant {
        std::time::Instant::now().into()
    }
}

/// Places a standard instant on [`SystemClock`]'s scale.
impl From<std::time::Instant> for Instant {
    #[inline]
    fn from(instant: std::time::Instant) -> Self {
        match instant.checked_duration_since(*ORIGIN) {
            Some(since) => Self::from_nanos(ORIGIN_NANOS) + since,
            None => Self::from_nanos(ORIGIN_NANOS.saturating_sub(Span::of(*ORIGIN - instant).0)),
        }
    }
}

impl Instant {
    /// The standard instant for a reading on [`SystemClock`]'s scale, for setting a timer.
    ///
    /// It is at most 30 years from the start of the process, which every runtime's timer accepts.
    pub fn to_std(self) -> std::time::Instant {
        const FURTHEST: Duration = Duration::from_secs(30 * 365 * 24 * 60 * 60);
        let origin = Self::from_nanos(ORIGIN_NANOS);
        let instant = if self >= origin {
            ORIGIN.checked_add((self - origin).min(FURTHEST))
        } else {
            ORIGIN.checked_sub(origin - self)
        };
        instant.unwrap_or(*ORIGIN)
    }
}

impl<C: Clock + ?Sized> Clock for Arc<C> {
    #[inline]
    fn now(&self) -> Instant {
        (**self).now()
    }

    fn seed(&self) -> Option<u64> {
        (**self).seed()
    }
}

impl Runtime for Arc<super::ManualClock> {
    type Timer = super::ManualTimer<Self>;

    fn timer(&self) -> Self::Timer {
        super::ManualTimer::new(self.clone())
    }

    fn park_until(&self, deadline: Instant, unparker: &std::task::Waker) {
        self.as_ref().park_until(deadline, unparker);
    }
}
