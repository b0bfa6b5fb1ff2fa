use core::time::Duration;

/// A duration in one word of nanoseconds, which needs no division to add or compare.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span(pub(crate) u64);

impl Span {
    pub(crate) const ZERO: Self = Self(0);
    /// Stands for "no limit". No [`Duration`] converts to it.
    pub(crate) const NEVER: Self = Self(u64::MAX);

    /// Saturates at about 584 years.
    #[inline]
    pub(crate) const fn of(duration: Duration) -> Self {
        if duration.as_secs() >= u64::MAX / 1_000_000_000 {
            return Self(u64::MAX - 1);
        }
        Self(duration.as_secs() * 1_000_000_000 + duration.subsec_nanos() as u64)
    }

    pub(crate) const fn millis(millis: u32) -> Self {
        Self(millis as u64 * 1_000_000)
    }

    pub(crate) const fn secs(secs: u32) -> Self {
        Self(secs as u64 * 1_000_000_000)
    }

    #[inline]
    pub(crate) const fn duration(self) -> Duration {
        Duration::from_nanos(self.0)
    }

    /// `None` for [`Span::NEVER`].
    #[inline]
    pub(crate) const fn finite(self) -> Option<Duration> {
        if self.0 == u64::MAX { None } else { Some(self.duration()) }
    }

    #[inline]
    pub(crate) const fn plus(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }

    /// `fraction / 2³²` of this span, rounded down: with a random fraction, a uniform draw below it.
    #[cfg_attr(target_os = "none", inline(never))]
    pub(crate) const fn part(self, fraction: u32) -> Self {
        let fraction = fraction as u64;
        Self((self.0 >> 32) * fraction + (((self.0 & 0xffff_ffff) * fraction) >> 32))
    }
}

impl core::fmt::Debug for Span {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        match self.finite() {
            Some(duration) => duration.fmt(f),
            None => f.write_str("never"),
        }
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Span {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "{=u64} ns", self.0);
    }
}

/// In settings, a span is text such as `250ms` or `1m 30s`.
#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for Span {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Text;

        impl serde::de::Visitor<'_> for Text {
            type Value = Span;

            fn expecting(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.write_str("a duration with its unit, such as \"250ms\" or \"1m 30s\"")
            }

            fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<Span, E> {
                humantime::parse_duration(text)
                    .map(Span::of)
                    .map_err(|cause| E::custom(format_args!("{text:?} is not a duration: {cause}")))
            }
        }

        deserializer.deserialize_str(Text)
    }
}
