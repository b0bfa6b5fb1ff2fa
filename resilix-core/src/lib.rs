//! The decisions of resilix, with no runtime, no clock of its own and no allocation.
//!
//! Most programs depend on an adapter (`resilix-tokio`, `resilix-async-std` or `resilix-embassy`),
//! which re-exports this crate.

#![no_std]

#[cfg(any(feature = "std", test))]
extern crate std;

#[cfg(feature = "std")]
mod aliases;
pub mod cache;
pub mod call;
pub mod config;
mod error;
#[cfg(feature = "std")]
pub mod keyed;
#[cfg(all(test, loom))]
mod models;
pub mod observe;
mod padded;
pub mod pipeline;
pub mod policy;
pub mod random;
pub mod retry;
#[cfg(feature = "std")]
mod secret;
#[cfg(feature = "std")]
mod shards;
mod slots;
#[cfg(feature = "snapshot")]
pub mod snapshot;
#[cfg_attr(all(test, loom), path = "sync/loom/mod.rs")]
mod sync;
pub mod time;
mod verdict;

pub use call::{Attempt, Queue, Report};
pub use config::ConfigError;
pub use error::{Error, ErrorKind};
pub use observe::{Ending, Event, EventKind, Metrics, Observer, Source, TraceId};
#[cfg(feature = "std")]
pub use pipeline::Settings;
pub use policy::{
    AdaptiveLimit, Breaker, Bulkhead, Policy, Priority, Pushback, RateLimit, Tenant, Throttler,
};
pub use retry::{Backoff, Budget, Hedge, Jitter, Retry};
#[cfg(feature = "snapshot")]
pub use snapshot::SnapshotError;
pub use verdict::{Classify, Outcome, Verdict, by_error};
