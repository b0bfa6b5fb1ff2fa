use std::error::Error;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use pin_project::pin_project;
use tower::BoxError;

/// An inner service's error. Unlike a [`BoxError`] it implements [`Error`], so a pipeline's error
/// that holds it does too.
#[derive(Debug)]
pub struct BoxedError(pub BoxError);

impl BoxedError {
    /// Boxes `error`, unless it is a [`BoxError`] already.
    pub fn new(error: impl Into<BoxError>) -> Self {
        Self(error.into())
    }
}

impl fmt::Display for BoxedError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Error for BoxedError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&*self.0)
    }
}

/// Boxes a future's error. A function in its type, as in `map_err`, would keep a task that awaits it
/// from being provably `Send`.
#[pin_project]
#[derive(Debug)]
pub struct Boxing<F>(#[pin] pub(crate) F);

impl<F: Future<Output = Result<T, E>>, T, E: Into<BoxError>> Future for Boxing<F> {
    type Output = Result<T, BoxedError>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.project().0.poll(cx).map_err(BoxedError::new)
    }
}
