//! Runs real pipelines and async code on virtual time, against modelled upstreams.
//!
//! ```
//! use std::time::Duration;
//! use resilix_conformance::sim::{self, Pipeline, Service, Upstream};
//!
//! sim::run(7, async {
//!     // Eight workers at 20 ms can answer 400 calls a second, and get 1,000.
//!     let upstream = Upstream::new(Service::new(8, Duration::from_millis(20)));
//!     let pipeline = Pipeline::standard();
//!     let call = async || pipeline.call(|_| upstream.call()).await;
//!     let tally = sim::traffic(1000.0, Duration::from_secs(30), call).await;
//!     assert!(tally.successes() > 11_000 && tally.latency(99.0) < Some(Duration::from_millis(200)));
//! });
//! ```
//!
//! One thread runs every task, and the clock jumps to the next timer when all of them wait. So a
//! run depends on its seed alone, provided that its code takes time and chance only from this
//! module, and waits for no real I/O or thread.
//!
//! # Panics
//! Everything here but [`run`] and [`Faults`] panics outside a simulation.

mod alarms;
mod crowd;
mod executor;
mod faults;
mod runtime;
mod traffic;
mod upstream;
mod world;

use std::future::poll_fn;
use std::hash::{Hash, Hasher};
use std::pin::pin;
use std::time::Duration;

pub use executor::run;
pub(crate) use executor::try_run;
pub use faults::{Fault, Faults, Injector};
use resilix_core::Event;
use resilix_core::time::{Instant, Timer};
pub use runtime::{Sim, SimTimer};
pub use traffic::{Tally, traffic};
pub use upstream::{Overloaded, Service, Upstream};
use world::World;

use crate::dice::Dice;

resilix_core::declare_aliases!(Sim);

/// The clock, which reads zero when a run begins.
pub fn now() -> Duration {
    World::with(|world| world.now - Instant::ZERO)
}

/// Waits for exactly this long.
pub async fn sleep(duration: Duration) {
    sleep_until(World::with(|world| world.now + duration)).await;
}

pub(crate) async fn sleep_until(deadline: Instant) {
    let mut timer = pin!(SimTimer::default());
    poll_fn(|cx| timer.as_mut().poll_until(cx, deadline)).await;
}

/// Moves the clock at once: forward, as when a process is suspended, or back, as a faulty clock
/// does. Timers follow the clock.
pub fn set_clock(reading: Duration) {
    World::with(|world| world.now = Instant::ZERO + reading);
    World::ring_alarms();
}

/// Starts a task, which runs until it or the simulation ends. Its panic fails the simulation.
pub fn spawn(task: impl Future<Output = ()> + 'static) {
    let task = Box::pin(task);
    World::with(|world| world.spawned.push(task));
}

/// A draw between 0 and 1, and never either, from the run's seed.
pub fn random() -> f64 {
    with_dice(Dice::uniform)
}

/// An observer that adds a pipeline's events to the [`digest`]: `.observer(sim::record)`.
pub fn record(event: &Event<'_>) {
    World::with(|world| (world.now, u128::from(event.trace_id), event.kind).hash(&mut world.digest));
}

/// A hash of every event that was [recorded](record) so far, with its time. Runs that give the same
/// digest did the same things.
pub fn digest() -> u64 {
    World::with(|world| world.digest.finish())
}

/// Draws of its own for a model, which what other models draw later does not change.
pub(crate) fn dice() -> Dice {
    Dice::new(World::with(World::draw_seed))
}

pub(crate) fn with_dice<T>(draw: impl FnOnce(&mut Dice) -> T) -> T {
    World::with(|world| draw(&mut world.dice))
}
