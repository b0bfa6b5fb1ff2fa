//! Middleware that protects a reqwest client with one resilix pipeline for each host.
//!
//! ```no_run
//! use resilix_reqwest::{Options, PipelineMiddleware};
//! use resilix_tokio::{Pipeline, Priority};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> reqwest_middleware::Result<()> {
//! let client = reqwest_middleware::ClientBuilder::new(reqwest::Client::new())
//!     .with(PipelineMiddleware::new(Pipeline::standard()))
//!     .build();
//!
//! let items = client.get("http://localhost:8080/items").send().await?;
//! let search = client
//!     .post("http://localhost:8080/search")
//!     .body("lamp")
//!     .with_extension(Options::new().idempotent().priority(Priority::BestEffort))
//!     .send()
//!     .await?;
//! # Ok(())
//! # }
//! ```

mod error;
mod exchange;
mod hold;
mod hosts;
mod middleware;

pub use error::pipeline_error;
pub use middleware::PipelineMiddleware;
pub use resilix_http::Options;
