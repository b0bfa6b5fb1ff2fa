use core::time::Duration;

use crate::config::{ConfigError, check};
use crate::random::Random;
use crate::time::Span;

const DEFAULT_CAP: Span = Span::secs(30);
/// A growth factor of 1, in fixed point.
const ONE: u32 = 1 << 16;

/// How long to wait between attempts. The delay grows, is capped, and then is jittered.
///
/// ```
/// use core::time::Duration;
/// use resilix_core::{Backoff, Jitter, random::SeededRandom};
///
/// let backoff = Backoff::exponential(Duration::from_millis(100)).jitter(Jitter::None);
/// let millis = backoff.delays(SeededRandom::new(1)).map(|delay| delay.as_millis());
/// assert!(millis.take(3).eq([100, 200, 400]));
/// ```
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Deserialize), serde(try_from = "file::Backoff"))]
pub struct Backoff {
    growth: Growth,
    initial: Span,
    cap: Span,
    factor: Option<u32>,
    pub(crate) jitter: Jitter,
}

#[derive(Clone, Copy, Debug)]
enum Growth {
    None,
    Constant,
    Linear,
    Exponential,
    Custom(fn(u32) -> Duration),
}

/// How a delay is spread, so that callers who failed together do not come back together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Jitter {
    /// The delay exactly.
    None,
    /// From zero to the delay.
    #[default]
    Full,
    /// From half the delay to the delay.
    Equal,
    /// From the initial delay to three times the previous wait, within the cap. It does its own
    /// growing, so it goes with [`Backoff::exponential`] and no factor.
    Decorrelated,
}

impl Backoff {
    pub(crate) const DEFAULT: Self = Self::exponential(Duration::from_millis(100));

    const fn new(growth: Growth, initial: Duration) -> Self {
        let initial = Span::of(initial);
        let cap = if initial.0 > DEFAULT_CAP.0 { initial } else { DEFAULT_CAP };
        Self { growth, initial, cap, factor: None, jitter: Jitter::Full }
    }

    /// No wait, unless the server asks for one.
    pub const fn none() -> Self {
        Self::new(Growth::None, Duration::ZERO).jitter(Jitter::None)
    }

    /// The same delay each time.
    pub const fn constant(delay: Duration) -> Self {
        Self::new(Growth::Constant, delay)
    }

    /// `step`, twice `step`, three times `step`, and so on.
    pub const fn linear(step: Duration) -> Self {
        Self::new(Growth::Linear, step)
    }

    /// `initial`, and then twice the previous delay, or another [`factor`](Self::factor).
    pub const fn exponential(initial: Duration) -> Self {
        Self::new(Growth::Exponential, initial)
    }

    /// `delay(1)` before the first retry, `delay(2)` before the second, and so on.
    pub const fn custom(delay: fn(u32) -> Duration) -> Self {
        Self::new(Growth::Custom(delay), Duration::ZERO)
    }

    /// What an exponential delay is multiplied by, from 1 to 100. It is held in fixed point, so a
    /// constant one links no floating-point code.
    #[must_use]
    pub const fn factor(mut self, factor: f32) -> Self {
        self.factor = Some((factor * ONE as f32) as u32);
        self
    }

    /// The longest delay. The default is 30 s, or the initial delay if that is longer.
    #[must_use]
    pub const fn cap(mut self, cap: Duration) -> Self {
        self.cap = Span::of(cap);
        self
    }

    /// How delays are spread. The default is [`Jitter::Full`].
    #[must_use]
    pub const fn jitter(mut self, jitter: Jitter) -> Self {
        self.jitter = jitter;
        self
    }

    /// Checks the settings.
    ///
    /// # Errors
    /// Names the first field that is out of range or contradicts another.
    pub const fn validate(&self) -> Result<(), ConfigError> {
        const INITIAL: &str = "retry.backoff.initial";
        const CAP: &str = "retry.backoff.cap";
        const FACTOR: &str = "retry.backoff.factor";
        if !matches!(self.growth, Growth::None | Growth::Custom(_)) {
            check!(ConfigError::duration(INITIAL, self.initial));
        }
        check!(ConfigError::duration(CAP, self.cap));
        check!(ConfigError::duration_within((INITIAL, self.initial), (CAP, self.cap)));
        let exponential = matches!(self.growth, Growth::Exponential);
        let decorrelated = matches!(self.jitter, Jitter::Decorrelated);
        match self.factor {
            Some(_) if !exponential || decorrelated => {
                Err(ConfigError::new(FACTOR, "needs exponential backoff, without decorrelated jitter"))
            }
            Some(factor) if factor < ONE || factor > 100 * ONE => {
                Err(ConfigError::new(FACTOR, "must be from 1 to 100"))
            }
            None if decorrelated && !exponential => Err(ConfigError::new(
                "retry.backoff.jitter",
                "can be decorrelated only with exponential backoff",
            )),
            _ => Ok(()),
        }
    }

    /// The waits before each retry in turn, without end.
    pub fn delays(self, mut random: impl Random) -> impl Iterator<Item = Duration> {
        let (mut retry, mut previous) = (0u32, Span::ZERO);
        core::iter::repeat_with(move || {
            retry = retry.saturating_add(1);
            self.next(retry, &mut previous, || random.draw()).duration()
        })
    }

    /// The wait before retry number `retry`. `previous` starts at zero, and carries the growth.
    #[inline]
    pub(crate) fn next(&self, retry: u32, previous: &mut Span, random: impl FnOnce() -> u32) -> Span {
        let decorrelated = self.jitter == Jitter::Decorrelated;
        let grown = match self.growth {
            Growth::None | Growth::Constant => self.initial,
            Growth::Linear => previous.plus(self.initial),
            Growth::Exponential if decorrelated => times(self.initial.max(*previous), 3 * ONE),
            Growth::Exponential => times(*previous, self.factor.unwrap_or(2 * ONE)).max(self.initial),
            Growth::Custom(delay) => Span::of(delay(retry)),
        };
        let longest = grown.min(self.cap);
        *previous = longest;
        let shortest = match self.jitter {
            Jitter::None => return longest,
            Jitter::Full => Span::ZERO,
            Jitter::Equal => Span(longest.0 / 2),
            Jitter::Decorrelated => self.initial.min(longest),
        };
        let wait = shortest.plus(Span(longest.0 - shortest.0).part(random()));
        if decorrelated {
            *previous = wait;
        }
        wait
    }
}

/// Rounds up, so that the smallest delay still grows.
#[inline]
fn times(span: Span, factor: u32) -> Span {
    let fraction = (factor % ONE) << 16;
    let whole = Span(span.0.saturating_mul(u64::from(factor / ONE)));
    if fraction == 0 { whole } else { whole.plus(Span(span.0 - span.part(fraction.wrapping_neg()).0)) }
}

#[cfg(feature = "serde")]
mod file {
    use serde::de::{Deserialize, Deserializer, Error};

    use super::{Growth, Jitter, Span};

    #[derive(Clone, Copy, Default)]
    enum Kind {
        None,
        Constant,
        Linear,
        #[default]
        Exponential,
    }

    /// Reads one of `names`, in any letter case, and gives the choice in the same place.
    fn choice<'de, D: Deserializer<'de>, T: Copy>(
        deserializer: D,
        names: &'static [&str; 4],
        choices: [T; 4],
    ) -> Result<T, D::Error> {
        let written = std::string::String::deserialize(deserializer)?;
        let place = names.iter().position(|name| name.eq_ignore_ascii_case(written.trim()));
        place.map(|place| choices[place]).ok_or_else(|| D::Error::unknown_variant(&written, names))
    }

    impl<'de> Deserialize<'de> for Kind {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            let names = &["none", "constant", "linear", "exponential"];
            choice(deserializer, names, [Self::None, Self::Constant, Self::Linear, Self::Exponential])
        }
    }

    impl<'de> Deserialize<'de> for Jitter {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            let names = &["none", "full", "equal", "decorrelated"];
            choice(deserializer, names, [Self::None, Self::Full, Self::Equal, Self::Decorrelated])
        }
    }

    #[derive(serde::Deserialize)]
    #[serde(deny_unknown_fields, expecting = "backoff settings")]
    pub(super) struct Backoff {
        #[serde(default)]
        kind: Kind,
        initial: Option<Span>,
        cap: Option<Span>,
        factor: Option<f32>,
        jitter: Option<Jitter>,
    }

    impl TryFrom<Backoff> for super::Backoff {
        type Error = crate::ConfigError;

        fn try_from(file: Backoff) -> Result<Self, Self::Error> {
            let initial = file.initial.unwrap_or(Self::DEFAULT.initial).duration();
            let mut backoff = match file.kind {
                Kind::None if file.initial.is_some() => {
                    return Err(Self::Error::new(
                        "retry.backoff.initial",
                        "cannot be set with kind \"none\"",
                    ));
                }
                Kind::None => Self::none(),
                Kind::Constant => Self::new(Growth::Constant, initial),
                Kind::Linear => Self::new(Growth::Linear, initial),
                Kind::Exponential => Self::new(Growth::Exponential, initial),
            };
            backoff.cap = file.cap.unwrap_or(backoff.cap);
            backoff.jitter = file.jitter.unwrap_or(backoff.jitter);
            Ok(file.factor.map_or(backoff, |factor| backoff.factor(factor)))
        }
    }
}
