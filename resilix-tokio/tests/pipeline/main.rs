//! The executor, through the pipeline that a tokio service uses, on paused time.

mod allocation;
mod backoff;
mod bad_settings;
mod borrowing;
mod contract;
mod operating;
mod serving;
mod keyed;
mod leaks;
mod observing;
mod queueing;
mod retrying;
mod support;
mod time_limits;
mod timers;
