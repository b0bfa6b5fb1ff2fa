//! Spreads the throttler's refusals over priorities and tenants.

use crate::policy::Request;

/// Four priorities, each with four degrees of excess.
const RANKS: usize = 16;
/// What a call weighs, so that halving keeps fractions of one.
const CALL: u16 = 16;
/// A rank that reaches this halves them all.
const FULL: u16 = 1024 * CALL;

/// A request's place in the order of shedding. The highest goes first.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rank(u8);

impl Rank {
    #[inline]
    pub(super) fn of(request: &Request) -> Self {
        Self(request.priority as u8 * 4 + request.excess.div_ceil(85))
    }
}

/// How recent requests were spread over the ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "snapshot",
    derive(serde::Serialize, serde::Deserialize, postcard::experimental::max_size::MaxSize)
)]
pub(super) struct Mix([u16; RANKS]);

impl Mix {
    pub(super) const EMPTY: Self = Self([0; RANKS]);

    pub(super) fn count(&mut self, rank: Rank) {
        if let Some(weight) = self.0.get_mut(usize::from(rank.0)) {
            *weight = weight.saturating_add(CALL);
            if *weight >= FULL {
                self.halve();
            }
        }
    }

    pub(super) fn halve(&mut self) {
        self.0 = self.0.map(|weight| weight / 2);
    }

    /// Whether to shed a request, so that `share` 65,536ths of all requests are shed.
    pub(super) fn sheds(&self, rank: Rank, share: u32, draw: u32) -> bool {
        let from = |rank: u8| self.0.iter().skip(rank.into()).map(|&weight| u64::from(weight)).sum::<u64>();
        // Lines the requests up in the order of shedding, with this one at random among its rank.
        let ahead = from(rank.0 + 1);
        let peers = from(rank.0) - ahead + 1;
        (ahead << 16) + ((peers * u64::from(draw)) >> 16) < (from(0) + 1) * u64::from(share)
    }
}
