use std::time::Duration;

use resilix_core::ConfigError;
use resilix_core::time::MAX_DURATION;

/// Settings for a [`FleetLimit`](crate::FleetLimit): a token bucket, which starts full and refills
/// continuously. Any one period admits at most the limit and the burst together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FleetRate {
    limit: u32,
    period: Duration,
    pub(super) burst: u32,
    pub(super) timeout: Duration,
}

impl FleetRate {
    /// `limit` a second, among all the processes.
    pub const fn per_second(limit: u32) -> Self {
        Self::per(limit, Duration::from_secs(1))
    }

    /// `limit` a minute, among all the processes.
    pub const fn per_minute(limit: u32) -> Self {
        Self::per(limit, Duration::from_secs(60))
    }

    /// `limit` in each `period`, among all the processes.
    pub const fn per(limit: u32, period: Duration) -> Self {
        Self { limit, period, burst: limit.div_ceil(10), timeout: Duration::from_millis(100) }
    }

    /// What the bucket holds, which is also the most that one call can cost. The default is a tenth
    /// of the limit, rounded up.
    #[must_use]
    pub const fn burst(mut self, burst: u32) -> Self {
        self.burst = burst;
        self
    }

    /// How long to wait for an answer from Redis before turning to the local limit. The default is
    /// 100 ms.
    #[must_use]
    pub const fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    pub(super) fn validate(&self) -> Result<(), ConfigError> {
        for (field, count) in [("fleet_rate.limit", self.limit), ("fleet_rate.burst", self.burst)] {
            ConfigError::count(field, count.into(), 1, u32::MAX.into())?;
        }
        for (field, duration) in [("fleet_rate.period", self.period), ("fleet_rate.timeout", self.timeout)] {
            ConfigError::duration_from(field, duration, Duration::from_millis(1))?;
        }
        Ok(())
    }

    pub(super) fn tokens_in(&self, time: Duration) -> f64 {
        f64::from(self.limit) * time.div_duration_f64(self.period)
    }

    pub(super) fn time_for(&self, tokens: f64) -> Duration {
        let seconds = self.period.as_secs_f64() * tokens / f64::from(self.limit);
        Duration::try_from_secs_f64(seconds).unwrap_or(MAX_DURATION)
    }
}
