//! Many callers, and what became of their calls.

use std::future::poll_fn;
use std::ops::RangeBounds;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use resilix_core::time::{Clock, Instant, Timer};

use super::crowd::Crowd;
use super::{Sim, SimTimer};
use crate::percentile::percentile;

/// Starts calls at random times for `duration`, at `rate` a second on average however many are in
/// flight, and waits for them all. Join several for a mix of traffic, and await them in turn for
/// phases.
///
/// # Panics
/// The rate is not from 0 to a billion.
pub async fn traffic<T, E>(rate: f64, duration: Duration, call: impl AsyncFn() -> Result<T, E>) -> Tally {
    assert!((0.0..=1e9).contains(&rate), "the rate must be from 0 to a billion a second, and is {rate}");
    let mut dice = super::dice();
    let mut gap = || Duration::from_nanos(dice.exponential(1e9 / rate.abs()).round() as u64);
    let timed = async || {
        let began = Sim.now();
        let succeeded = call().await.is_ok();
        Record { began, latency: succeeded.then(|| (Sim.now() - began).as_secs_f64()) }
    };

    let (end, mut next) = (Sim.now() + duration, Sim.now() + gap());
    let (mut calls, mut records, mut timer) = (Crowd::new(), Vec::new(), pin!(SimTimer::default()));
    poll_fn(|cx| {
        while next < end && timer.as_mut().poll_until(cx, next).is_ready() {
            calls.push(timed());
            next = next + gap();
        }
        calls.poll(cx, |record| records.push(record));
        if next >= end && calls.is_empty() { timer.as_mut().poll_until(cx, end) } else { Poll::Pending }
    })
    .await;
    Tally(records)
}

#[derive(Clone, Copy, Debug)]
struct Record {
    began: Instant,
    /// In seconds, if it succeeded.
    latency: Option<f64>,
}

/// What became of some calls. Tallies add up with `collect`.
#[derive(Clone, Default)]
pub struct Tally(Vec<Record>);

impl Tally {
    /// How many were made.
    pub fn calls(&self) -> usize {
        self.0.len()
    }

    /// How many gave `Ok`.
    pub fn successes(&self) -> usize {
        self.latencies().count()
    }

    /// The successes as a percentage of the calls. `None` if there were no calls.
    pub fn success_percent(&self) -> Option<f64> {
        (self.calls() > 0).then(|| 100.0 * self.successes() as f64 / self.calls() as f64)
    }

    /// The time within which `percent` of the successes came. `None` if there were none.
    pub fn latency(&self, percent: f64) -> Option<Duration> {
        percentile(&mut Vec::from_iter(self.latencies()), percent).map(Duration::from_secs_f64)
    }

    /// The calls that began in a range of [`now`](super::now).
    pub fn during(&self, times: impl RangeBounds<Duration>) -> Self {
        Self(self.0.iter().filter(|call| times.contains(&(call.began - Instant::ZERO))).copied().collect())
    }

    /// The calls that began in each `step` of time, from zero.
    pub(crate) fn by_step(&self, step: Duration) -> Vec<Self> {
        let mut steps = Vec::new();
        for &call in &self.0 {
            let index = (call.began.as_nanos() / step.as_nanos() as u64) as usize;
            steps.resize_with(steps.len().max(index + 1), Self::default);
            steps[index].0.push(call);
        }
        steps
    }

    fn latencies(&self) -> impl Iterator<Item = f64> {
        self.0.iter().filter_map(|call| call.latency)
    }
}

impl FromIterator<Self> for Tally {
    fn from_iter<I: IntoIterator<Item = Self>>(tallies: I) -> Self {
        Self(tallies.into_iter().flat_map(|tally| tally.0).collect())
    }
}

impl std::fmt::Debug for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Tally")
            .field("calls", &self.calls())
            .field("successes", &self.successes())
            .field("median", &self.latency(50.0))
            .field("p99", &self.latency(99.0))
            .finish()
    }
}
