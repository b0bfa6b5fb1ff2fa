//! The state of pipelines' policies, read when metrics are collected.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use opentelemetry::KeyValue;
use opentelemetry::metrics::{AsyncInstrument, Meter};
use resilix_core::pipeline::{Handle, Pipeline};
use resilix_core::policy::PolicyMetrics;

use crate::labels::{BREAKER_STATES, state_label};

/// Takes a gauge, the label that it has beside the pipeline's, and its value.
type Report<'a> = dyn FnMut(Gauge, Option<KeyValue>, u32) + 'a;

#[derive(Clone, Copy, PartialEq)]
enum Gauge {
    BreakerState,
    Active,
    Limit,
    Waiting,
    Tokens,
    Budget,
    Shedding,
}

const GAUGES: [(Gauge, &str, &str, &str); 7] = [
    (Gauge::BreakerState, "resilix.breaker.state", "{breaker}", "Breakers in each state."),
    (Gauge::Active, "resilix.concurrency.active", "{attempt}", "Attempts that hold a slot."),
    (Gauge::Limit, "resilix.concurrency.limit", "{attempt}", "Slots for attempts."),
    (Gauge::Waiting, "resilix.queue.size", "{call}", "Calls in the queue."),
    (Gauge::Tokens, "resilix.rate_limit.available", "{token}", "What a rate limit could admit now."),
    (Gauge::Budget, "resilix.budget.available", "{attempt}", "Retries and hedges that could be paid for."),
    (Gauge::Shedding, "resilix.throttler.shedding", "%", "The share of calls that the throttler refuses."),
];

fn readings(metrics: PolicyMetrics<'_>, report: &mut Report<'_>) {
    let mut concurrency = |policy: &'static str, in_flight, limit| {
        let policy = KeyValue::new("resilix.policy", policy);
        report(Gauge::Active, Some(policy.clone()), in_flight);
        report(Gauge::Limit, Some(policy), limit);
    };
    match metrics {
        PolicyMetrics::Limiter { in_flight, limit } => concurrency("adaptive_limit", in_flight, limit),
        PolicyMetrics::Bulkhead { in_flight, limit } => concurrency("bulkhead", in_flight, limit),
        PolicyMetrics::Breaker { state, .. } => {
            for each in BREAKER_STATES {
                report(Gauge::BreakerState, Some(state_label(each)), (each == state).into());
            }
        }
        PolicyMetrics::Queue { waiting, .. } => report(Gauge::Waiting, None, waiting),
        PolicyMetrics::RateLimit { quota, available, .. } => {
            report(
                Gauge::Tokens,
                quota.map(|name| KeyValue::new("resilix.quota", name.to_owned())),
                available,
            );
        }
        PolicyMetrics::Budget { available, .. } => report(Gauge::Budget, None, available),
        PolicyMetrics::Throttler { refusing_percent, .. } => {
            report(Gauge::Shedding, None, refusing_percent.into())
        }
        _ => {}
    }
}

struct Watched {
    label: KeyValue,
    read: Box<dyn Fn(&mut Report<'_>) + Send + Sync>,
}

/// Keeps a pipeline's gauges reported, and the pipeline alive. Dropping it ends both.
#[must_use = "the gauges stop when this is dropped"]
pub struct Watch(Arc<Watched>);

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Watch").field(&self.0.label.value).finish()
    }
}

/// The SDK keeps a callback for good, so the callbacks hold pipelines weakly.
#[derive(Clone, Debug, Default)]
pub(crate) struct Gauges(Arc<Mutex<Vec<Weak<Watched>>>>);

impl Gauges {
    pub(crate) fn new(meter: &Meter) -> Self {
        let gauges = Self::default();
        for (gauge, name, unit, text) in GAUGES {
            let gauges = gauges.clone();
            let instrument = meter.u64_observable_gauge(name).with_unit(unit).with_description(text);
            instrument.with_callback(move |instrument| gauges.collect(gauge, instrument)).build();
        }
        gauges
    }

    pub(crate) fn watch<H: Handle + Send + Sync + 'static>(
        &self,
        label: KeyValue,
        pipeline: Pipeline<H>,
    ) -> Watch {
        let read =
            Box::new(move |report: &mut Report<'_>| pipeline.metrics(|metrics| readings(metrics, report)));
        let watched = Arc::new(Watched { label, read });
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|watched| watched.strong_count() > 0);
        all.push(Arc::downgrade(&watched));
        Watch(watched)
    }

    fn collect(&self, wanted: Gauge, instrument: &dyn AsyncInstrument<u64>) {
        let all = self.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let mut series = HashMap::<Vec<KeyValue>, u64>::new();
        for watched in all.iter().filter_map(Weak::upgrade) {
            (watched.read)(&mut |gauge, label, value| {
                if gauge == wanted {
                    let total =
                        series.entry([watched.label.clone()].into_iter().chain(label).collect()).or_default();
                    // Shares do not add up.
                    *total = if gauge == Gauge::Shedding {
                        u64::from(value).max(*total)
                    } else {
                        *total + u64::from(value)
                    };
                }
            });
        }
        for (labels, value) in series {
            instrument.observe(value, &labels);
        }
    }
}
