//! Tests of the kit itself.

mod incidents;
mod laws;
mod scenarios;
mod simulator;
