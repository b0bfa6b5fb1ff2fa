//! What a caller gets back when a call fails.

use core::fmt;
use core::time::Duration;

use crate::time::Span;
use crate::{Classify, Outcome, Verdict};

macro_rules! error_kinds {
    ($($(#[$doc:meta])* $name:ident = $code:literal, $text:literal;)*) => {
        /// What ended a call.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        #[non_exhaustive]
        pub enum ErrorKind {
            $($(#[$doc])* $name,)*
        }

        impl ErrorKind {
            /// A stable name in snake case, for logs, labels and wire formats.
            pub const fn code(self) -> &'static str {
                match self {
                    $(Self::$name => $code,)*
                }
            }
        }

        impl fmt::Display for ErrorKind {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self {
                    $(Self::$name => $text,)*
                })
            }
        }
    };
}

error_kinds! {
    /// The operation failed, and that failure was not one to retry or was never retried.
    Failed = "failed", "the operation failed";
    /// The operation was retried, and failed until attempts, budget or time ran out.
    Exhausted = "exhausted", "retries are exhausted";
    /// The pipeline's total time limit ran out.
    Timeout = "timeout", "the call timed out";
    /// The only attempt ran out of its time limit.
    AttemptTimeout = "attempt_timeout", "the attempt timed out";
    /// The caller's own deadline passed.
    DeadlineExceeded = "deadline_exceeded", "the caller's deadline passed";
    /// The caller's cancellation fired.
    Cancelled = "cancelled", "the call was cancelled";
    /// The step between attempts failed or ran out of time.
    RecoveryFailed = "recovery_failed", "recovery between attempts failed";
    /// A stream went silent for longer than its idle limit.
    IdleTimeout = "idle_timeout", "the stream was idle for too long";
    /// The circuit breaker is open.
    CircuitOpen = "circuit_open", "the circuit breaker is open";
    /// The throttler shed the call, because the upstream accepts too few.
    Throttled = "throttled", "the throttler shed the call";
    /// The adaptive concurrency limit is reached.
    ConcurrencyLimited = "concurrency_limited", "the adaptive concurrency limit is reached";
    /// The bulkhead has no slot for a call of this priority and tenant.
    BulkheadFull = "bulkhead_full", "the bulkhead is full";
    /// A rate limit or quota is spent.
    RateLimited = "rate_limited", "the rate limit is reached";
    /// The call costs more than a rate limit or quota could ever admit.
    CostTooHigh = "cost_too_high", "the call costs more than the limit could ever admit";
    /// The call gave a cost for a quota that the pipeline does not have.
    UnknownQuota = "unknown_quota", "the call names a quota that the pipeline does not have";
    /// The upstream asked every caller to wait.
    Paused = "paused", "the upstream asked for a pause";
    /// The queue had no room, or a more important call took this one's place.
    QueueFull = "queue_full", "the queue is full";
    /// The call waited in the queue for as long as it may.
    QueueTimeout = "queue_timeout", "the call waited too long in the queue";
    /// The pipeline is shutting down.
    Draining = "draining", "the pipeline is draining";
    /// A policy of the user's own refused.
    Refused = "refused", "a policy refused the call";
}

impl ErrorKind {
    /// Whether a policy or the queue turned an attempt away before it was sent.
    pub const fn is_refusal(self) -> bool {
        !matches!(
            self,
            Self::Failed
                | Self::Exhausted
                | Self::Timeout
                | Self::AttemptTimeout
                | Self::DeadlineExceeded
                | Self::Cancelled
                | Self::RecoveryFailed
                | Self::IdleTimeout
        )
    }
}

/// How a call failed, less the operation's own errors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub(crate) struct Failure {
    pub(crate) kind: ErrorKind,
    pub(crate) attempts: u32,
    pub(crate) may_have_run: bool,
    /// Of the latest attempt, or `Rejected` if there was none. Its hint is when to come back.
    pub(crate) outcome: Outcome,
}

/// The operation's latest error, and the `N` before it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Errors<E, const N: usize> {
    last: Option<E>,
    /// Oldest first, with the empty places at the front.
    earlier: [Option<E>; N],
}

impl<E, const N: usize> Errors<E, N> {
    pub(crate) const fn new() -> Self {
        Self { last: None, earlier: [const { None }; N] }
    }

    pub(crate) fn push(&mut self, error: E) {
        let mut carried = self.last.replace(error);
        for place in self.earlier.iter_mut().rev() {
            core::mem::swap(place, &mut carried);
        }
    }

    pub(crate) fn last(&self) -> Option<&E> {
        self.last.as_ref()
    }

    /// For lending the latest error out, and putting it back.
    pub(crate) fn last_mut(&mut self) -> &mut Option<E> {
        &mut self.last
    }

    pub(crate) fn take(&mut self) -> Self {
        core::mem::replace(self, Self::new())
    }
}

/// Why a call failed, with the last error `E` of the operation itself, if it gave one.
///
/// `N` is how many earlier errors it keeps, which a call asks for with `history`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error<E, const N: usize = 0> {
    // A `Failure`, taken apart to share its padding: every call's result has room for this.
    hint: Span,
    attempts: u32,
    kind: ErrorKind,
    verdict: Verdict,
    retryable: bool,
    reach: Reach,
    pub(crate) errors: Errors<E, N>,
    /// Behind one thin pointer, since every call's result has room for it.
    #[cfg(feature = "std")]
    pub(crate) shared_message: Option<std::sync::Arc<std::string::String>>,
}

/// A whole word, so that it holds the tag of a `Result` round it. With a tag of one byte, the rest
/// is moved in overlapping pieces, which costs a successful call several nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
enum Reach {
    Unsent,
    MayHaveRun,
}

impl<E, const N: usize> Error<E, N> {
    #[inline]
    pub(crate) fn new(failure: Failure, errors: Errors<E, N>) -> Self {
        let Failure { kind, attempts, may_have_run, outcome } = failure;
        Self {
            hint: outcome.hint,
            attempts,
            kind,
            verdict: outcome.verdict(),
            retryable: outcome.is_retryable(),
            reach: if may_have_run { Reach::MayHaveRun } else { Reach::Unsent },
            errors,
            #[cfg(feature = "std")]
            shared_message: None,
        }
    }

    pub(crate) fn failure(&self) -> Failure {
        let mut outcome = Outcome::new(self.verdict);
        outcome.hint = self.hint;
        outcome = if self.retryable { outcome.retryable() } else { outcome.permanent() };
        let may_have_run = self.may_have_run();
        outcome = if may_have_run { outcome } else { outcome.unsent() };
        Failure { kind: self.kind, attempts: self.attempts, may_have_run, outcome }
    }

    /// What ended the call.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The stable name of [`kind`](Self::kind).
    pub fn code(&self) -> &'static str {
        self.kind.code()
    }

    /// How many attempts were started, hedges included.
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    /// The verdict on the latest attempt, or [`Verdict::Rejected`] if there was none.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// When to come back, if a policy or the server said.
    pub fn retry_after(&self) -> Option<Duration> {
        self.failure().outcome.hint()
    }

    /// Whether the upstream may have acted on any attempt. If not, the call is safe to repeat.
    pub fn may_have_run(&self) -> bool {
        self.reach == Reach::MayHaveRun
    }

    /// The last error that the operation itself returned.
    pub fn last_error(&self) -> Option<&E> {
        self.errors.last()
    }

    /// For a call that joined another's load, the message of that load's last error. The error
    /// itself stays with the call that made the load.
    #[cfg(feature = "std")]
    pub fn shared_message(&self) -> Option<&str> {
        self.shared_message.as_deref().map(std::string::String::as_str)
    }

    /// Takes the last error that the operation itself returned.
    pub fn into_last_error(self) -> Option<E> {
        self.errors.last
    }

    /// The operation's errors that were kept, oldest first: up to `N`, and then the last.
    pub fn history(&self) -> impl Iterator<Item = &E> {
        self.errors.earlier.iter().flatten().chain(self.errors.last())
    }

    /// Converts the operation's errors, and keeps the rest.
    pub fn map<F>(self, mut convert: impl FnMut(E) -> F) -> Error<F, N> {
        let failure = self.failure();
        let earlier = self.errors.earlier.map(|error| error.map(&mut convert));
        Error {
            #[cfg(feature = "std")]
            shared_message: self.shared_message,
            ..Error::new(failure, Errors { last: self.errors.last.map(convert), earlier })
        }
    }
}

impl<E: fmt::Display, const N: usize> fmt::Display for Error<E, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind().fmt(f)?;
        if self.attempts() > 1 {
            write!(f, " after {} attempts", self.attempts())?;
        }
        if let Some(wait) = self.retry_after() {
            write!(f, " (retry in {wait:.0?})")?;
        }
        #[cfg(feature = "std")]
        if let (None, Some(message)) = (self.last_error(), self.shared_message()) {
            return write!(f, ": {message}");
        }
        self.last_error().map_or(Ok(()), |error| write!(f, ": {error}"))
    }
}

impl<E: core::error::Error + 'static, const N: usize> core::error::Error for Error<E, N> {
    fn source(&self) -> Option<&(dyn core::error::Error + 'static)> {
        self.last_error().map(|error| error as _)
    }
}

#[cfg(feature = "defmt")]
impl<E: defmt::Format, const N: usize> defmt::Format for Error<E, N> {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "{} after {=u32} attempts: {}", self.kind(), self.attempts(), self.last_error());
    }
}

/// An inner pipeline's refusal teaches the outer one nothing, and its exhausted or refused retries
/// are not multiplied.
impl<E, const N: usize> Classify for Error<E, N> {
    fn outcome(&self) -> Outcome {
        let Failure { kind, outcome, .. } = self.failure();
        if kind == ErrorKind::Exhausted || kind.is_refusal() { outcome.permanent() } else { outcome }
    }
}
