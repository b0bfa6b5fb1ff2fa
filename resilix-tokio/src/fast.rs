use std::sync::LazyLock;

use resilix_core::pipeline::SharedPipeline;
use resilix_core::time::{Clock, Deadline, Instant, MAX_DURATION, Runtime};

use crate::TokioTimer;
use crate::timer::Scale;

/// A [`Pipeline`](crate::Pipeline) on [`FastTokio`].
pub type FastPipeline<P = (), O = ()> = SharedPipeline<FastTokio, P, O>;

/// Calibrating takes up to 200 ms, once for the process.
static COUNTER: LazyLock<(quanta::Clock, u64)> = LazyLock::new(|| {
    let clock = quanta::Clock::new();
    let origin = clock.raw();
    (clock, origin)
});

/// tokio's timers with the processor's cycle counter, which is quicker to read than the system's
/// clock. It does not follow `tokio::time::pause`.
#[derive(Clone, Copy, Debug)]
pub struct FastTokio(&'static (quanta::Clock, u64));

impl Default for FastTokio {
    fn default() -> Self {
        Self(&COUNTER)
    }
}

impl Clock for FastTokio {
    #[inline]
    fn now(&self) -> Instant {
        let (clock, origin) = self.0;
        Instant::from_nanos(clock.delta_as_nanos(*origin, clock.raw()))
    }
}

/// The counter drifts from the system's clock, so instants cross over as the time left.
impl Scale for FastTokio {
    const ID: u8 = 1;

    fn to_tokio(deadline: Instant) -> tokio::time::Instant {
        let left = deadline - Self::default().now();
        tokio::time::Instant::now() + left.min(30 * MAX_DURATION)
    }
}

impl Runtime for FastTokio {
    type Timer = TokioTimer<Self>;

    #[inline]
    fn timer(&self) -> Self::Timer {
        TokioTimer::default()
    }
}

impl Deadline<FastTokio> for std::time::Instant {
    fn resolve(self, runtime: &FastTokio) -> Instant {
        runtime.now() + self.saturating_duration_since(Self::now())
    }
}

impl Deadline<FastTokio> for tokio::time::Instant {
    fn resolve(self, runtime: &FastTokio) -> Instant {
        self.into_std().resolve(runtime)
    }
}
