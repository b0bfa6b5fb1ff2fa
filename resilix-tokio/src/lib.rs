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

mod runtime;
mod timer;

pub use resilix_core::*;
pub use runtime::Tokio;
pub use timer::TokioTimer;

<<<<<<< HEAD
// New aliases go in this macro, so that every adapter gains them.
resilix_core::declare_aliases!(Tokio);
=======
/// Wraps calls to one dependency, on tokio. Clones are cheap and share its state.
///
/// `P` is a policy of the user's own, and `O` an observer.
pub type Pipeline<P = (), O = ()> = pipeline::SharedPipeline<Tokio, P, O>;

/// A permit that owns its [`Pipeline`].
pub type Permit<P = (), O = ()> = call::Permit<std::sync::Arc<pipeline::Shared<Tokio, P, O>>>;

/// A [`Pipeline`], or a policy `V`, for each key `K`. The methods are documented on [`keyed::Keyed`].
pub type Keyed<K, V = Pipeline> = keyed::Keyed<K, V, Tokio>;
>>>>>>> 9d76182 (Add a pipeline or a policy for each key)
