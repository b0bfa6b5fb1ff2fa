//! What can stand in front of a call's attempts: a cache, or single flight.

use core::pin::Pin;
use core::task::Context;

use super::Progress;
use super::run::{Now, Run};
use crate::pipeline::Handle;
use crate::time::{Instant, Span};
use crate::{Ending, Error, ErrorKind, Source, Tenant};

/// A call's result, and where it came from.
#[derive(Debug)]
pub struct Ended<T, E, const N: usize> {
    pub(crate) result: Result<T, Error<E, N>>,
    pub(crate) source: Source,
    /// Set for every error, and for an `Ok` that the classifier calls a failure.
    pub(crate) failure: Option<ErrorKind>,
    /// How long a cache has had the value, or `NEVER`.
    pub(crate) age: Span,
}

impl<T, E, const N: usize> Ended<T, E, N> {
    #[inline]
    pub(crate) fn fresh(result: Result<T, Error<E, N>>, failure: Option<ErrorKind>) -> Self {
        Self { result, source: Source::Fresh, failure, age: Span::NEVER }
    }

    #[inline]
    pub(crate) fn ending(&self) -> Ending {
        self.failure.map_or(Ending::Value(self.source), Ending::Failure)
    }
}

/// Takes the call's tenant, once its options are complete.
pub trait Bind<'a> {
    fn bind(&mut self, tenant: Option<Tenant<'a>>);
}

impl<'a> Bind<'a> for () {
    #[inline]
    fn bind(&mut self, _: Option<Tenant<'a>>) {}
}

/// What a front can tell at once.
#[derive(Debug)]
pub enum Glance<T> {
    /// A fresh value, and its age.
    Hit(T, Span),
    /// The call is to make its attempts.
    Load,
    /// It takes `poll_lookup` to tell.
    Unsure,
}

/// Comes inside the total time limit and cancellation, and outside retries.
pub trait Front<T, E, const N: usize> {
    /// False only for `()`, whose stages the flow then leaves out.
    const PRESENT: bool = true;

    /// A short way round `poll_lookup`, for the common cases. It never waits, and gives too little to
    /// need a place in memory.
    #[inline]
    fn glance<H: Handle>(self: Pin<&mut Self>, _: &mut Run<H>, _: &mut Now) -> Glance<T> {
        Glance::Unsure
    }

    /// A short way round `poll_finish`: whether the call has ended with nothing to keep or to share.
    #[inline]
    fn finishes_alone(self: Pin<&mut Self>) -> bool {
        false
    }

    /// Ends the call without an attempt, or gives `None` to have it make its own. While this waits,
    /// the flow watches the deadline and cancellation.
    fn poll_lookup<H: Handle>(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        run: &mut Run<H>,
        now: &mut Now,
    ) -> Progress<Option<Ended<T, E, N>>>;

    /// Hears that the call's own attempts have to wait.
    #[inline]
    fn note_waiting<H: Handle>(self: Pin<&mut Self>, _: &Run<H>, _: &mut Now) {}

    /// Sees how the call ended, unless `poll_lookup` ended it, and may replace that. It is given
    /// `ended` on the first poll only, and must bound any wait of its own.
    fn poll_finish<H: Handle>(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        ended: Option<Ended<T, E, N>>,
        run: &mut Run<H>,
        now: &mut Now,
    ) -> Progress<Ended<T, E, N>>;
}

impl<T, E, const N: usize> Front<T, E, N> for () {
    const PRESENT: bool = false;

    #[inline]
    fn finishes_alone(self: Pin<&mut Self>) -> bool {
        // A second way out of the flow costs flash.
        !cfg!(target_os = "none")
    }

    fn poll_lookup<H: Handle>(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        _: &mut Run<H>,
        _: &mut Now,
    ) -> Progress<Option<Ended<T, E, N>>> {
        Progress::Done(None)
    }

    fn poll_finish<H: Handle>(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        ended: Option<Ended<T, E, N>>,
        _: &mut Run<H>,
        _: &mut Now,
    ) -> Progress<Ended<T, E, N>> {
        ended.map_or(Progress::Wait(Instant::NEVER), Progress::Done)
    }
}
