//! Calls a flaky dependency, logs what happens, and prints the metrics that an exporter would send.
//!
//! `cargo run -p resilix-otel --example telemetry`

use std::time::Duration;

use opentelemetry::metrics::MeterProvider;
use opentelemetry_sdk::metrics::data::{AggregatedMetrics, MetricData};
use opentelemetry_sdk::metrics::{InMemoryMetricExporter, SdkMeterProvider};
use resilix_otel::{Events, Meters, Traced, attempt_span};
use resilix_tokio::{Backoff, Breaker, Pipeline, Retry};
use tracing::{Instrument, Level};

async fn search(works: bool) -> Result<(), &'static str> {
    tokio::time::sleep(Duration::from_millis(5)).await;
    if works { Ok(()) } else { Err("connection reset") }
}

fn print<'a>(name: &str, labels: impl Iterator<Item = &'a opentelemetry::KeyValue>, value: u64) {
    let labels: Vec<_> = labels.map(|label| format!("{}={}", label.key, label.value)).collect();
    println!("{name}{{{}}} {value}", labels.join(", "));
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    tracing_subscriber::fmt().with_max_level(Level::DEBUG).without_time().init();
    // A service would use an OTLP or Prometheus exporter here.
    let exporter = InMemoryMetricExporter::default();
    let provider = SdkMeterProvider::builder().with_periodic_exporter(exporter.clone()).build();

    let meters = Meters::new(&provider.meter("resilix"));
    let catalog = Pipeline::builder()
        .name("catalog")
        .retry(Retry::attempts(3).backoff(Backoff::exponential(Duration::from_millis(10))))
        .breaker(Breaker::new().consecutive_failures(3))
        .observer((Events::new(), meters.clone()))
        .build()?;
    let _gauges = meters.watch(&catalog);

    // The first call needs a retry, the second opens the breaker, and the third is refused.
    for works_from in [2, u32::MAX, 1] {
        let call =
            catalog.call(|attempt| search(attempt.number() >= works_from).instrument(attempt_span(attempt)));
        println!("{:?}", call.traced("search").await.map_err(|error| error.to_string()));
    }

    provider.force_flush()?;
    let exported = exporter.get_finished_metrics()?;
    for metric in exported.iter().flat_map(|batch| batch.scope_metrics()).flat_map(|scope| scope.metrics()) {
        let name = metric.name();
        match metric.data() {
            AggregatedMetrics::U64(MetricData::Sum(sum)) => {
                sum.data_points().for_each(|point| print(name, point.attributes(), point.value()));
            }
            AggregatedMetrics::U64(MetricData::Gauge(gauge)) => {
                gauge.data_points().for_each(|point| print(name, point.attributes(), point.value()));
            }
            AggregatedMetrics::F64(MetricData::Histogram(histogram)) => {
                histogram.data_points().for_each(|point| print(name, point.attributes(), point.count()));
            }
            _ => {}
        }
    }
    Ok(())
}
