//! The test kit for resilix. Everything in it runs on virtual time, and repeats exactly from a seed.

mod dice;
pub mod incidents;
pub mod laws;
