use core::time::Duration;

use super::{Backoff, Budget};
use crate::config::{ConfigError, check};
use crate::time::Span;

/// Settings for repeating a call whose attempt failed in a way that may pass.
///
/// Adding it to a pipeline declares that its calls are safe to repeat. A call takes that back with
/// `at_most_once`, and the pipeline with [`idempotent_only`](Self::idempotent_only).
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Deserialize), serde(try_from = "file::Retry"))]
pub struct Retry {
    /// `None` for no limit.
    pub(crate) attempts: Option<u32>,
    pub(crate) backoff: Backoff,
    pub(crate) budget: Option<Budget>,
    pub(crate) max_hint: Span,
    pub(crate) idempotent_only: bool,
}

impl Retry {
    /// Up to `attempts` in all, the first included, from 1 to 100. The backoff is exponential from
    /// 100 ms with full jitter, and retries draw on the default [`Budget`].
    pub const fn attempts(attempts: u32) -> Self {
        Self {
            attempts: Some(attempts),
            backoff: Backoff::DEFAULT,
            budget: Some(Budget::new()),
            max_hint: Span::secs(5 * 60),
            idempotent_only: false,
        }
    }

    /// No limit but the call's deadline. It waits out an empty budget, an open breaker and the
    /// throttler, and leaves at least a millisecond between attempts.
    pub const fn forever() -> Self {
        Self { attempts: None, ..Self::attempts(1) }
    }

    /// How long to wait between attempts.
    #[must_use]
    pub const fn backoff(mut self, backoff: Backoff) -> Self {
        self.backoff = backoff;
        self
    }

    /// The budget that retries and hedges draw on.
    #[must_use]
    pub const fn budget(mut self, budget: Budget) -> Self {
        self.budget = Some(budget);
        self
    }

    /// Retries every failure that it may, so an outage multiplies the load by the number of attempts.
    #[must_use]
    pub const fn without_budget(mut self) -> Self {
        self.budget = None;
        self
    }

    /// The longest hint from a server that a call waits for. On a longer one it fails at once, and
    /// the error carries the hint. The default is 5 minutes.
    #[must_use]
    pub const fn max_hint(mut self, longest: Duration) -> Self {
        self.max_hint = Span::of(longest);
        self
    }

    /// Repeats only calls that are marked `idempotent`, and attempts that were provably unsent.
    #[must_use]
    pub const fn idempotent_only(mut self) -> Self {
        self.idempotent_only = true;
        self
    }

    /// Checks the settings.
    ///
    /// # Errors
    /// Names the first field that is out of range.
    pub const fn validate(&self) -> Result<(), ConfigError> {
        if let Some(attempts) = self.attempts {
            check!(ConfigError::count("retry.attempts", attempts as u64, 1, 100));
        }
        if let Some(budget) = &self.budget {
            check!(budget.validate());
        }
        check!(ConfigError::duration("retry.max_hint", self.max_hint));
        self.backoff.validate()
    }
}

/// Three attempts.
impl Default for Retry {
    fn default() -> Self {
        Self::attempts(3)
    }
}

#[cfg(feature = "serde")]
mod file {
    use super::{Backoff, Budget, Span};

    #[derive(serde::Deserialize)]
    #[serde(deny_unknown_fields, expecting = "retry settings")]
    pub(super) struct Retry {
        attempts: Option<u32>,
        #[serde(default)]
        forever: bool,
        backoff: Option<Backoff>,
        budget: Option<Budget>,
        #[serde(default)]
        without_budget: bool,
        max_hint: Option<Span>,
        #[serde(default)]
        idempotent_only: bool,
    }

    impl TryFrom<Retry> for super::Retry {
        type Error = crate::ConfigError;

        fn try_from(file: Retry) -> Result<Self, Self::Error> {
            if file.forever && file.attempts.is_some() {
                return Err(Self::Error::new("retry.attempts", "cannot be set with retry.forever"));
            }
            if file.without_budget && file.budget.is_some() {
                return Err(Self::Error::new("retry.budget", "cannot be set with retry.without_budget"));
            }
            let default = Self::default();
            Ok(Self {
                attempts: file.attempts.or(default.attempts).filter(|_| !file.forever),
                backoff: file.backoff.unwrap_or(default.backoff),
                budget: file.budget.or(default.budget).filter(|_| !file.without_budget),
                max_hint: file.max_hint.unwrap_or(default.max_hint),
                idempotent_only: file.idempotent_only,
            })
        }
    }
}
