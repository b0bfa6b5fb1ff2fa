//! What the result of an attempt means.

use core::time::Duration;

use crate::time::Span;

/// What an attempt says about the upstream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Verdict {
    /// It worked.
    Success,
    /// A real answer that the caller dislikes, such as a 404. Not retried; the upstream is healthy.
    Answered,
    /// A failure that may pass, such as a reset or a 500. Retried; the upstream is failing.
    Transient,
    /// The upstream said "too much", as with a 429 or 503. Retried, never before its hint.
    Overload,
    /// Our time limit ran out. Retried; the upstream is failing and full.
    Timeout,
    /// One of our own policies refused, so nothing was sent and nothing is learned.
    Rejected,
    /// Sent, then dropped, cancelled, panicked or outrun by a hedge. Says nothing unless it was
    /// already slow.
    Abandoned,
}

impl Verdict {
    /// Whether the upstream gave a real answer: [`Success`](Self::Success) or
    /// [`Answered`](Self::Answered).
    #[inline]
    pub const fn is_healthy(self) -> bool {
        matches!(self, Self::Success | Self::Answered)
    }

    /// A stable name in snake case, for logs and labels.
    pub const fn code(self) -> &'static str {
        match self {
            Self::Success => "success",
            Self::Answered => "answered",
            Self::Transient => "transient",
            Self::Overload => "overload",
            Self::Timeout => "timeout",
            Self::Rejected => "rejected",
            Self::Abandoned => "abandoned",
        }
    }
}

/// A [`Verdict`], and what else a classifier knows about a failure.
///
/// ```
/// use core::time::Duration;
/// use resilix_core::{Outcome, Verdict};
///
/// let busy = Outcome::new(Verdict::Overload).retry_after(Duration::from_secs(2));
/// let refused_connection = Outcome::new(Verdict::Transient).unsent();
/// assert!(busy.is_retryable() && refused_connection.is_unsent());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Outcome {
    verdict: Verdict,
    retryable: bool,
    unsent: bool,
    /// A server's client abandoned it, which no breaker holds against the server.
    pub(crate) excused: bool,
    /// Zero for none.
    pub(crate) hint: Span,
}

impl Outcome {
    /// The verdict alone.
    #[inline]
    pub const fn new(verdict: Verdict) -> Self {
        Self {
            verdict,
            retryable: matches!(verdict, Verdict::Transient | Verdict::Overload | Verdict::Timeout),
            unsent: matches!(verdict, Verdict::Rejected),
            excused: false,
            hint: Span::ZERO,
        }
    }

    /// Makes the failure final: it counts against the upstream, but is never retried.
    #[must_use]
    pub const fn permanent(mut self) -> Self {
        self.retryable = false;
        self
    }

    /// Retries it whatever the verdict, as for an expired credential or a lost race in a database:
    /// the upstream is healthy, and another attempt may well succeed.
    #[must_use]
    pub const fn retryable(mut self) -> Self {
        self.retryable = true;
        self
    }

    /// Says that the upstream provably did not act, so any call is safe to repeat.
    #[must_use]
    pub const fn unsent(mut self) -> Self {
        self.unsent = true;
        self
    }

    /// The server's hint. No retry comes sooner.
    #[must_use]
    pub const fn retry_after(mut self, hint: Duration) -> Self {
        self.hint = Span::of(hint);
        self
    }

    /// The verdict.
    #[inline]
    pub const fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// The server's hint, if it asked for a wait.
    pub const fn hint(&self) -> Option<Duration> {
        if self.hint.0 == 0 { None } else { Some(self.hint.duration()) }
    }

    /// Whether another attempt might end differently.
    #[inline]
    pub const fn is_retryable(&self) -> bool {
        self.retryable
    }

    /// Whether it ends the call with the upstream's real answer.
    #[inline]
    pub(crate) const fn is_answer(&self) -> bool {
        self.verdict.is_healthy() && !self.retryable
    }

    /// Whether the upstream provably did not act.
    #[inline]
    pub const fn is_unsent(&self) -> bool {
        self.unsent
    }
}

impl From<Verdict> for Outcome {
    #[inline]
    fn from(verdict: Verdict) -> Self {
        Self::new(verdict)
    }
}

/// An error type that knows what it means. Write it once, and classify calls with [`by_error`].
pub trait Classify {
    /// What this error says about the attempt.
    fn outcome(&self) -> Outcome;
}

/// The classifier for errors that implement [`Classify`]; `Ok` is a success.
///
/// Use it round a nested pipeline, whose refusals then stay [`Verdict::Rejected`].
pub fn by_error<T, E: Classify>(result: &Result<T, E>) -> Outcome {
    result.as_ref().map_or_else(E::outcome, |_| Verdict::Success.into())
}
