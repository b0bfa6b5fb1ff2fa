//! Errors, delays and hangs, put round an operation on any runtime.

use std::fmt;
use std::future::{pending, poll_fn};
use std::pin::pin;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use resilix_core::time::{Runtime, Timer};
use resilix_core::{Classify, Outcome, Verdict};

use crate::dice::Dice;

/// How often each fault strikes, as a share of calls from 0 to 1. A call meets at most one.
///
/// # Panics
/// Each setter panics if a share is negative, or the shares add up to more than 1.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct Faults {
    errors: f64,
    lost_replies: f64,
    hangs: f64,
    delays: f64,
    delay: Duration,
}

impl Faults {
    /// No faults.
    pub fn new() -> Self {
        Self::default()
    }

    /// These calls fail at once, and the operation is not run.
    #[track_caller]
    pub fn errors(self, share: f64) -> Self {
        Self { errors: share, ..self }.checked()
    }

    /// These calls fail after the operation has run.
    #[track_caller]
    pub fn lost_replies(self, share: f64) -> Self {
        Self { lost_replies: share, ..self }.checked()
    }

    /// These calls never end, and the operation is not run.
    #[track_caller]
    pub fn hangs(self, share: f64) -> Self {
        Self { hangs: share, ..self }.checked()
    }

    /// These calls stall for `delay` after the operation has run.
    #[track_caller]
    pub fn delays(self, share: f64, delay: Duration) -> Self {
        Self { delays: share, delay, ..self }.checked()
    }

    /// Makes an injector whose delays are on `runtime`, real or simulated.
    pub fn injector<R: Runtime>(self, runtime: R, seed: u64) -> Injector<R> {
        Injector { faults: self, runtime, dice: Mutex::new(Dice::new(seed)) }
    }

    #[track_caller]
    fn checked(self) -> Self {
        let shares = [self.errors, self.lost_replies, self.hangs, self.delays];
        let valid = shares.iter().all(|&share| share >= 0.0) && shares.iter().sum::<f64>() <= 1.0 + 1e-9;
        assert!(valid, "shares of calls must be from 0 to 1, and add up to at most 1: {self:?}");
        self
    }

    pub(super) fn draw(&self, dice: &mut Dice) -> Fate {
        let mut left = dice.uniform();
        let fates = [
            (self.errors, Fate::Error),
            (self.lost_replies, Fate::LostReply),
            (self.hangs, Fate::Hang),
            (self.delays, Fate::Delay(self.delay)),
        ];
        let struck = fates.into_iter().find(|(share, _)| {
            left -= share;
            left < 0.0
        });
        struck.map_or(Fate::Spared, |(_, fate)| fate)
    }
}

/// What happens to one call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fate {
    Spared,
    Error,
    LostReply,
    Hang,
    Delay(Duration),
}

impl Fate {
    pub(super) async fn befall<T, E>(
        self,
        runtime: &impl Runtime,
        operation: impl IntoFuture<Output = Result<T, E>>,
    ) -> Result<T, Fault<E>> {
        let result = match self {
            Self::Error => return Err(Fault::Error),
            Self::Hang => pending().await,
            _ => operation.await.map_err(Fault::Real),
        };
        if let Self::Delay(delay) = self {
            let (deadline, mut timer) = (runtime.now() + delay, pin!(runtime.timer()));
            poll_fn(|cx| timer.as_mut().poll_until(cx, deadline)).await;
        }
        if self == Self::LostReply { Err(Fault::LostReply) } else { result }
    }
}

/// Puts [`Faults`] round real operations. The nth call meets the same fault on every run.
#[derive(Debug)]
pub struct Injector<R> {
    faults: Faults,
    runtime: R,
    dice: Mutex<Dice>,
}

impl<R: Runtime> Injector<R> {
    /// Runs `operation`, or strikes it with a fault.
    ///
    /// # Errors
    /// The fault, or the operation's own error.
    pub fn inject<T, E>(
        &self,
        operation: impl IntoFuture<Output = Result<T, E>>,
    ) -> impl Future<Output = Result<T, Fault<E>>> {
        let fate = self.faults.draw(&mut self.dice.lock().unwrap_or_else(PoisonError::into_inner));
        fate.befall(&self.runtime, operation)
    }
}

/// How an operation failed under [`Faults`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault<E> {
    /// An injected error. The operation was not run.
    Error,
    /// The operation ran, and its result was thrown away.
    LostReply,
    /// The operation's own error.
    Real(E),
}

impl<E: fmt::Display> fmt::Display for Fault<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Error => f.write_str("injected error"),
            Self::LostReply => f.write_str("injected loss of the reply"),
            Self::Real(error) => error.fmt(f),
        }
    }
}

impl<E: std::error::Error> std::error::Error for Fault<E> {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        if let Self::Real(error) = self { error.source() } else { None }
    }
}

impl<E: Classify> Classify for Fault<E> {
    fn outcome(&self) -> Outcome {
        match self {
            Self::Error => Outcome::new(Verdict::Transient).unsent(),
            Self::LostReply => Verdict::Transient.into(),
            Self::Real(error) => error.outcome(),
        }
    }
}
