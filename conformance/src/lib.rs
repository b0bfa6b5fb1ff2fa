//! The test kit for resilix. Everything in it runs on virtual time, and repeats exactly from a seed.

mod chart;
pub mod contract;
mod dice;
pub mod incidents;
pub mod laws;
mod panics;
mod percentile;
pub mod scenarios;
pub mod sim;
pub mod soak;
mod workers;
