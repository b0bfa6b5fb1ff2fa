//! A cache store and a rate limit that a fleet of processes shares through Redis or Valkey.
//!
//! Neither makes a call depend on Redis. When it is slow or down, calls go on after a short wait,
//! uncached and under a local limit. Observers get
//! [`StoreFailed`](resilix_core::EventKind::StoreFailed), and sharing resumes by itself.
//!
//! ```no_run
//! use resilix_redis::{FleetRate, Redis};
//! use resilix_tokio::{Cache, Pipeline, RateLimit};
//!
//! # async fn fetch_price(_: u64) -> std::io::Result<u32> { Ok(250) }
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let redis = Redis::new("redis://localhost", "shop")?;
//! // 1,000 a second for the fleet, and 250 for this process while Redis is away.
//! let limit = redis.rate_limit("catalog", FleetRate::per_second(1000), RateLimit::per_second(250))?;
//! let catalog = Pipeline::builder().policy(limit).build()?;
//! let prices = Cache::<u64, u32>::builder().store(redis.store("prices")).build()?;
//!
//! let price = catalog.call(|_| fetch_price(7)).cached(&prices, 7).await?;
//! # Ok(())
//! # }
//! ```
//!
//! `docs/integrations.md` gives the formats of keys and values.

mod error;
mod key;
mod limit;
mod link;
mod server;
mod store;

pub use error::Error;
pub use limit::{FleetLimit, FleetPermit, FleetRate};
pub use server::Redis;
pub use store::{Lease, RedisStore};
