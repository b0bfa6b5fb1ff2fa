//! The HTTP and gRPC rules that `resilix-tower` and `resilix-reqwest` share.
//!
//! Most programs use one of those. Use this crate to classify responses in a call of your own, or
//! to plug a pipeline into another HTTP library.
//!
//! ```
//! use std::time::Duration;
//! use resilix_core::Verdict;
//! use resilix_http::Role;
//!
//! let busy = http::Response::builder().status(503).header("retry-after", "2").body(())?;
//! let outcome = Role::Client.outcome(busy.status(), busy.headers());
//! assert_eq!((outcome.verdict(), outcome.hint()), (Verdict::Overload, Some(Duration::from_secs(2))));
//! # Ok::<(), http::Error>(())
//! ```

mod body;
mod calling;
pub mod grpc;
mod headers;
mod options;
mod status;
mod transport;

pub use body::HeldBody;
pub use calling::{Started, Yielding};
pub use headers::{milliseconds, retry_after};
pub use options::Options;
pub use status::{Role, failure_response};
pub use transport::{causes, transport_outcome};
