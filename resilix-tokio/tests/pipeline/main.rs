//! The executor, through the pipeline that a tokio service uses, on paused time.

mod borrowing;
mod contract;
mod operating;
mod serving;
