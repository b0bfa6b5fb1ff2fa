use core::time::Duration;
use std::collections::BTreeMap;
use std::string::String;

use super::Rules;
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
    #[cfg_attr(feature = "serde", serde(deserialize_with = "written_duration"))]
    pub timeout: Option<Duration>,
    /// The limit on each attempt.
    #[cfg_attr(feature = "serde", serde(deserialize_with = "written_duration"))]
    pub attempt_timeout: Option<Duration>,
    /// Retries and their budget.
    pub retry: Option<Retry>,
    /// When hedged calls send their second attempt.
    pub hedge: Hedge,
    /// Pausing when the upstream asks.
    pub pushback: Option<Pushback>,
    /// The circuit breaker.
    pub breaker: Option<Breaker>,
    /// The adaptive throttler.
    pub throttler: Option<Throttler>,
    /// The limit on attempts in flight that is learned.
    pub adaptive_limit: Option<AdaptiveLimit>,
    /// The fixed limit on attempts in flight.
    pub bulkhead: Option<Bulkhead>,
    /// The rate limit.
    pub rate_limit: Option<RateLimit>,
    /// Further rate limits, by name.
    pub quotas: BTreeMap<String, RateLimit>,
    /// Waiting for a limit.
    pub queue: Option<Queue>,
    /// Admitting everything, and reporting what would have been refused.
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
        self.quotas.values().try_for_each(RateLimit::validate)?;
        self.queue.iter().try_for_each(Queue::validate)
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

#[cfg(feature = "serde")]
fn written_duration<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    Ok(<Option<Span> as serde::Deserialize>::deserialize(deserializer)?.map(Span::duration))
}
