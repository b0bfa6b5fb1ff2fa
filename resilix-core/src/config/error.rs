use core::fmt;
use core::time::Duration;

use super::quota_name::QuotaName;
use crate::time::{MAX_DURATION, Span};

/// `?` for a `const fn`.
macro_rules! check {
    ($result:expr) => {
        if let Err(error) = $result {
            return Err(error);
        }
    };
}
pub(crate) use check;

/// A setting that cannot be used. It names the field, the value and what is allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct ConfigError {
    field: &'static str,
    /// Set if the field is not the rate limit's, as it reads, but this quota's.
    quota: Option<QuotaName>,
    problem: Problem,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
enum Problem {
    Range { value: Value, min: Value, max: Value },
    Exceeds { value: Value, other: &'static str, bound: Value },
    Invalid(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
enum Value {
    Count(u64),
    Time(Span),
}

impl ConfigError {
    /// An error for `field`, where `problem` completes the sentence, as in "must be even".
    pub const fn new(field: &'static str, problem: &'static str) -> Self {
        Self { field, quota: None, problem: Problem::Invalid(problem) }
    }

    /// The setting at fault, such as `breaker.open_for`. For any of a quota's it is `quotas`, and
    /// the message has the quota's name.
    pub const fn field(&self) -> &'static str {
        if self.quota.is_some() { "quotas" } else { self.field }
    }

    /// Makes a rate limit's error that of the quota called `name`.
    #[cfg(feature = "std")]
    pub(crate) fn of_quota(self, name: &str) -> Self {
        Self { quota: Some(QuotaName::new(name)), ..self }
    }

    /// Checks that a count is from `min` to `max`.
    ///
    /// # Errors
    /// It is not.
    pub const fn count(field: &'static str, value: u64, min: u64, max: u64) -> Result<(), Self> {
        if min <= value && value <= max {
            return Ok(());
        }
        let (value, min, max) = (Value::Count(value), Value::Count(min), Value::Count(max));
        Err(Self { field, quota: None, problem: Problem::Range { value, min, max } })
    }

    /// Checks that a duration is from `min` to 365 days.
    ///
    /// # Errors
    /// It is not.
    pub const fn duration_from(field: &'static str, value: Duration, min: Duration) -> Result<(), Self> {
        Self::duration_between(field, Span::of(value), Span::of(min), Span::of(MAX_DURATION))
    }

    /// Checks that a duration is above zero and at most 365 days, or is not set.
    pub(crate) const fn duration(field: &'static str, value: Span) -> Result<(), Self> {
        if value.0 == Span::NEVER.0 {
            return Ok(());
        }
        Self::duration_between(field, value, Span(1), Span::of(MAX_DURATION))
    }

    /// Checks that a duration is from `min` to `max`.
    pub(crate) const fn duration_between(
        field: &'static str,
        value: Span,
        min: Span,
        max: Span,
    ) -> Result<(), Self> {
        if min.0 <= value.0 && value.0 <= max.0 {
            return Ok(());
        }
        let (value, min, max) = (Value::Time(value), Value::Time(min), Value::Time(max));
        Err(Self { field, quota: None, problem: Problem::Range { value, min, max } })
    }

    /// Checks that one count does not exceed another setting.
    pub(crate) const fn count_within(
        (field, value): (&'static str, u64),
        (other, bound): (&'static str, u64),
    ) -> Result<(), Self> {
        if value <= bound {
            return Ok(());
        }
        let (value, bound) = (Value::Count(value), Value::Count(bound));
        Err(Self { field, quota: None, problem: Problem::Exceeds { value, other, bound } })
    }

    /// Checks that one duration, if it is set, does not exceed another setting.
    pub(crate) const fn duration_within(
        (field, value): (&'static str, Span),
        (other, bound): (&'static str, Span),
    ) -> Result<(), Self> {
        if value.0 <= bound.0 || value.0 == Span::NEVER.0 {
            return Ok(());
        }
        let (value, bound) = (Value::Time(value), Value::Time(bound));
        Err(Self { field, quota: None, problem: Problem::Exceeds { value, other, bound } })
    }
}

impl ConfigError {
    /// Stops the evaluation of a constant, where `Display` cannot run.
    #[track_caller]
    pub(crate) const fn fail_the_build(&self) -> ! {
        use const_panic::concat_panic;

        match self.problem {
            Problem::Range { value, min, max } => {
                let (value, min, max) = (value.in_units(), min.in_units(), max.in_units());
                concat_panic!(
                    {}: self.field, " is ", value.0, {}: value.1,
                    ", but must be from ", min.0, {}: min.1, " to ", max.0, {}: max.1,
                )
            }
            Problem::Exceeds { value, other, bound } => {
                let (value, bound) = (value.in_units(), bound.in_units());
                concat_panic!(
                    {}: self.field, " is ", value.0, {}: value.1,
                    ", but must be at most ", {}: other, ", which is ", bound.0, {}: bound.1,
                )
            }
            Problem::Invalid(problem) => concat_panic!({}: self.field, " ", {}: problem),
        }
    }
}

impl Value {
    /// As a whole number of the largest unit that allows it.
    const fn in_units(self) -> (u64, &'static str) {
        const SECOND: u64 = Span::secs(1).0;
        const DAY: u64 = 24 * 60 * 60 * SECOND;
        match self {
            Self::Count(count) => (count, ""),
            Self::Time(Span(nanos)) if nanos > DAY && nanos % DAY == 0 => (nanos / DAY, " days"),
            Self::Time(Span(nanos)) if nanos % SECOND == 0 => (nanos / SECOND, "s"),
            Self::Time(Span(nanos)) if nanos % 1_000_000 == 0 => (nanos / 1_000_000, "ms"),
            Self::Time(Span(nanos)) => (nanos, "ns"),
        }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut field = self.field;
        if let Some(quota) = self.quota {
            write!(f, "quotas.{quota}.")?;
            field = field.trim_start_matches("rate_limit.");
        }
        match self.problem {
            Problem::Range { value, min, max } => {
                write!(f, "{field} is {value}, but must be from {min} to {max}")
            }
            Problem::Exceeds { value, other, bound } => {
                write!(f, "{field} is {value}, but must be at most {other}, which is {bound}")
            }
            Problem::Invalid(problem) => write!(f, "{field} {problem}"),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const DAY: Duration = Duration::from_secs(24 * 60 * 60);
        match *self {
            Self::Count(count) => count.fmt(f),
            Self::Time(Span(nanos)) if nanos >= u64::MAX - 1 => f.write_str("over 584 years"),
            Self::Time(span) if span > Span::of(DAY) && span.0.is_multiple_of(Span::of(DAY).0) => {
                write!(f, "{} days", span.0 / Span::of(DAY).0)
            }
            Self::Time(span) => write!(f, "{span:?}"),
        }
    }
}

impl core::error::Error for ConfigError {}
