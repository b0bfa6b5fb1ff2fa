//! Tower layers that protect a client or a server with a resilix pipeline.
//!
//! | Layer | Wraps |
//! |---|---|
//! | [`ServerLayer`] | an HTTP or gRPC server: axum, tonic, hyper |
//! | [`ClientLayer`] | an HTTP or gRPC client: hyper, tonic |
//! | [`PipelineLayer`] | any other service |
//!
//! Every service that a layer makes, and every clone, shares the layer's pipeline. They are always
//! ready and hold nothing while idle: a request is admitted when its future is polled, and each
//! attempt then waits for a clone of the inner service to be ready.

mod any;
mod body;
mod client;
mod error;
mod sender;
mod server;

pub use any::{AtMostOnce, Copier, Idempotent, PipelineLayer, PipelineService, Rules};
pub use body::ResponseBody;
pub use client::{Buffered, ClientFuture, ClientLayer, ClientService};
pub use error::BoxedError;
pub use resilix_http::Options;
pub use server::{ServerFuture, ServerLayer, ServerService};
