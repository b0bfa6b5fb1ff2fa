use super::{Ending, Event, EventKind, Observer, Source};
use crate::ErrorKind;
use crate::sync::{AtomicU64, Ordering};

macro_rules! counts {
    ($($(#[$doc:meta])* $name:ident: $event:pat $(if $guard:expr)?,)*) => {
        /// An observer that counts calls and attempts separately.
        #[derive(Debug)]
        pub struct Metrics {
            $($name: AtomicU64,)*
        }

        /// What [`Metrics`] has counted.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        #[cfg_attr(feature = "serde", derive(serde::Serialize))]
        #[non_exhaustive]
        pub struct Counts {
            $($(#[$doc])* pub $name: u64,)*
        }

        impl Metrics {
            /// Nothing counted.
            pub const fn new() -> Self {
                Self { $($name: AtomicU64::new(0),)* }
            }

            /// The counts so far.
            pub fn counts(&self) -> Counts {
                Counts { $($name: self.$name.load(Ordering::Relaxed),)* }
            }
        }

        impl Observer for Metrics {
            #[inline]
            fn observe(&self, event: &Event<'_>) {
                $(if matches!(event.kind, $event $(if $guard)?) {
                    self.$name.fetch_add(1, Ordering::Relaxed);
                })*
            }
        }
    };
}

counts! {
    /// Calls that ended, in any way.
    calls: EventKind::Finished { .. },
    /// Calls that got a value, other than from the fallback.
    successes: EventKind::Finished { ending: Ending::Value(source), .. } if source != Source::Fallback,
    /// Calls that got the fallback's value.
    fallbacks: EventKind::Finished { ending: Ending::Value(Source::Fallback), .. },
    /// Calls that failed, the exhausted and the refused among them.
    failures: EventKind::Finished { ending: Ending::Failure(_), .. },
    /// Calls that failed after retrying.
    exhausted: EventKind::Finished { ending: Ending::Failure(ErrorKind::Exhausted), .. },
    /// Calls that were dropped or panicked.
    dropped: EventKind::Finished { ending: Ending::Dropped, .. },
    /// Attempts started, retries and hedges among them.
    attempts: EventKind::Attempt { .. },
    /// Attempts that were retries.
    retries: EventKind::Attempt { number: 2.., hedge: false },
    /// Attempts that were hedges.
    hedges: EventKind::Attempt { hedge: true, .. },
    /// Attempts that were turned away, or in a dry run would have been.
    refusals: EventKind::Refused { .. },
    /// Time limits that ran out.
    timeouts: EventKind::TimedOut { .. },
    /// Values found in a cache.
    cache_hits: EventKind::CacheHit { .. },
    /// Values not found in a cache.
    cache_misses: EventKind::CacheMiss,
}

impl Default for Metrics {
    fn default() -> Self {
        Self::new()
    }
}
