//! Measurement: answered calls are added up into rounds, and a round is read as a few means.

use super::fixed::{MOST, mean};

/// The answered calls since the limiter last decided something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "snapshot",
    derive(serde::Serialize, serde::Deserialize, postcard::experimental::max_size::MaxSize)
)]
pub(super) struct Round {
    loads: u64,
    latencies: u64,
    jitters: u64,
    quickest: u32,
    calls: u32,
    /// Whether a call was refused meanwhile.
    pub(super) refused: bool,
}

/// What a round measured.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub(super) calls: u32,
    /// Mean calls in flight at admission.
    pub(super) load: u32,
    /// Mean latency.
    pub(super) latency: u32,
    /// Mean difference between one latency and the next. A queue delays neighbours alike, so this
    /// follows the time that the upstream works on a call, and not the time that the call waits.
    pub(super) jitter: u32,
    pub(super) quickest: u32,
}

impl Round {
    pub(super) const EMPTY: Self =
        Self { loads: 0, latencies: 0, jitters: 0, quickest: MOST, calls: 0, refused: false };

    pub(super) fn add(&mut self, load: u32, latency: u32, jitter: u32) {
        self.loads = self.loads.wrapping_add(load.into());
        self.latencies = self.latencies.wrapping_add(latency.into());
        self.jitters = self.jitters.wrapping_add(jitter.into());
        self.quickest = self.quickest.min(latency);
        self.calls = self.calls.wrapping_add(1);
    }

    pub(super) fn calls(&self) -> u32 {
        self.calls
    }

    pub(super) fn read(&self) -> Reading {
        let calls = self.calls();
        Reading {
            calls: calls.min(1 << 16),
            load: mean(self.loads, calls),
            latency: mean(self.latencies, calls),
            jitter: mean(self.jitters, calls),
            quickest: self.quickest,
        }
    }
}
