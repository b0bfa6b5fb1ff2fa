//! A pipeline's events as OpenTelemetry counters and histograms.

use std::sync::Arc;

use opentelemetry::KeyValue;
use opentelemetry::metrics::{Counter, Histogram, Meter};
use resilix_core::pipeline::{Handle, Pipeline};
use resilix_core::{Ending, ErrorKind, Event, EventKind, Observer};

use crate::gauges::{Gauges, Watch};
use crate::labels::{Names, state_label};

/// The SDK's own boundaries are for milliseconds.
const SECONDS: [f64; 17] =
    [0.001, 0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1.0, 2.5, 5.0, 7.5, 10.0, 30.0, 60.0];

/// An observer that records OpenTelemetry metrics. Make one, and give a clone to each pipeline.
///
/// Every series has the label `resilix.pipeline`, which is the pipeline's name, or `_OTHER` once 64
/// names have been seen. `docs/integrations.md` lists the instruments.
#[derive(Clone, Debug)]
pub struct Meters(Arc<Instruments>);

#[derive(Debug)]
struct Instruments {
    names: Names,
    gauges: Gauges,
    calls: Histogram<f64>,
    attempts: Histogram<f64>,
    retries: Counter<u64>,
    hedges: Counter<u64>,
    budget_denials: Counter<u64>,
    queued: Counter<u64>,
    refusals: Counter<u64>,
    timeouts: Counter<u64>,
    transitions: Counter<u64>,
    lookups: Counter<u64>,
    joins: Counter<u64>,
    store_failures: Counter<u64>,
}

impl Meters {
    /// Makes the instruments on `meter`. A global meter that was obtained before its provider was
    /// installed records nothing.
    pub fn new(meter: &Meter) -> Self {
        let duration = |name: &'static str, text: &'static str| {
            meter
                .f64_histogram(name)
                .with_unit("s")
                .with_description(text)
                .with_boundaries(SECONDS.into())
                .build()
        };
        let counter = |name: &'static str, unit: &'static str, text: &'static str| {
            meter.u64_counter(name).with_unit(unit).with_description(text).build()
        };
        Self(Arc::new(Instruments {
            names: Names::default(),
            gauges: Gauges::new(meter),
            calls: duration("resilix.call.duration", "Duration of calls, with their retries and waits."),
            attempts: duration("resilix.attempt.duration", "Duration of attempts, from admission."),
            retries: counter("resilix.retries", "{attempt}", "Attempts that were retries."),
            hedges: counter("resilix.hedges", "{attempt}", "Attempts that were hedges."),
            budget_denials: counter(
                "resilix.budget.denials",
                "{attempt}",
                "Attempts that found the budget empty.",
            ),
            queued: counter("resilix.queue.entries", "{attempt}", "Attempts that joined the queue."),
            refusals: counter("resilix.refusals", "{attempt}", "Attempts that were turned away."),
            timeouts: counter("resilix.timeouts", "{timeout}", "Time limits that ran out."),
            transitions: counter(
                "resilix.breaker.transitions",
                "{transition}",
                "Changes of a breaker's state.",
            ),
            lookups: counter("resilix.cache.lookups", "{lookup}", "Lookups in a cache."),
            joins: counter("resilix.joins", "{call}", "Calls that joined another's execution."),
            store_failures: counter("resilix.store.failures", "{failure}", "Uses of a store that failed."),
        }))
    }

    /// Reports the state of `pipeline`'s policies as gauges, for as long as the [`Watch`] is kept.
    /// Pipelines that have one name are added together.
    pub fn watch<H: Handle + Send + Sync + 'static>(&self, pipeline: &Pipeline<H>) -> Watch {
        self.0.gauges.watch(self.0.names.label(pipeline.name()), pipeline.clone())
    }
}

impl Observer for Meters {
    fn observe(&self, event: &Event<'_>) {
        let this = &*self.0;
        let pipeline = || this.names.label(event.pipeline);
        let count = |counter: &Counter<u64>| counter.add(1, &[pipeline()]);
        let error_type = |kind: ErrorKind| KeyValue::new("error.type", kind.code());
        let lookup =
            |result| this.lookups.add(1, &[pipeline(), KeyValue::new("resilix.cache.result", result)]);
        match event.kind {
            EventKind::Attempt { hedge: true, .. } => count(&this.hedges),
            EventKind::Attempt { number: 2.., .. } => count(&this.retries),
            EventKind::Settled { verdict, latency } => {
                let verdict = KeyValue::new("resilix.verdict", verdict.code());
                this.attempts.record(latency.as_secs_f64(), &[pipeline(), verdict]);
            }
            EventKind::BudgetEmpty => count(&this.budget_denials),
            EventKind::Queued => count(&this.queued),
            EventKind::Refused { kind, dry_run } => {
                this.refusals
                    .add(1, &[pipeline(), error_type(kind), KeyValue::new("resilix.dry_run", dry_run)]);
            }
            EventKind::TimedOut { kind } => this.timeouts.add(1, &[pipeline(), error_type(kind)]),
            EventKind::Breaker { to, .. } => this.transitions.add(1, &[pipeline(), state_label(to)]),
            EventKind::CacheHit { stale, .. } => lookup(if stale { "stale" } else { "hit" }),
            EventKind::CacheMiss => lookup("miss"),
            EventKind::Joined => count(&this.joins),
            EventKind::StoreFailed => count(&this.store_failures),
            EventKind::Finished { ending, elapsed, .. } => {
                let label = if matches!(ending, Ending::Value(_)) { "resilix.source" } else { "error.type" };
                this.calls.record(elapsed.as_secs_f64(), &[pipeline(), KeyValue::new(label, ending.code())]);
            }
            _ => {}
        }
    }
}
