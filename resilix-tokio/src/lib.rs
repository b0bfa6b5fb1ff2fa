//! Keeps a tokio service's calls to an unreliable dependency fast and safe.
//!
//! ```
//! use std::time::Duration;
//! use resilix_tokio::{Breaker, Bulkhead, Pipeline, Retry};
//!
//! # async fn search(_: &str, _: Option<Duration>) -> std::io::Result<u32> { Ok(3) }
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let catalog: Pipeline = Pipeline::builder()
//!     .timeout(Duration::from_secs(10))
//!     .attempt_timeout(Duration::from_secs(2))
//!     .retry(Retry::attempts(3))
//!     .breaker(Breaker::new())
//!     .bulkhead(Bulkhead::new(64))
//!     .build()?;
//!
//! let found = catalog.call(|attempt| search("lamp", attempt.remaining())).await?;
//! # assert_eq!(found, 3);
//! # Ok(())
//! # }
//! ```
//!
//! The methods are documented on [`pipeline::Pipeline`], [`pipeline::Builder`] and [`call::Call`].
//! A call that has to wait needs a tokio runtime with its timer enabled.

#[cfg(feature = "fast-clock")]
mod fast;
mod runtime;
mod timer;

#[cfg(feature = "fast-clock")]
pub use fast::{FastPipeline, FastTokio};
pub use resilix_core::*;
pub use runtime::Tokio;
pub use timer::TokioTimer;

// New aliases go in this macro, so that every adapter gains them.
resilix_core::declare_aliases!(Tokio);
