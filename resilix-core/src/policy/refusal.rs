use core::time::Duration;

use crate::ErrorKind;
use crate::time::Span;

/// In nanoseconds.
const JITTER_UNIT: u64 = 1 << 16;

/// Why a policy turned an attempt away, and when to ask again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Refusal {
    kind: ErrorKind,
    pub(crate) until: Until,
    /// Zero unless `until` is `Time` or `Answer`.
    pub(crate) after: Span,
    /// How much of `after` is jitter, in `JITTER_UNIT`s so that it fits the struct's padding.
    jitter: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub(crate) enum Until {
    Time,
    Release,
    /// The policy is shared, so the release may be another pipeline's, which wakes nobody here.
    ReleaseAnywhere,
    Answer,
    Never,
}

/// When a refused attempt could be admitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// After this long.
    For(Duration),
    /// When a permit is released.
    ForRelease,
    /// The policy is asking another process, and will wake [`Env::waker`](super::Env::waker) with
    /// the answer. The call waits for that, holding no permit and with no need of a queue, and asks
    /// again after this long at the latest.
    ForAnswer(Duration),
    /// Waiting would not help.
    No,
}

impl Refusal {
    /// A refusal that the caller sees as `kind`. A user's own policy can give
    /// [`ErrorKind::Refused`].
    #[inline(always)]
    pub const fn new(kind: ErrorKind, wait: Wait) -> Self {
        match wait {
            Wait::For(duration) => Self::after(kind, Span::of(duration)),
            Wait::ForRelease => Self { kind, until: Until::Release, after: Span::ZERO, jitter: 0 },
            Wait::ForAnswer(limit) => Self { kind, until: Until::Answer, after: Span::of(limit), jitter: 0 },
            Wait::No => Self { kind, until: Until::Never, after: Span::ZERO, jitter: 0 },
        }
    }

    #[inline]
    pub(crate) const fn after(kind: ErrorKind, after: Span) -> Self {
        Self { kind, until: Until::Time, after, jitter: 0 }
    }

    pub(super) fn jittered(kind: ErrorKind, after: Span, jitter: Span) -> Self {
        let units = u32::try_from(jitter.0 / JITTER_UNIT).unwrap_or(u32::MAX);
        Self { jitter: units, ..Self::after(kind, after.plus(jitter)) }
    }

    /// Rounded down.
    pub(crate) fn jitter(&self) -> Span {
        Span(u64::from(self.jitter) * JITTER_UNIT)
    }

    /// What refused.
    #[inline]
    pub const fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// When to ask again.
    pub const fn wait(&self) -> Wait {
        match self.until {
            Until::Time => Wait::For(self.after.duration()),
            Until::Release | Until::ReleaseAnywhere => Wait::ForRelease,
            Until::Answer => Wait::ForAnswer(self.after.duration()),
            Until::Never => Wait::No,
        }
    }

    pub(super) fn of_shared_policy(mut self) -> Self {
        if self.until == Until::Release {
            self.until = Until::ReleaseAnywhere;
        }
        self
    }
}
