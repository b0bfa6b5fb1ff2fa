//! Seeded draws from the distributions that the models need.
//!
//! They use `libm` and not the platform's mathematics, so a seed gives the same draws everywhere.

use std::f64::consts::TAU;

use resilix_core::random::{Random, SeededRandom};

#[derive(Clone, Debug)]
pub(crate) struct Dice(SeededRandom);

impl Dice {
    pub(crate) fn new(seed: u64) -> Self {
        Self(SeededRandom::new(seed))
    }

    /// Between 0 and 1, and never either.
    pub(crate) fn uniform(&mut self) -> f64 {
        (f64::from(self.0.draw()) + 0.5) / (f64::from(u32::MAX) + 1.0)
    }

    pub(crate) fn chance(&mut self, probability: f64) -> bool {
        self.uniform() < probability
    }

    /// From `low` to `high`, with every doubling as likely as any other.
    pub(crate) fn log_uniform(&mut self, low: f64, high: f64) -> f64 {
        low * libm::pow(high / low, self.uniform())
    }

    pub(crate) fn exponential(&mut self, mean: f64) -> f64 {
        -mean * libm::log(self.uniform())
    }

    /// With this `mean`, where `sigma` is the standard deviation of the logarithm.
    pub(crate) fn lognormal(&mut self, mean: f64, sigma: f64) -> f64 {
        let normal = libm::sqrt(self.exponential(2.0)) * libm::cos(TAU * self.uniform());
        mean * libm::exp(sigma * (normal - sigma / 2.0))
    }
}
