//! Four kinds of trouble that a pipeline with [`Settings::standard`] gets through, each
//! [simulated](crate::sim) beside a client that lacks the remedy.

mod bulk_spike;
mod loud_tenant;
mod outage;
mod plot;
mod stalls;

use std::time::Duration;

pub use plot::timeline_svg;
use resilix_core::pipeline::Builder;
use resilix_core::{Event, Settings};

use crate::sim::{self, Pipeline, Service, Sim, Tally};

/// A kind of trouble.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Scenario {
    /// Bulk traffic rises 12-fold, while critical traffic alone would fit
    BulkSpike,
    /// One tenant sends 20 times as much as each of nine quiet ones
    LoudTenant,
    /// One call in a hundred stalls for 50 times the median
    Stalls,
    /// 1,000 clients, each with a pipeline of its own, meet a 30 s outage
    Outage,
}

impl Scenario {
    /// Every scenario.
    pub const ALL: [Self; 4] = [Self::BulkSpike, Self::LoudTenant, Self::Stalls, Self::Outage];

    /// Its name in reports.
    pub const fn name(self) -> &'static str {
        match self {
            Self::BulkSpike => "bulk-spike",
            Self::LoudTenant => "loud-tenant",
            Self::Stalls => "stalls",
            Self::Outage => "outage",
        }
    }

    /// Runs it against an upstream whose `workers` each take `mean` over a call. The traffic is in
    /// proportion.
    ///
    /// # Panics
    /// `workers` or `mean` is zero.
    pub fn run(self, seed: u64, workers: usize, mean: Duration) -> Findings {
        let stage = Stage { seed, workers, mean };
        match self {
            Self::BulkSpike => stage.compare(self, bulk_spike::play, bulk_spike::judge),
            Self::LoudTenant => stage.compare(self, loud_tenant::play, loud_tenant::judge),
            Self::Stalls => stage.compare(self, stalls::play, stalls::judge),
            Self::Outage => stage.compare(self, outage::play, outage::judge),
        }
    }
}

/// What a scenario showed.
#[derive(Clone, Debug)]
pub struct Findings {
    /// Which it was.
    pub scenario: Scenario,
    /// Its figures.
    pub measures: [Measure; 2],
    /// The calls that were simulated, with the remedy and without.
    pub calls: usize,
    /// Of every event of both runs.
    pub digest: u64,
    /// Of the calls that the scenario is about, with the remedy and without.
    watched: [Tally; 2],
    length: Duration,
}

/// One figure of a scenario.
#[derive(Clone, Debug, PartialEq)]
pub struct Measure {
    /// What is measured, and in what unit.
    pub name: &'static str,
    /// With the remedy. Infinity means never.
    pub resilix: f64,
    /// Without it.
    pub baseline: f64,
    /// What is asked of it, in words.
    pub target: &'static str,
    /// Whether it is so.
    pub met: bool,
}

/// The upstream, and the scale that it sets.
#[derive(Clone, Copy)]
struct Stage {
    seed: u64,
    workers: usize,
    mean: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Client {
    Resilix,
    Baseline,
}

/// One run of a scenario.
struct Played {
    watched: Tally,
    /// Calls that are not in `watched`.
    other_calls: usize,
    figures: [f64; 2],
}

/// Gives the name, the target and whether it is met for each figure, from the figures with the
/// remedy and without.
type Judge = fn([f64; 2], [f64; 2]) -> [(&'static str, &'static str, bool); 2];

impl Stage {
    fn compare(
        self,
        scenario: Scenario,
        play: impl AsyncFn(Self, Client) -> Played,
        judge: Judge,
    ) -> Findings {
        let [(ours, length, our_digest), (theirs, _, their_digest)] = [Client::Resilix, Client::Baseline]
            .map(|client| {
                sim::run(self.seed, async { (play(self, client).await, sim::now(), sim::digest()) })
            });
        let judged = judge(ours.figures, theirs.figures);
        let measures = std::array::from_fn(|index| {
            let (name, target, met) = judged[index];
            Measure { name, resilix: ours.figures[index], baseline: theirs.figures[index], target, met }
        });
        let calls = [&ours, &theirs].iter().map(|run| run.watched.calls() + run.other_calls).sum();
        let digest = our_digest.rotate_left(1) ^ their_digest;
        Findings { scenario, measures, calls, digest, watched: [ours.watched, theirs.watched], length }
    }

    fn service(self) -> Service {
        Service::new(self.workers, self.mean)
    }

    /// Calls a second that take this share of the upstream's capacity.
    fn rate(self, share: f64) -> f64 {
        share * self.service().capacity()
    }

    /// The longer of 500 service times and the time for 5,000 answers.
    fn phase(self) -> Duration {
        self.mean * 5000_usize.div_ceil(self.workers).max(500) as u32
    }

    /// How long a caller waits for an answer.
    fn patience(self) -> Duration {
        50 * self.mean
    }

    /// The percentage of `duration`, starting after `delay`, for which the workers are busy.
    async fn busy_percent(self, upstream: &sim::Upstream, delay: Duration, duration: Duration) -> f64 {
        sim::sleep(delay).await;
        let before = upstream.work_done();
        sim::sleep(duration).await;
        (100.0 * (upstream.work_done() - before).div_duration_f64(duration) / self.workers as f64).min(100.0)
    }
}

impl Client {
    /// The standard pipeline, or an empty one.
    fn builder(self) -> Builder<Sim, (), impl Fn(&Event<'_>)> {
        let settings = if self == Self::Resilix { Settings::standard() } else { Settings::default() };
        Pipeline::builder().settings(settings).observer(sim::record)
    }
}

const VALID: &str = "a scenario's settings are valid";

/// Traffic that starts after `delay`, however long earlier calls take.
async fn traffic_after<T, E>(
    delay: Duration,
    rate: f64,
    duration: Duration,
    call: impl AsyncFn() -> Result<T, E>,
) -> Tally {
    sim::sleep(delay).await;
    sim::traffic(rate, duration, call).await
}
