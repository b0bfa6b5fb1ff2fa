//! The adapter and the static pipeline, on a host. `firmware/run` tests them on a Cortex-M0.

mod adapter;
mod driver;
mod parts;
mod streams;
mod twins;
