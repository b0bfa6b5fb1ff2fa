//! A pipeline's events as `tracing` events.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use resilix_core::policy::BreakerState;
use resilix_core::{Ending, ErrorKind, Event, EventKind, Observer};
use tracing::Level;
use tracing::level_filters::LevelFilter;

use crate::TARGET;
use crate::labels::breaker_state;

/// While a store is down every call says so, and one warning in this long is enough.
const STORE_WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// An observer that writes each event to `tracing`, with the target `resilix` and the fields
/// `pipeline` and `trace_id`. Durations are in seconds.
///
/// | Level | Events |
/// |---|---|
/// | `WARN` | a breaker opens; a store fails, once in 10 seconds |
/// | `INFO` | other changes of a breaker; a call fails, unless it was refused or cancelled |
/// | `DEBUG` | a retry, refusal, timeout, empty budget or failing store; other calls end |
/// | `TRACE` | an attempt starts or ends; a call queues, joins another or asks a cache |
#[derive(Clone, Debug, Default)]
pub struct Events {
    warned_of_store: Arc<Mutex<Option<Instant>>>,
}

impl Events {
    /// Makes the observer.
    pub fn new() -> Self {
        Self::default()
    }

    fn store_warning_is_due(&self) -> bool {
        let now = Instant::now();
        let mut warned = self.warned_of_store.lock().unwrap_or_else(PoisonError::into_inner);
        let due = warned.is_none_or(|at| now.duration_since(at) >= STORE_WARNING_INTERVAL);
        if due {
            *warned = Some(now);
        }
        due
    }
}

impl Observer for Events {
    fn observe(&self, event: &Event<'_>) {
        // A level must be a constant, so a choice of two is a choice of two events.
        macro_rules! log {
            ($level:ident if $condition:expr, else $other:ident, $($fields:tt)*) => {
                if $condition { log!($level, $($fields)*) } else { log!($other, $($fields)*) }
            };
            ($level:ident, $($fields:tt)*) => {
                tracing::event!(
                    target: TARGET, Level::$level, pipeline = event.pipeline, trace_id = %event.trace_id, $($fields)*
                )
            };
        }

        match event.kind {
            EventKind::Attempt { number, hedge } => log!(TRACE, attempt = number, hedge, "attempt started"),
            EventKind::Settled { verdict, latency } => {
                log!(TRACE, verdict = verdict.code(), latency = latency.as_secs_f64(), "attempt ended");
            }
            EventKind::Retry { delay } => log!(DEBUG, delay = delay.as_secs_f64(), "retrying"),
            EventKind::BudgetEmpty => log!(DEBUG, "retry budget is empty"),
            EventKind::Queued => log!(TRACE, "queued"),
            EventKind::Refused { kind, dry_run } => log!(DEBUG, kind = kind.code(), dry_run, "refused"),
            EventKind::TimedOut { kind } => log!(DEBUG, kind = kind.code(), "timed out"),
            EventKind::Breaker { from, to } => log!(
                WARN if matches!(to, BreakerState::Open | BreakerState::ForcedOpen), else INFO,
                from = breaker_state(from), to = breaker_state(to), "breaker changed state"
            ),
            EventKind::CacheHit { age, stale } => log!(TRACE, age = age.as_secs_f64(), stale, "cache hit"),
            EventKind::CacheMiss => log!(TRACE, "cache miss"),
            EventKind::Joined => log!(TRACE, "joined another call"),
            EventKind::StoreFailed => {
                log!(WARN if self.store_warning_is_due(), else DEBUG, "store failed; going on without it");
            }
            EventKind::Finished { ending, attempts, elapsed } => log!(
                INFO if is_notable(ending), else DEBUG,
                ending = ending.code(), attempts, elapsed = elapsed.as_secs_f64(), "call ended"
            ),
            other => log!(DEBUG, kind = ?other, "event"),
        }
    }

    fn is_enabled(&self) -> bool {
        LevelFilter::current() >= Level::WARN
    }
}

/// Refusals come by the thousand under overload, when logging each would add to it.
fn is_notable(ending: Ending) -> bool {
    matches!(ending, Ending::Failure(kind) if !kind.is_refusal() && kind != ErrorKind::Cancelled)
}
