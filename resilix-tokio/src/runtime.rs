use resilix_core::time::{Clock, Deadline, Instant, Runtime};

use crate::TokioTimer;
use crate::timer::Scale;

/// tokio's clock and timers. It follows `tokio::time::pause`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tokio;

impl Clock for Tokio {
    #[inline]
    fn now(&self) -> Instant {
        tokio::time::Instant::now().into_std().into()
    }
}

impl Scale for Tokio {
    const ID: u8 = 0;

    fn to_tokio(deadline: Instant) -> tokio::time::Instant {
        deadline.to_std().into()
    }
}

impl Runtime for Tokio {
    type Timer = TokioTimer<Self>;

    #[inline]
    fn timer(&self) -> Self::Timer {
        TokioTimer::default()
    }
}

impl Deadline<Tokio> for tokio::time::Instant {
    fn resolve(self, _: &Tokio) -> Instant {
        self.into_std().into()
    }
}

impl Deadline<Tokio> for std::time::Instant {
    fn resolve(self, _: &Tokio) -> Instant {
        self.into()
    }
}
