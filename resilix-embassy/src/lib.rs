//! Keeps firmware's calls to a flaky bus, modem or server safe, with no allocator.
//!
//! ```
//! use core::time::Duration;
//! use resilix_embassy::{Breaker, Error, Plan, Retry};
//!
//! # fn chip_id() -> u64 { 0x5eed }
//! # struct Modem;
//! # impl Modem { async fn send(&mut self, _: &[u8]) -> Result<(), ()> { Ok(()) } }
//! resilix_embassy::pipeline! {
//!     static UPLINK = Plan::seeded_by(chip_id)
//!         .timeout(Duration::from_secs(10))
//!         .retry(Retry::attempts(3))
//!         .breaker(Breaker::new());
//! }
//!
//! async fn upload(modem: &mut Modem, frame: &[u8]) -> Result<(), Error<()>> {
//!     UPLINK.call_with(modem, async |modem, _| modem.send(frame).await).await
//! }
//! ```
//!
//! The methods are documented on [`Plan`], [`pipeline::Pipeline`] and [`call::Call`].

#![no_std]

mod runtime;
mod ticks;

pub use resilix_core::cache::{CacheSettings, FixedSingleFlight};
pub use resilix_core::pipeline::Plan;
pub use resilix_core::*;
pub use runtime::{Embassy, EmbassyTimer};

/// The type of the pipeline that [`pipeline!`] declares under the name `D`. It is `Copy`.
pub type Pipeline<D> = pipeline::StaticPipeline<D>;

/// A permit of the pipeline that is declared under the name `D`.
pub type Permit<D> = call::Permit<&'static pipeline::Fixed<D>>;

/// A cache of `ENTRIES` values in a `static`: see [`cache::FixedCache`].
pub type FixedCache<
    K,
    V,
    const ENTRIES: usize,
    const LOADS: usize = 2,
    const JOINERS: usize = 4,
    const NAME: usize = 8,
> = cache::FixedCache<K, V, Embassy, ENTRIES, LOADS, JOINERS, NAME>;

/// Declares a pipeline in a `static`, which tasks and interrupts share.
///
/// The [`Plan`] is a constant, and a bad setting in it fails the build. The macro also declares a
/// type with the name of the `static`, whose own type is then [`Pipeline<NAME>`](Pipeline). An
/// optional last line adds a policy of the user's own, or a tuple of them, after the built-in ones.
///
/// ```
/// use resilix_embassy::policy::BulkheadPolicy;
/// use resilix_embassy::{Bulkhead, Pipeline, Plan, Retry};
///
/// # fn chip_id() -> u64 { 0x5eed }
/// /// The radio's one transmit slot, which other pipelines use too.
/// static RADIO: BulkheadPolicy = {
///     let one_slot = Bulkhead::new(1);
///     assert!(one_slot.validate().is_ok());
///     BulkheadPolicy::from_source(one_slot)
/// };
///
/// resilix_embassy::pipeline! {
///     /// Calls to the gateway.
///     pub static UPLINK = Plan::seeded_by(chip_id).retry(Retry::attempts(3));
///     policy: &'static BulkheadPolicy = &RADIO;
/// }
///
/// struct Uploader {
///     pipeline: Pipeline<UPLINK>,
/// }
/// ```
#[macro_export]
macro_rules! pipeline {
    (
        $(#[$attribute:meta])* $vis:vis static $name:ident = $plan:expr;
        $(policy: $own_type:ty = $own:expr;)?
    ) => {
        $crate::static_pipeline! {
            $(#[$attribute])* $vis static $name = $plan;
            runtime: $crate::Embassy = $crate::Embassy;
            $(policy: $own_type = $own;)?
        }
    };
}
