//! Restores damaged snapshots that have a good checksum, and then makes calls.

#![no_main]

use std::future::poll_fn;
use std::pin::pin;
use std::task::{Context, Waker};
use std::time::Duration;

use crc::{CRC_32_ISO_HDLC, Crc};
use libfuzzer_sys::arbitrary::{Result, Unstructured};
use libfuzzer_sys::fuzz_target;
use resilix_core::pipeline::{Builder, SharedPipeline};
use resilix_core::policy::PolicyMetrics;
use resilix_core::snapshot::RECORD_OVERHEAD;
use resilix_core::time::{Clock, MAX_DURATION, ManualClock, Runtime, Timer};
use resilix_core::{Breaker, Bulkhead, Outcome, Priority, Pushback, RateLimit, Settings, Verdict};

type Pipeline<'a> = SharedPipeline<&'a ManualClock>;

static CRC: Crc<u32> = Crc::<u32>::new(&CRC_32_ISO_HDLC);
/// The magic, the format and the body's length.
const HEADER: usize = 9;
const VERDICTS: [Verdict; 7] = [
    Verdict::Success,
    Verdict::Answered,
    Verdict::Transient,
    Verdict::Overload,
    Verdict::Timeout,
    Verdict::Rejected,
    Verdict::Abandoned,
];
const PRIORITIES: [Priority; 4] =
    [Priority::Critical, Priority::Degraded, Priority::BestEffort, Priority::Bulk];

fuzz_target!(|bytes: &[u8]| {
    let _ = check(&mut Unstructured::new(bytes));
});

fn check(input: &mut Unstructured) -> Result<()> {
    let clock = ManualClock::new();
    let pipeline = Builder::new(&clock)
        .settings(Settings::standard())
        .breaker(Breaker::new().slow_after(Duration::from_secs(1)).ramp_for(Duration::from_secs(5)))
        .pushback(Pushback::new())
        .bulkhead(Bulkhead::new(8))
        .rate_limit(RateLimit::per_second(100).burst(10))
        .quota("window", RateLimit::per_minute(500))
        .seed(1)
        .build()
        .unwrap();
    traffic(&pipeline, input)?;

    let before = snapshot(&pipeline);
    if pipeline.restore(&damage(&before, input)?, duration(input)?).is_err() {
        assert_eq!(snapshot(&pipeline), before, "a refused snapshot changed something");
        return Ok(());
    }
    traffic(&pipeline, input)?;
    pipeline.restore(&snapshot(&pipeline), Duration::ZERO).unwrap();

    // Whatever it was told, it takes calls again in time, unless it is held open.
    pipeline.force_breaker(None).unwrap();
    let recovers = (0..20).any(|_| {
        clock.advance(MAX_DURATION);
        pipeline.permit().now().is_ok()
    });
    assert!(recovers, "the pipeline refuses every call");
    Ok(())
}

fn snapshot(pipeline: &Pipeline) -> Vec<u8> {
    pipeline.snapshot(&mut [0; Pipeline::SNAPSHOT_BYTES]).unwrap().to_vec()
}

/// A number of any magnitude, often all ones.
fn number(input: &mut Unstructured) -> Result<u64> {
    let bits = if input.arbitrary()? { input.arbitrary()? } else { u64::MAX };
    Ok(bits.unbounded_shr(input.int_in_range(0..=64)?))
}

fn duration(input: &mut Unstructured) -> Result<Duration> {
    number(input).map(Duration::from_nanos)
}

fn damage(snapshot: &[u8], input: &mut Unstructured) -> Result<Vec<u8>> {
    let (mut rest, mut records) = (&snapshot[HEADER..snapshot.len() - 4], Vec::new());
    while let Some((&[tag @ .., l0, l1], later)) = rest.split_first_chunk::<RECORD_OVERHEAD>() {
        let (payload, later) = later.split_at(u16::from_le_bytes([l0, l1]).into());
        records.push((tag, payload.to_vec()));
        rest = later;
    }
    for _ in 0..input.int_in_range(0..=12)? {
        let record = input.choose_index(records.len())?;
        edit(&mut records[record].1, input)?;
    }
    let mut body = Vec::new();
    for (tag, payload) in records {
        body.extend([&tag[..], &(payload.len() as u16).to_le_bytes(), &payload].concat());
    }
    if input.ratio(1, 8)? {
        edit(&mut body, input)?;
    }
    let mut damaged = [&snapshot[..HEADER - 4], &(body.len() as u32).to_le_bytes(), &body].concat();
    if input.ratio(1, 32)? {
        edit(&mut damaged, input)?;
    }
    damaged.extend(CRC.checksum(&damaged).to_le_bytes());
    Ok(damaged)
}

/// Replaces, adds or removes one field. Most are varints, which end at a byte under 128.
fn edit(bytes: &mut Vec<u8>, input: &mut Unstructured) -> Result<()> {
    let mut fields: Vec<Vec<u8>> = bytes.split_inclusive(|&byte| byte < 128).map(<[u8]>::to_vec).collect();
    let at = input.choose_index(fields.len())?;
    match input.int_in_range(0..=7)? {
        0 => drop(fields.remove(at)),
        1 => fields.insert(at + 1, varint(number(input)?)),
        2 => fields[at] = vec![input.arbitrary()?],
        _ => fields[at] = varint(number(input)?),
    }
    *bytes = fields.concat();
    Ok(())
}

fn varint(number: u64) -> Vec<u8> {
    match number >> 7 {
        0 => vec![number as u8],
        rest => [vec![number as u8 | 128], varint(rest)].concat(),
    }
}

/// Bursts of permits, and whole calls that retry and hedge.
fn traffic(pipeline: &Pipeline, input: &mut Unstructured) -> Result<()> {
    let clock = *pipeline.runtime();
    for _ in 0..input.int_in_range(0..=6)? {
        let (verdict, priority) = (*input.choose(&VERDICTS)?, *input.choose(&PRIORITIES)?);
        let latency = Duration::from_micros(1 << input.int_in_range(0..=28)?);
        let (tenant, width) = (input.int_in_range(0..=3u32)?, input.int_in_range(1..=9)?);
        let outcome = Outcome::new(verdict).retry_after(latency * input.int_in_range(0..=1)?);
        for _ in 0..input.int_in_range(1..=6)? {
            let permits = (0..width).map(|_| pipeline.permit().priority(priority).tenant(tenant).now());
            let permits: Vec<_> = permits.flatten().collect();
            assert!(permits.len() <= 8);
            clock.advance(latency);
            permits.into_iter().for_each(|permit| permit.settle(outcome));
        }
        if input.arbitrary()? {
            call(pipeline, latency, verdict == Verdict::Success);
        }
    }
    pipeline.metrics(|metrics| {
        if let PolicyMetrics::Bulkhead { in_flight, limit } | PolicyMetrics::Limiter { in_flight, limit } =
            metrics
        {
            assert!(in_flight == 0 && limit > 0, "{metrics:?}");
        }
    });
    Ok(())
}

fn call(pipeline: &Pipeline, latency: Duration, succeeds: bool) {
    let clock = *pipeline.runtime();
    let attempt = |_| async move {
        let (mut timer, end) = (pin!(clock.timer()), clock.now() + latency);
        poll_fn(|cx| timer.as_mut().poll_until(cx, end)).await;
        succeeds.then_some(()).ok_or(())
    };
    let mut call = pin!(pipeline.call(attempt).idempotent().hedge().into_future());
    for _ in 0..100 {
        if call.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready() {
            return;
        }
        clock.next_deadline().inspect(|&deadline| clock.set(deadline));
    }
    panic!("the call does not end");
}
