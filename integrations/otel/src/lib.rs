//! Telemetry for resilix pipelines: `tracing` events and spans, and OpenTelemetry metrics.
//!
//! [`Events`] and [`Meters`] are observers. [`Traced::traced`] puts a call in a span, and
//! [`attempt_span`] makes one for an attempt. None of them records a key, a tenant, a URL or the
//! text of an error.
//!
//! ```
//! use resilix_otel::{Events, Meters, Traced, attempt_span};
//! use resilix_tokio::{Pipeline, Retry};
//! use tracing::Instrument;
//!
//! # async fn search() -> std::io::Result<u32> { Ok(3) }
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! // Install the meter provider first: a meter obtained before that records nothing.
//! let meters = Meters::new(&opentelemetry::global::meter("resilix"));
//! let catalog = Pipeline::builder()
//!     .name("catalog")
//!     .retry(Retry::attempts(3))
//!     .observer((Events::new(), meters.clone()))
//!     .build()?;
//! let _gauges = meters.watch(&catalog);
//!
//! let found = catalog.call(|attempt| search().instrument(attempt_span(attempt))).traced("search").await?;
//! # assert_eq!(found, 3);
//! # Ok(())
//! # }
//! ```

mod events;
mod gauges;
mod labels;
mod meters;
mod spans;

pub use events::Events;
pub use gauges::Watch;
pub use meters::Meters;
pub use spans::{CallOutput, Traced, TracedFuture, attempt_span};

/// The target of every span and event.
const TARGET: &str = "resilix";
