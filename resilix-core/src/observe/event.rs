use core::fmt;
use core::time::Duration;

use crate::policy::BreakerState;
use crate::{ErrorKind, Verdict};

/// Something that happened to a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Event<'a> {
    /// The pipeline's name.
    pub pipeline: &'a str,
    /// The same for every event of one call.
    pub trace_id: TraceId,
    /// What happened.
    pub kind: EventKind,
}

/// What an [`Event`] reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum EventKind {
    /// An attempt was admitted and is starting.
    Attempt {
        /// Counts from 1.
        number: u32,
        /// Whether it races an attempt that is still running.
        hedge: bool,
    },
    /// An attempt ended.
    Settled {
        /// What it says about the upstream.
        verdict: Verdict,
        /// From admission to its end, or to its first byte if one was marked.
        latency: Duration,
    },
    /// The call will try again.
    Retry {
        /// How long it waits first.
        delay: Duration,
    },
    /// A retry or hedge was due, and the budget had nothing for it.
    BudgetEmpty,
    /// The call is waiting in the queue.
    Queued,
    /// An attempt was turned away.
    Refused {
        /// By what.
        kind: ErrorKind,
        /// Whether it went ahead all the same, because the pipeline is in a dry run.
        dry_run: bool,
    },
    /// A time limit ran out.
    TimedOut {
        /// Which one.
        kind: ErrorKind,
    },
    /// The circuit breaker changed state.
    Breaker {
        /// The state that it left.
        from: BreakerState,
        /// The state that it is in.
        to: BreakerState,
    },
    /// The cache had a value.
    CacheHit {
        /// How long ago it was stored.
        age: Duration,
        /// Whether its time to live has passed.
        stale: bool,
    },
    /// The cache had no value that it could use.
    CacheMiss,
    /// The call is sharing another's execution.
    Joined,
    /// A store outside the process failed or was too slow, and the call went on without it.
    StoreFailed,
    /// The call ended. This is the last event of every call that began, and comes once.
    Finished {
        /// What ended it.
        ending: Ending,
        /// How many attempts it started.
        attempts: u32,
        /// From its first poll, waits included.
        elapsed: Duration,
    },
}

/// What ended a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Ending {
    /// The caller got a value.
    Value(Source),
    /// It failed. So did a call whose caller gets an `Ok` that the classifier calls a failure.
    Failure(ErrorKind),
    /// It was dropped, or it panicked.
    Dropped,
}

impl Ending {
    /// A stable name in snake case: that of the source or the error kind, or `dropped`.
    pub const fn code(self) -> &'static str {
        match self {
            Self::Value(Source::Fresh) => "fresh",
            Self::Value(Source::Cache) => "cache",
            Self::Value(Source::Shared) => "shared",
            Self::Value(Source::Stale) => "stale",
            Self::Value(Source::Fallback) => "fallback",
            Self::Failure(kind) => kind.code(),
            Self::Dropped => "dropped",
        }
    }
}

/// Where a call's result came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Source {
    /// This call's own attempts.
    Fresh,
    /// The cache, within its time to live.
    Cache,
    /// Another call's execution, which this one joined.
    Shared,
    /// The cache, after its time to live.
    Stale,
    /// The fallback.
    Fallback,
}

/// Ties a call's events together. It has the 128 bits of a W3C trace id, and prints as one.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct TraceId([u8; 16]);

impl TraceId {
    /// All zeros, as in W3C Trace Context, means that the caller gave none.
    pub(crate) const NONE: Self = Self([0; 16]);

    /// The id of the `sequence`th traced call of a pipeline that has this `salt`.
    pub fn generate(salt: u64, sequence: u64) -> Self {
        (u128::from(salt) << 64 | u128::from(sequence.saturating_add(1))).into()
    }
}

impl From<u128> for TraceId {
    fn from(id: u128) -> Self {
        Self(id.to_be_bytes())
    }
}

impl From<TraceId> for u128 {
    fn from(id: TraceId) -> Self {
        Self::from_be_bytes(id.0)
    }
}

impl fmt::Display for TraceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from(*self))
    }
}

impl fmt::Debug for TraceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
