//! The admission policies, driven by hand on virtual time.

mod breaker;
mod fairness;
mod hedge;
mod limiter;
mod metering;
mod priority;
mod pushback;
mod rate_limit;
#[cfg(feature = "serde")]
mod settings;
#[cfg(feature = "snapshot")]
mod snapshots;
mod throttler;
mod traffic;
mod world;
