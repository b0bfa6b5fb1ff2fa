//! The one executor, and what a caller builds and gets back.
//!
//! From the inside out: `run` makes every decision about time, admission and retrying, and knows
//! nothing of the operation. `attempts` polls the operation and tells `run` how it ended. `flow`
//! puts cancellation, the cache and the fallback round that. A future drives the flow with a timer,
//! and blocking code drives it by parking its thread.

mod attempt;
mod attempts;
#[cfg(feature = "std")]
mod blocking;
mod builder;
mod fallback;
mod flow;
pub(crate) mod front;
mod future;
mod judge;
mod lend;
mod operation;
mod permit;
mod progress;
mod queue;
mod reconnect;
pub(crate) mod run;
mod shape;
mod stream;
mod terms;

pub use attempt::Attempt;
#[cfg(feature = "std")]
pub(crate) use blocking::unparker;
pub use builder::Call;
pub use future::CallFuture;
pub use lend::Setback;
pub use operation::Op;
pub(crate) use operation::Operation;
pub use permit::Permit;
pub(crate) use progress::{Halt, Progress};
pub use queue::Queue;
pub(crate) use queue::WaitQueue;
#[doc(hidden)]
pub use queue::Waiter;
pub use shape::Report;
pub use stream::CallStream;
pub(crate) use terms::Terms;

/// The types that record a [`Call`]'s options. Only code that names a call's future needs them.
pub mod parts {
    #[cfg(feature = "std")]
    pub use super::blocking::Blocking;
    pub use super::fallback::Fallback;
    pub use super::flow::Cancel;
    pub use super::judge::{ByResult, Meter, RetryIf};
    pub use super::lend::{Lent, Recovery, Session};
    pub use super::operation::{Hedged, Idempotent, Single, Undeclared};
    pub use super::permit::{Holding, Manual, Nothing};
    pub use super::reconnect::Endless;
    pub use super::shape::{Plain, Reporting};
    pub use super::stream::{NextItem, Open, StreamHandle, Streaming};
}
