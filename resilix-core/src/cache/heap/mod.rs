//! Storage on the heap, for services.

mod builder;
mod ledger;
mod memory;
mod room;
mod tables;

pub use builder::Builder;
pub use memory::HeapMemory;
pub(super) use room::{Hashes, HeapRoom, Held};
pub use tables::HeapFlights;
pub(super) use tables::{Tables, flights_in};

use super::{Cache, SingleFlight};

/// A cache in memory, on clock `C`. Clones are cheap and share its entries.
pub type SharedCache<K, V, C> = Cache<HeapMemory<K, V, C>>;

/// Lets concurrent calls with one key `K` share one execution and its value `V`: see
/// [`Call::single_flight`](crate::call::Call::single_flight). Clones are cheap and share its flights.
pub type SharedSingleFlight<K, V> = SingleFlight<HeapFlights<K, V>>;
