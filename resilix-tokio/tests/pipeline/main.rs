//! The executor, through the pipeline that a tokio service uses, on paused time.

mod allocation;
mod backoff;
mod bad_settings;
mod borrowing;
mod caching;
mod clocks;
mod contract;
mod hedging;
mod leaks;
mod observing;
mod operating;
mod queueing;
mod retrying;
mod serving;
mod streams;
mod support;
mod time_limits;
mod timers;
