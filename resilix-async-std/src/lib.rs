//! Keeps calls to an unreliable dependency fast and safe, on async-std or smol.
//!
//! ```
//! use std::time::Duration;
//! use resilix_async_std::{Breaker, Pipeline, Retry};
//!
//! # async fn search(_: &str, _: Option<Duration>) -> std::io::Result<u32> { Ok(3) }
//! let catalog: Pipeline = Pipeline::builder()
//!     .timeout(Duration::from_secs(10))
//!     .retry(Retry::attempts(3))
//!     .breaker(Breaker::new())
//!     .build()?;
//!
//! let found = smol::block_on(async { catalog.call(|attempt| search("lamp", attempt.remaining())).await })?;
//! # assert_eq!(found, 3);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! async-std is discontinued, and its authors suggest smol. This crate needs no change for that: it
//! depends on neither, only on the async-io timer that both use, and so works under any executor.
//!
//! It has the same names as `resilix-tokio`, so a program moves between them by changing its import
//! and its runtime. The methods are documented on [`pipeline::Pipeline`], [`pipeline::Builder`] and
//! [`call::Call`].

mod runtime;
mod timer;

pub use resilix_core::*;
pub use runtime::AsyncIo;
pub use timer::AsyncIoTimer;

resilix_core::declare_aliases!(AsyncIo);
