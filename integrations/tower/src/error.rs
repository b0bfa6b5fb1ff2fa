use std::error::Error;
use std::fmt;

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
