//! Loom models of the races in this crate. `.ci/loom` runs them.

mod admission;
mod breaker;
mod cache;
mod draining;
mod queue;
mod reconfiguring;
mod support;
