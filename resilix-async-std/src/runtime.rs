use resilix_core::time::{Clock, Deadline, Instant, Runtime, SystemClock};

use crate::AsyncIoTimer;

/// The system's monotonic clock, and async-io's timers.
#[derive(Clone, Copy, Debug, Default)]
pub struct AsyncIo;

impl Clock for AsyncIo {
    #[inline]
    fn now(&self) -> Instant {
        SystemClock.now()
    }
}

impl Runtime for AsyncIo {
    type Timer = AsyncIoTimer;

    #[inline]
    fn timer(&self) -> AsyncIoTimer {
        AsyncIoTimer::default()
    }
}

impl Deadline<AsyncIo> for std::time::Instant {
    fn resolve(self, _: &AsyncIo) -> Instant {
        self.into()
    }
}
