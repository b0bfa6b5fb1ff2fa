//! Random pipelines under random abuse, with the library's promises checked throughout.
//!
//! An episode is one pipeline and about 2,000 calls of every kind, which fail, hang, panic, and are
//! cancelled and dropped. Meanwhile the pipeline is reconfigured, reset, forced and drained, and the
//! clock jumps both ways. No limit may be exceeded, no cached value may be another's or invalidated,
//! no call may outlive its deadline or hang, and
//! at the end every permit must be back.

mod audit;
mod caller;
mod chaos;
mod settings;

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use audit::Audit;
use futures_util::future::{Either, join, select};
use resilix_core::Event;

use crate::sim::{self, Cache, Pipeline};

const CALLS: f64 = 2000.0;

/// An episode in which every promise was kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Soaked {
    /// The calls that it made.
    pub calls: usize,
    /// Of its every event.
    pub digest: u64,
}

/// Runs the episode that `seed` gives.
///
/// # Errors
/// Says which promise was broken, when, and with what seed.
pub fn episode(seed: u64) -> Result<Soaked, String> {
    sim::try_run(seed, async {
        let episode = Episode::new();
        let rate = between(0.3, 40.0) / episode.unit.as_secs_f64();
        let length = Duration::from_secs_f64(CALLS / rate);
        let calls = sim::traffic(rate, length, async || caller::call(&episode).await);
        // A call that polls a timer for ever would not show as a hang.
        let watchdog = sim::sleep(length + Duration::from_secs(30 * 24 * 60 * 60));
        let storm = Box::pin(join(calls, chaos::disturb(&episode, length)));
        let Either::Left(((tally, ()), _)) = select(storm, Box::pin(watchdog)).await else {
            panic!("a call has not ended in 30 days")
        };
        episode.check_at_rest().await;
        Soaked { calls: tally.calls(), digest: sim::digest() }
    })
}

/// A value in the cache, which says whose it is.
#[derive(Clone, Copy, Debug)]
struct Loaded {
    key: u32,
    tenant: u64,
    /// How many invalidations of its key there had been when its load began.
    version: u32,
}

type Watcher = Box<dyn Fn(&Event<'_>)>;

struct Episode {
    /// The typical length of an attempt. Every other time is drawn in proportion.
    unit: Duration,
    pipeline: Pipeline<(), Watcher>,
    cache: Cache<u32, Loaded>,
    audit: Rc<Audit>,
    /// The share of attempts that go wrong. Once it is `None`, they all answer at once.
    trouble: Cell<Option<f64>>,
}

impl Episode {
    fn new() -> Self {
        let unit = Duration::from_secs_f64(between(0.001, 2.0));
        let (settings, limits) = settings::draw(unit);
        let audit = Rc::new(Audit::new(limits));
        let watcher: Watcher = Box::new({
            let audit = audit.clone();
            move |event| {
                sim::record(event);
                audit.count(event.kind);
            }
        });
        let pipeline =
            Pipeline::builder().settings(settings).observer(watcher).build().expect(settings::VALID);
        Self { unit, pipeline, cache: settings::cache(unit), audit, trouble: Cell::new(Some(0.05)) }
    }

    /// A time from `low` to `high` units.
    fn time(&self, low: f64, high: f64) -> Duration {
        self.unit.mul_f64(between(low, high))
    }

    async fn check_at_rest(&self) {
        self.pipeline.metrics(|metrics| self.audit.check_idle(metrics));
        self.audit.check_balance();
        // Longer than any breaker, throttler, pause or rate limit here remembers.
        sim::sleep(Duration::from_secs(24 * 60 * 60)).await;
        let answer = self.pipeline.call(async |_| Ok::<_, ()>(())).await;
        assert_eq!(answer, Ok(()), "a rested pipeline refuses a call");
        assert!(self.pipeline.drain(Duration::ZERO).await, "a drain counts a call that has ended");
    }
}

fn chance(probability: f64) -> bool {
    sim::random() < probability
}

fn maybe<T>(probability: f64, make: impl FnOnce() -> T) -> Option<T> {
    chance(probability).then(make)
}

/// From 0 to one less than `count`.
fn pick(count: u32) -> u32 {
    (sim::random() * f64::from(count)) as u32
}

/// From `low` to `high`, with every doubling as likely as any other.
fn between(low: f64, high: f64) -> f64 {
    sim::with_dice(|dice| dice.log_uniform(low, high))
}
