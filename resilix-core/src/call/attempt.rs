use core::time::Duration;

use crate::time::Span;

/// What an operation is told about the attempt that it is starting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Attempt {
    pub(crate) number: u32,
    pub(crate) remaining: Span,
}

impl Attempt {
    /// Which attempt of the call this is, from 1. A hedge takes the next number.
    #[inline]
    pub const fn number(&self) -> u32 {
        self.number
    }

    /// How long it had when it started: the smaller of its own limit and what was left of the
    /// call's. `None` if there is neither. Pass it on to the upstream.
    #[inline]
    pub const fn remaining(&self) -> Option<Duration> {
        self.remaining.finite()
    }
}
