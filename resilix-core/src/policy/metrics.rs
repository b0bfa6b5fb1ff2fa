use core::time::Duration;

/// The state of a circuit breaker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
pub enum BreakerState {
    /// Calls pass.
    Closed,
    /// Calls are refused until the open period ends.
    Open,
    /// A few probes pass, and decide what comes next.
    HalfOpen,
    /// The probes succeeded, and a growing share of calls passes.
    Ramping,
    /// Calls are refused until an operator says otherwise.
    ForcedOpen,
    /// Calls pass, whatever happens to them, until an operator says otherwise.
    ForcedClosed,
}

/// How freely calls pass, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
pub enum Status {
    /// A call would pass.
    Ready,
    /// Some calls pass, and others wait or are shed.
    Limiting,
    /// No call passes.
    Unavailable,
}

/// The present state of one policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(tag = "policy", rename_all = "snake_case"))]
#[non_exhaustive]
pub enum PolicyMetrics<'a> {
    /// A circuit breaker.
    Breaker {
        /// Its state.
        state: BreakerState,
        /// Calls in its window.
        calls: u32,
        /// Those that failed.
        failures: u32,
        /// Those that were slow.
        slow: u32,
        /// Probes in flight.
        probes: u32,
        /// What is left of the open period.
        retry_after: Option<Duration>,
    },
    /// The adaptive throttler.
    Throttler {
        /// Requests in its window, its own refusals among them.
        requests: u32,
        /// Those that the upstream accepted.
        accepts: u32,
        /// The share of calls that it refuses.
        refusing_percent: u8,
    },
    /// The adaptive concurrency limiter.
    Limiter {
        /// Attempts that hold a permit.
        in_flight: u32,
        /// The limit that it has learned.
        limit: u32,
    },
    /// A bulkhead.
    Bulkhead {
        /// Attempts that hold a slot.
        in_flight: u32,
        /// Its slots.
        limit: u32,
    },
    /// A rate limit or a named quota.
    RateLimit {
        /// The quota's name.
        quota: Option<&'a str>,
        /// What could be spent now.
        available: u32,
        /// The most that can be spent at once.
        capacity: u32,
    },
    /// Tenant fairness.
    Fairness {
        /// Tenants that it is tracking.
        tenants: u32,
    },
    /// The pause that an upstream can ask for.
    Pushback {
        /// What is left of it.
        paused_for: Option<Duration>,
    },
    /// A retry budget.
    Budget {
        /// Retries and hedges that it could pay for now.
        available: u32,
        /// The most that it holds.
        capacity: u32,
    },
    /// A hedge's delay.
    Hedge {
        /// `None` until enough calls have been measured.
        delay: Option<Duration>,
    },
    /// The pipeline's queue.
    Queue {
        /// Calls in it.
        waiting: u32,
        /// The most that it holds.
        capacity: u32,
    },
    /// A policy of the user's own.
    Custom {
        /// What it is called.
        name: &'a str,
        /// A figure of its choosing.
        value: u64,
        /// How freely it passes calls.
        status: Status,
    },
}

impl PolicyMetrics<'_> {
    /// How freely this policy passes calls.
    pub fn status(&self) -> Status {
        let limiting = match *self {
            Self::Breaker { state: BreakerState::Open | BreakerState::ForcedOpen, .. }
            | Self::Pushback { paused_for: Some(_) } => return Status::Unavailable,
            Self::Custom { status, .. } => return status,
            Self::Breaker { state, .. } => matches!(state, BreakerState::HalfOpen | BreakerState::Ramping),
            Self::Throttler { refusing_percent, .. } => refusing_percent > 0,
            Self::Limiter { in_flight, limit } | Self::Bulkhead { in_flight, limit } => in_flight >= limit,
            Self::RateLimit { available, .. } => available == 0,
            Self::Queue { waiting, .. } => waiting > 0,
            Self::Fairness { .. } | Self::Pushback { .. } | Self::Budget { .. } | Self::Hedge { .. } => false,
        };
        if limiting { Status::Limiting } else { Status::Ready }
    }
}
