use std::io;
use std::sync::{Arc, Mutex};

use resilix_otel::{Events, Traced, attempt_span};
use resilix_tokio::policy::{Env, PolicyMetrics, Refusal, Request, Settlement};
use resilix_tokio::time::Instant;
use resilix_tokio::{EventKind, Policy};
use tracing::subscriber::DefaultGuard;
use tracing::{Instrument, Level};
use tracing_subscriber::fmt::format::FmtSpan;

use super::*;

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Log {
    fn capture(level: Level, spans: FmtSpan) -> (Self, DefaultGuard) {
        let log = Self::default();
        let writer = log.clone();
        let format = tracing_subscriber::fmt().with_ansi(false).without_time().with_span_events(spans);
        let subscriber = format.with_max_level(level).with_writer(move || writer.clone()).finish();
        (log, tracing::subscriber::set_default(subscriber))
    }

    /// Without quotes, and with trace ids shortened.
    fn lines(&self) -> Vec<String> {
        let text = String::from_utf8(self.0.lock().unwrap().clone()).unwrap();
        text.replace('"', "").replace(&"0".repeat(31), "").lines().map(|line| line.trim().into()).collect()
    }
}

#[tokio::test(start_paused = true)]
async fn a_calls_events_and_attempts_are_inside_its_span_in_a_spawned_task() {
    let (log, _guard) = Log::capture(Level::DEBUG, FmtSpan::CLOSE);
    let pipeline = catalog().observer(Events::new()).build().unwrap();
    let task = tokio::spawn(async move {
        let first = Box::new(2);
        let call = pipeline.call(|attempt| works_from(*first, attempt).instrument(attempt_span(attempt)));
        call.trace_id(7).traced("search").await
    });
    task.await.unwrap().unwrap();
    assert_eq!(
        log.lines(),
        [
            "INFO resilix.call{otel.name=search}:resilix.attempt{attempt=1}: resilix: close",
            "DEBUG resilix.call{otel.name=search}: resilix: retrying pipeline=catalog trace_id=7 delay=0.1",
            "INFO resilix.call{otel.name=search}:resilix.attempt{attempt=2}: resilix: close",
            "DEBUG resilix.call{otel.name=search}: resilix: call ended pipeline=catalog trace_id=7 \
             ending=fresh attempts=2 elapsed=0.14",
            "INFO resilix.call{otel.name=search}: resilix: close",
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn a_failed_call_marks_its_span_and_records_no_tenant_or_error_text() {
    let (log, _guard) = Log::capture(Level::TRACE, FmtSpan::CLOSE);
    let pipeline = catalog().observer(Events::new()).build().unwrap();
    let report =
        pipeline.call(|attempt| works_from(9, attempt)).tenant("secret").report().traced("search").await;
    assert_eq!(report.attempts, 3);
    let lines = log.lines();
    let closed =
        "INFO resilix.call{otel.name=search otel.status_code=ERROR error.type=exhausted}: resilix: close";
    assert_eq!(lines.last().unwrap(), closed);
    assert!(!lines.concat().contains("secret"), "{lines:#?}");
}

#[tokio::test(start_paused = true)]
async fn an_opening_breaker_warns_once_and_its_refusals_are_not_logged_at_info() {
    let (log, _guard) = Log::capture(Level::INFO, FmtSpan::NONE);
    let pipeline = catalog().observer(Events::new()).build().unwrap();
    for _ in 0..100 {
        pipeline.call(|attempt| works_from(9, attempt)).trace_id(7).await.unwrap_err();
    }
    assert_eq!(
        log.lines(),
        [
            "WARN resilix: breaker changed state pipeline=catalog trace_id=7 from=closed to=open",
            "INFO resilix: call ended pipeline=catalog trace_id=7 ending=exhausted attempts=3 elapsed=0.26",
        ]
    );
}

/// Admits everything, as a shared limit does within its local one while its store is down.
struct StoreDown;

impl Policy for StoreDown {
    type Permit = ();
    type Snapshot = ();

    fn admit(&self, _: &mut Request, env: &mut impl Env) -> Result<(), Refusal> {
        env.emit(EventKind::StoreFailed);
        Ok(())
    }

    fn settle(&self, (): (), _: &Settlement, _: &mut impl Env) {}
    fn metrics<'a>(&'a self, _: Instant, _: &mut dyn FnMut(PolicyMetrics<'a>)) {}
    fn snapshot(&self, _: Instant) {}
    fn restore(&self, (): &(), _: Duration, _: Instant) {}
    fn reset(&self) {}
}

#[tokio::test(start_paused = true)]
async fn a_store_that_is_down_does_not_flood_the_log() {
    let (log, _guard) = Log::capture(Level::WARN, FmtSpan::NONE);
    let pipeline = catalog().policy(StoreDown).observer(Events::new()).build().unwrap();
    for _ in 0..100 {
        pipeline.call(|attempt| works_from(1, attempt)).trace_id(7).await.unwrap();
    }
    assert_eq!(log.lines(), ["WARN resilix: store failed; going on without it pipeline=catalog trace_id=7"]);
}
