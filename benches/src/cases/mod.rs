//! The cases. In each, every contender does the same job, with the same clock and features.

#[cfg(feature = "async-std")]
mod async_std;
#[cfg(feature = "cache")]
mod cache;
#[cfg(feature = "embassy")]
mod embassy;
#[cfg(feature = "keyed")]
mod keyed;
#[cfg(feature = "pipeline")]
mod pipeline;
#[cfg(feature = "pipeline")]
mod policies;
#[cfg(feature = "pipeline")]
mod scale;
#[cfg(feature = "streams")]
mod streams;
#[cfg(feature = "web")]
mod web;

use crate::suite::Suite;

pub fn run(suite: &mut Suite) {
    #[cfg(feature = "keyed")]
    keyed::run(suite);
    #[cfg(feature = "pipeline")]
    pipeline::run(suite);
    #[cfg(feature = "pipeline")]
    policies::run(suite);
    #[cfg(feature = "pipeline")]
    scale::run(suite);
    #[cfg(feature = "async-std")]
    async_std::run(suite);
    #[cfg(feature = "embassy")]
    embassy::run(suite);
    #[cfg(feature = "cache")]
    cache::run(suite);
    #[cfg(feature = "streams")]
    streams::run(suite);
    #[cfg(feature = "web")]
    web::run(suite);
}
