//! Caching and single flight.
//!
//! One piece of logic, in `visit`, serves every kind of storage: it asks the cache, and then leads
//! or joins one of the `flights`. A backend only says where values and flights are kept.

#![allow(missing_debug_implementations, reason = "storage holds users' keys and values, and is not exported")]

mod backend;
mod cause;
mod entry;
mod fixed;
mod flights;
mod front;
mod handle;
#[cfg(feature = "std")]
mod heap;
mod key;
mod options;
mod seats;
mod settings;
#[cfg(feature = "std")]
mod store;
mod table;
mod visit;

pub use fixed::{FixedCache, FixedSingleFlight};
pub use handle::{Cache, SingleFlight};
#[cfg(feature = "std")]
pub use heap::{Builder, SharedCache, SharedSingleFlight};
pub use key::Key;
pub use settings::CacheSettings;
#[cfg(feature = "std")]
pub use store::{BoxError, Claim, Lifetime, Store, StoreBuilder, StoreCache, StoreError, Stored};

/// The types that record where a cache keeps its values. Only code that names a call's future, or
/// is generic over caches, needs them.
pub mod parts {
    pub use super::backend::{Backend, Clocked, InProcess};
    #[cfg(feature = "std")]
    pub use super::cause::Cloned;
    pub use super::cause::Described;
    pub use super::fixed::{FixedFlights, FixedMemory};
    pub use super::front::Cached;
    #[cfg(feature = "std")]
    pub use super::heap::{HeapFlights, HeapMemory};
    #[cfg(feature = "std")]
    pub use super::store::Remote;
}
