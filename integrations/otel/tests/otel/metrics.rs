use std::collections::BTreeMap;

use opentelemetry::KeyValue;
use opentelemetry::metrics::MeterProvider;
use opentelemetry_sdk::metrics::data::{AggregatedMetrics, Metric, MetricData};
use opentelemetry_sdk::metrics::{InMemoryMetricExporter, SdkMeterProvider};
use resilix_otel::Meters;
use resilix_tokio::{Bulkhead, Cache, Hedge, Queue, RateLimit, Verdict};

use super::*;

struct Sdk {
    exporter: InMemoryMetricExporter,
    provider: SdkMeterProvider,
    meters: Meters,
}

impl Sdk {
    fn new() -> Self {
        let exporter = InMemoryMetricExporter::default();
        let provider = SdkMeterProvider::builder().with_periodic_exporter(exporter.clone()).build();
        Self { meters: Meters::new(&provider.meter("resilix")), exporter, provider }
    }

    fn each_metric(&self, visit: impl FnMut(&Metric)) {
        self.exporter.reset();
        self.provider.force_flush().unwrap();
        let batches = self.exporter.get_finished_metrics().unwrap();
        batches
            .iter()
            .flat_map(|batch| batch.scope_metrics())
            .flat_map(|scope| scope.metrics())
            .for_each(visit);
    }

    /// Each series as `name unit label=value...`, less the prefix `resilix.`, with its value or count.
    fn series(&self) -> BTreeMap<String, u64> {
        let mut series = BTreeMap::new();
        self.each_metric(|metric| {
            let mut add = |labels: &mut dyn Iterator<Item = &KeyValue>, value| {
                let mut labels: Vec<_> =
                    labels.map(|label| format!("{}={}", label.key, label.value)).collect();
                labels.sort();
                let name = format!("{} {} {}", metric.name(), metric.unit(), labels.join(" "));
                series.insert(name.replace("resilix.", ""), value);
            };
            match metric.data() {
                AggregatedMetrics::U64(MetricData::Sum(data)) => {
                    data.data_points().for_each(|point| add(&mut point.attributes(), point.value()));
                }
                AggregatedMetrics::U64(MetricData::Gauge(data)) => {
                    data.data_points().for_each(|point| add(&mut point.attributes(), point.value()));
                }
                AggregatedMetrics::F64(MetricData::Histogram(data)) => {
                    data.data_points().for_each(|point| add(&mut point.attributes(), point.count()));
                }
                other => panic!("unexpected {other:?}"),
            }
        });
        series
    }

    fn assert_has(&self, expected: &[(&str, u64)]) {
        let series = self.series();
        for (name, value) in expected {
            assert_eq!(series.get(*name), Some(value), "{name} in {series:#?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn calls_and_attempts_are_counted_apart_with_no_tenant_or_error_text() {
    let sdk = Sdk::new();
    let pipeline = catalog().observer(sdk.meters.clone()).build().unwrap();
    for first in [2, 9, 1] {
        let _ = pipeline.call(|attempt| works_from(first, attempt)).tenant("secret").await;
    }
    let expected = [
        ("attempt.duration s pipeline=catalog verdict=success", 1),
        ("attempt.duration s pipeline=catalog verdict=transient", 4),
        ("breaker.transitions {transition} breaker.state=open pipeline=catalog", 1),
        ("call.duration s error.type=circuit_open pipeline=catalog", 1),
        ("call.duration s error.type=exhausted pipeline=catalog", 1),
        ("call.duration s pipeline=catalog source=fresh", 1),
        ("refusals {attempt} error.type=circuit_open dry_run=false pipeline=catalog", 1),
        ("retries {attempt} pipeline=catalog", 3),
    ];
    assert_eq!(sdk.series(), expected.map(|(name, value)| (name.to_owned(), value)).into());
}

#[tokio::test(start_paused = true)]
async fn a_retryable_value_on_every_attempt_is_one_exhausted_call() {
    let sdk = Sdk::new();
    let pipeline = catalog().observer(sdk.meters.clone()).build().unwrap();
    assert_eq!(pipeline.call(async |_| Ok::<_, ()>(503)).classify(|_| Verdict::Overload).await, Ok(503));
    let calls: Vec<_> = sdk.series().into_iter().filter(|(name, _)| name.starts_with("call.")).collect();
    assert_eq!(calls, [("call.duration s error.type=exhausted pipeline=catalog".into(), 1)]);
}

#[tokio::test(start_paused = true)]
async fn durations_are_seconds_in_buckets_that_suit_them() {
    let sdk = Sdk::new();
    let pipeline = catalog().observer(sdk.meters.clone()).build().unwrap();
    pipeline.call(|attempt| works_from(2, attempt)).await.unwrap();
    let mut calls = Vec::new();
    sdk.each_metric(|metric| {
        if let ("resilix.call.duration", AggregatedMetrics::F64(MetricData::Histogram(data))) =
            (metric.name(), metric.data())
        {
            for point in data.data_points() {
                let bucket = point.bounds().zip(point.bucket_counts()).find(|&(_, count)| count == 1);
                calls.push((point.sum(), bucket.map(|(bound, _)| bound)));
            }
        }
    });
    assert_eq!(calls, [(0.14, Some(0.25))]);
}

#[tokio::test(start_paused = true)]
async fn hedges_timeouts_and_cache_lookups_are_counted() {
    let sdk = Sdk::new();
    let hedge = Hedge::after(Duration::from_millis(5));
    let pipeline = catalog().hedge(hedge).observer(sdk.meters.clone()).build().unwrap();
    let cache: Cache<u8, ()> = Cache::builder().build().unwrap();
    let call = || pipeline.call(|attempt| works_from(1, attempt));

    call().idempotent().hedge().await.unwrap();
    call().deadline(Duration::from_millis(1)).await.unwrap_err();
    tokio::try_join!(call().cached(&cache, 1), call().cached(&cache, 1)).unwrap();
    call().cached(&cache, 1).await.unwrap();
    sdk.assert_has(&[
        ("hedges {attempt} pipeline=catalog", 1),
        ("timeouts {timeout} error.type=deadline_exceeded pipeline=catalog", 1),
        ("joins {call} pipeline=catalog", 1),
        ("cache.lookups {lookup} cache.result=miss pipeline=catalog", 2),
        ("cache.lookups {lookup} cache.result=hit pipeline=catalog", 1),
        ("call.duration s pipeline=catalog source=cache", 1),
    ]);
}

#[tokio::test(start_paused = true)]
async fn a_thousand_pipeline_names_make_a_bounded_number_of_series() {
    let sdk = Sdk::new();
    for host in 0..1000 {
        let pipeline = catalog().name(format!("host{host}")).observer(sdk.meters.clone()).build().unwrap();
        pipeline.call(async |_| Ok::<_, ()>(())).await.unwrap();
    }
    assert_eq!(sdk.series().len(), 2 * 65);
    sdk.assert_has(&[("call.duration s pipeline=_OTHER source=fresh", 1000 - 64)]);
}

#[tokio::test(start_paused = true)]
async fn gauges_follow_the_policies_until_the_watch_is_dropped() {
    let sdk = Sdk::new();
    let limited = || catalog().bulkhead(Bulkhead::new(4)).quota("tokens", RateLimit::per_second(10));
    let (one, two) = (limited().queue(Queue::new(8)).build().unwrap(), limited().build().unwrap());
    let watches = [sdk.meters.watch(&one), sdk.meters.watch(&two)];
    let _permit = one.permit().now().unwrap();
    sdk.assert_has(&[
        ("breaker.state {breaker} breaker.state=closed pipeline=catalog", 2),
        ("breaker.state {breaker} breaker.state=open pipeline=catalog", 0),
        ("concurrency.active {attempt} pipeline=catalog policy=bulkhead", 1),
        ("concurrency.limit {attempt} pipeline=catalog policy=bulkhead", 8),
        ("rate_limit.available {token} pipeline=catalog quota=tokens", 19),
        ("budget.available {attempt} pipeline=catalog", 200),
        ("queue.size {call} pipeline=catalog", 0),
    ]);
    drop(watches);
    assert_eq!(sdk.series(), BTreeMap::new());
}
