use core::time::Duration;
use std::collections::BTreeMap;
use std::string::String;

use super::Rules;
#[cfg(feature = "serde")]
use super::written;
use crate::config::ConfigError;
use crate::pipeline::Limits;
use crate::policy::MAX_QUOTAS;
use crate::time::Span;
use crate::{AdaptiveLimit, Breaker, Budget, Bulkhead, Hedge, Pushback, Queue, RateLimit, Retry, Throttler};

/// All of a pipeline's settings, to load from a file or to change while it runs. What is `None` is
/// left out. Each field is described on the [`Builder`](super::Builder) method of the same name.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Deserialize), serde(default, deny_unknown_fields))]
#[non_exhaustive]
pub struct Settings {
    /// The limit on a whole call.
    #[cfg_attr(feature = "serde", serde(deserialize_with = "written::timeout"))]
    pub timeout: Option<Duration>,
    /// The limit on each attempt.
    #[cfg_attr(feature = "serde", serde(deserialize_with = "written::attempt_timeout"))]
    pub attempt_timeout: Option<Duration>,
    /// Retries and their budget.
    #[cfg_attr(feature = "serde", serde(deserialize_with = "written::retry"))]
    pub retry: Option<Retry>,
    /// When hedged calls send their second attempt.
    #[cfg_attr(feature = "serde", serde(deserialize_with = "written::hedge"))]
    pub hedge: Hedge,
    /// Pausing when the upstream asks.
    #[cfg_attr(feature = "serde", serde(deserialize_with = "written::pushback"))]
    pub pushback: Option<Pushback>,
    /// The circuit breaker.
    #[cfg_attr(feature = "serde", serde(deserialize_with = "written::breaker"))]
    pub breaker: Option<Breaker>,
    /// The adaptive throttler.
    #[cfg_attr(feature = "serde", serde(deserialize_with = "written::throttler"))]
    pub throttler: Option<Throttler>,
    /// The limit on attempts in flight that is learned.
    #[cfg_attr(feature = "serde", serde(deserialize_with = "written::adaptive_limit"))]
    pub adaptive_limit: Option<AdaptiveLimit>,
    /// The fixed limit on attempts in flight.
    #[cfg_attr(feature = "serde", serde(deserialize_with = "written::bulkhead"))]
    pub bulkhead: Option<Bulkhead>,
    /// The rate limit.
    #[cfg_attr(feature = "serde", serde(deserialize_with = "written::rate_limit"))]
    pub rate_limit: Option<RateLimit>,
    /// Further rate limits, by name.
    #[cfg_attr(feature = "serde", serde(deserialize_with = "written::quotas"))]
    pub quotas: BTreeMap<String, RateLimit>,
    /// Waiting for a limit.
    #[cfg_attr(feature = "serde", serde(deserialize_with = "written::queue"))]
    pub queue: Option<Queue>,
    /// Admitting everything, and reporting what would have been refused.
    #[cfg_attr(feature = "serde", serde(deserialize_with = "written::dry_run"))]
    pub dry_run: bool,
}

impl Settings {
    /// A 30 s limit on the call; three attempts, for calls marked idempotent and attempts that were
    /// provably unsent; and the breaker, throttler and adaptive limiter at their defaults.
    pub fn standard() -> Self {
        Self {
            timeout: Some(Duration::from_secs(30)),
            retry: Some(Retry::default().idempotent_only()),
            breaker: Some(Breaker::new()),
            throttler: Some(Throttler::new()),
            adaptive_limit: Some(AdaptiveLimit::new()),
            ..Self::default()
        }
    }

    /// Checks every setting, as building and reconfiguring do.
    ///
    /// # Errors
    /// Names the first field that is zero, too large, or contradicts another.
    pub fn validate(&self) -> Result<(), ConfigError> {
        self.rules().limits.validate()?;
        self.retry.iter().try_for_each(Retry::validate)?;
        self.hedge.validate()?;
        self.pushback.iter().try_for_each(Pushback::validate)?;
        self.breaker.iter().try_for_each(Breaker::validate)?;
        self.throttler.iter().try_for_each(Throttler::validate)?;
        self.adaptive_limit.iter().try_for_each(AdaptiveLimit::validate)?;
        self.bulkhead.iter().try_for_each(Bulkhead::validate)?;
        self.rate_limit.iter().try_for_each(RateLimit::validate)?;
        ConfigError::count("quotas", self.quotas.len() as u64, 0, MAX_QUOTAS as u64)?;
        for (name, limit) in &self.quotas {
            limit.validate().map_err(|error| error.of_quota(name))?;
        }
        self.queue.iter().try_for_each(Queue::validate)
    }

    /// As [`validate`](Self::validate), for a pipeline that may draw on another's budget.
    pub(super) fn validate_for(&self, owns_budget: bool) -> Result<(), ConfigError> {
        if !owns_budget && !self.rules().budgeted {
            return Err(ConfigError::new("share_budget", "cannot be set with retry.without_budget"));
        }
        self.validate()
    }

    pub(super) fn rules(&self) -> Rules {
        let limit = |limit: Option<Duration>| limit.map_or(Span::NEVER, Span::of);
        Rules {
            limits: Limits {
                timeout: limit(self.timeout),
                attempt_timeout: limit(self.attempt_timeout),
                dry_run: self.dry_run,
            },
            // With no retry there are still hedges to pay for.
            budgeted: self.retry.is_none_or(|retry| retry.budget.is_some()),
            retry: self.retry,
            queue: self.queue,
        }
    }

    pub(super) fn budget(&self) -> Budget {
        self.retry.and_then(|retry| retry.budget).unwrap_or_default()
    }
}
