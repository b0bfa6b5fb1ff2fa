//! Snapshots of a whole pipeline.

use std::sync::Arc;
use std::time::Duration;

use crc::{CRC_32_ISO_HDLC, Crc};
use resilix_tokio::pipeline::{Builder, Forced};
use resilix_tokio::policy::{BreakerState, PolicyMetrics};
use resilix_tokio::{
    AdaptiveLimit, Backoff, Breaker, Bulkhead, ErrorKind, Outcome, Pipeline, Pushback, Queue, RateLimit,
    Retry, SnapshotError, Throttler, Tokio, Verdict,
};
use tokio::time::{advance, sleep};

use super::{MINUTE, SECOND, attempt, touchy};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/pipeline/operating/format-1.snapshot");
const HOUR: Duration = Duration::from_secs(3_600);
const LATENCY: Duration = Duration::from_millis(40);

fn save(pipeline: &Pipeline) -> Vec<u8> {
    pipeline.snapshot(&mut [0; <Pipeline>::SNAPSHOT_BYTES]).unwrap().to_vec()
}

fn restored(builder: Builder<Tokio>, bytes: &[u8], away: Duration) -> Pipeline {
    let pipeline = builder.build().unwrap();
    pipeline.restore(bytes, away).unwrap();
    pipeline
}

/// Changes a snapshot, and gives it the length and the checksum that are then right.
fn rewritten(bytes: &[u8], change: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut bytes = bytes[..bytes.len() - 4].to_vec();
    change(&mut bytes);
    let length = bytes.len() as u32 - 9;
    bytes[5..9].copy_from_slice(&length.to_le_bytes());
    bytes.extend(Crc::<u32>::new(&CRC_32_ISO_HDLC).checksum(&bytes).to_le_bytes());
    bytes
}

fn every_policy() -> Builder<Tokio> {
    Pipeline::builder()
        .seed(1)
        .retry(Retry::attempts(2).backoff(Backoff::none()))
        .pushback(Pushback::new())
        .breaker(Breaker::new().consecutive_failures(3).open_for(MINUTE))
        .throttler(Throttler::new())
        .adaptive_limit(AdaptiveLimit::new())
        .bulkhead(Bulkhead::new(64))
        .rate_limit(RateLimit::per(100, HOUR))
        .quota("tokens", RateLimit::per(100, 24 * HOUR).burst(100))
}

/// A pipeline in which every policy has learned something.
async fn experienced() -> Pipeline {
    let pipeline = every_policy().build().unwrap();
    for call in 0..20u64 {
        let answer = async |_| {
            sleep(LATENCY).await;
            Ok::<_, ()>(())
        };
        pipeline.call(answer).tenant(call % 2).cost_of("tokens", 3).idempotent().hedge().await.unwrap();
    }
    let mut crowd: Vec<_> = (0..60).map(|_| pipeline.permit().cost_of("tokens", 0).now().unwrap()).collect();
    pipeline.call(async |_| Err::<(), _>("reset")).await.unwrap_err();
    sleep(LATENCY).await;
    let overload = Outcome::new(Verdict::Overload).retry_after(30 * SECOND);
    crowd.drain(1..).for_each(|permit| permit.settle(overload));
    crowd.into_iter().for_each(|permit| permit.settle(Verdict::Transient));
    pipeline
}

/// Users have stored these bytes, so a change that fails here needs a new format and a migration.
#[tokio::test(start_paused = true)]
async fn the_fixture_of_format_1_restores_every_policy() {
    let bytes = std::fs::read(FIXTURE).unwrap();
    assert_eq!(bytes[..5], *b"RSLX\x01");
    let pipeline = restored(every_policy(), &bytes, Duration::ZERO);
    let (state, retry_after) = (BreakerState::Open, Some(MINUTE));
    assert_eq!(
        pipeline.health().policies,
        [
            PolicyMetrics::Pushback { paused_for: Some(30 * SECOND) },
            PolicyMetrics::Breaker { state, calls: 0, failures: 0, slow: 0, probes: 0, retry_after },
            PolicyMetrics::Fairness { tenants: 2 },
            PolicyMetrics::Throttler { requests: 82, accepts: 20, refusing_percent: 51 },
            PolicyMetrics::Limiter { in_flight: 0, limit: 45 },
            PolicyMetrics::Bulkhead { in_flight: 0, limit: 64 },
            PolicyMetrics::RateLimit { quota: None, available: 18, capacity: 100 },
            PolicyMetrics::RateLimit { quota: Some("tokens"), available: 38, capacity: 100 },
            PolicyMetrics::Budget { available: 99, capacity: 100 },
            PolicyMetrics::Hedge { delay: Some(LATENCY) },
        ]
    );
    assert_eq!(save(&pipeline), bytes);
}

#[tokio::test(start_paused = true)]
async fn time_away_does_what_time_in_service_would_have() {
    let stayed = experienced().await;
    let (bytes, mut away) = (save(&stayed), Duration::ZERO);
    for step in [Duration::ZERO, 20 * SECOND, MINUTE, HOUR, 48 * HOUR] {
        advance(step).await;
        away += step;
        assert_eq!(restored(every_policy(), &bytes, away).health(), stayed.health(), "after {away:?}");
    }
    assert_eq!(attempt(&restored(every_policy(), &bytes, Duration::MAX), Verdict::Success), Ok(()));
}

#[tokio::test(start_paused = true)]
async fn an_open_breaker_stays_open_for_what_is_left_of_its_period() {
    let before = touchy().build().unwrap();
    attempt(&before, Verdict::Transient).unwrap();
    advance(10 * SECOND).await;
    let after = restored(touchy(), &save(&before), 20 * SECOND);
    let refusal = after.permit().now().unwrap_err();
    assert_eq!((refusal.kind(), refusal.retry_after()), (ErrorKind::CircuitOpen, Some(30 * SECOND)));
}

#[tokio::test(start_paused = true)]
async fn every_truncation_and_flipped_bit_is_refused_and_changes_nothing() {
    let bytes = save(&experienced().await);
    let pipeline = every_policy().build().unwrap();
    let untouched = save(&pipeline);
    for length in 0..bytes.len() {
        assert_eq!(pipeline.restore(&bytes[..length], Duration::ZERO), Err(SnapshotError::Truncated));
    }
    for bit in 0..bytes.len() * 8 {
        let mut damaged = bytes.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        let refusal = pipeline.restore(&damaged, Duration::ZERO);
        assert!(matches!(refusal, Err(SnapshotError::Corrupt | SnapshotError::Truncated)), "bit {bit}");
    }
    for blank in [0, 0xff] {
        assert_eq!(pipeline.restore(&[blank; 512], Duration::ZERO), Err(SnapshotError::Corrupt));
    }
    assert_eq!(save(&pipeline), untouched);
}

#[tokio::test(start_paused = true)]
async fn nonsense_with_a_good_checksum_is_refused_whole_or_leaves_a_working_pipeline() {
    let bytes = save(&experienced().await);
    let untouched = save(&every_policy().build().unwrap());
    for (at, value) in (9..bytes.len() - 4).flat_map(|at| [0, 1, 0x7f, 0xff].map(|value| (at, value))) {
        let pipeline = every_policy().build().unwrap();
        if pipeline.restore(&rewritten(&bytes, |bytes| bytes[at] = value), Duration::ZERO).is_err() {
            assert_eq!(save(&pipeline), untouched, "byte {at}");
            continue;
        }
        let _ = (attempt(&pipeline, Verdict::Timeout), pipeline.health());
        pipeline.reset();
        assert_eq!(attempt(&pipeline, Verdict::Success), Ok(()), "byte {at}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_newer_format_is_refused_with_its_number() {
    let newer = rewritten(&save(&experienced().await), |bytes| bytes[4] = 2);
    let pipeline = every_policy().build().unwrap();
    let refusal = pipeline.restore(&newer, Duration::ZERO).unwrap_err();
    assert_eq!(refusal.to_string(), "the snapshot is in format 2, and this release reads up to 1");
    assert_eq!(pipeline.breaker_state(), Some(BreakerState::Closed));
}

#[tokio::test(start_paused = true)]
async fn a_pipeline_of_another_shape_refuses_it_and_changes_nothing() {
    let limit = RateLimit::per_minute(5);
    let source = touchy().quota("tokens", limit).build().unwrap();
    attempt(&source, Verdict::Transient).unwrap();
    for other in [
        touchy(),
        touchy().rate_limit(limit),
        touchy().quota("bytes", limit),
        touchy().quota("tokens", limit).bulkhead(Bulkhead::new(1)),
    ] {
        let other = other.build().unwrap();
        assert_eq!(other.restore(&save(&source), Duration::ZERO), Err(SnapshotError::OtherShape));
        assert_eq!(other.breaker_state(), Some(BreakerState::Closed));
    }
}

#[tokio::test(start_paused = true)]
async fn quotas_are_matched_by_name_and_not_by_place_or_by_rust_type() {
    let limit = RateLimit::per_minute(10);
    let source = Pipeline::builder().quota("a", limit).quota("b", limit).build().unwrap();
    source.permit().cost_of("a", 1).cost_of("b", 7).now().unwrap().settle(Verdict::Success);
    let quota = |name, index| resilix_tokio::policy::Quota::new(name, index, limit.build().unwrap());
    let by_hand =
        Pipeline::builder().policy((Some(quota("b", 0)), Arc::new((quota("a", 1),)))).build().unwrap();
    by_hand.restore(&save(&source), Duration::ZERO).unwrap();
    assert_eq!(
        by_hand.health().policies[..2],
        [("b", 3), ("a", 9)].map(|(name, available)| PolicyMetrics::RateLimit {
            quota: Some(name),
            available,
            capacity: 10
        })
    );
}

#[tokio::test(start_paused = true)]
async fn it_restores_under_other_settings_and_from_a_longer_buffer() {
    let source = Pipeline::builder().rate_limit(RateLimit::per_minute(3)).build().unwrap();
    (0..3).for_each(|_| attempt(&source, Verdict::Success).unwrap());
    let mut memory = [0xa5; 256];
    source.snapshot(&mut memory).unwrap();
    let other =
        Pipeline::builder().rate_limit(RateLimit::per_minute(5)).retry(Retry::attempts(2).without_budget());
    let other = restored(other, &memory, SECOND);
    assert_eq!((0..5).filter(|_| attempt(&other, Verdict::Success).is_ok()).count(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_buffer_that_is_too_small_is_an_error() {
    let pipeline = experienced().await;
    let mut buffer = save(&pipeline);
    for length in 0..buffer.len() {
        assert_eq!(pipeline.snapshot(&mut buffer[..length]), Err(SnapshotError::NoRoom));
    }
    assert!(pipeline.snapshot(&mut buffer).is_ok());
}

#[tokio::test(start_paused = true)]
async fn full_windows_and_a_full_ledger_fit_the_size_known_at_compile_time() {
    let limit = RateLimit::per(u32::MAX, 365 * 24 * HOUR);
    let builder = || {
        ["a", "b", "tokens"]
            .iter()
            .fold(every_policy().rate_limit(limit), |all, name| all.quota(*name, limit))
    };
    let pipeline = builder().build().unwrap();
    for tenant in 0..200u64 {
        advance(48 * HOUR).await;
        pipeline.permit().tenant(tenant).cost(1 << 22).now().unwrap().settle(Verdict::Success);
    }
    let bytes = save(&pipeline);
    assert!(bytes.len() > <Pipeline>::SNAPSHOT_BYTES / 3, "{}", bytes.len());
    assert_eq!(save(&restored(builder(), &bytes, Duration::ZERO)), bytes);
}

#[tokio::test(start_paused = true)]
async fn reset_forgets_everything_but_the_calls_in_flight() {
    let pipeline = experienced().await;
    pipeline.force_breaker(Some(Forced::Open)).unwrap();
    pipeline.reset();
    assert_eq!(save(&pipeline), save(&every_policy().build().unwrap()));

    let held = [(); 64].map(|()| pipeline.permit().now().unwrap());
    pipeline.reset();
    assert_eq!(attempt(&pipeline, Verdict::Success), Err(ErrorKind::BulkheadFull));
    drop(held);
    assert_eq!(attempt(&pipeline, Verdict::Success), Ok(()));
}

#[tokio::test(start_paused = true)]
async fn restoring_or_resetting_wakes_a_call_that_waits_for_a_token() {
    let pipeline =
        Pipeline::builder().rate_limit(RateLimit::per(1, HOUR)).queue(Queue::new(1)).build().unwrap();
    let (unspent, start) = (save(&pipeline), tokio::time::Instant::now());
    attempt(&pipeline, Verdict::Success).unwrap();
    for free in [&|| pipeline.reset(), &(|| pipeline.restore(&unspent, SECOND).unwrap()) as &dyn Fn()] {
        let waiting = tokio::spawn(pipeline.clone().into_permit().into_future());
        sleep(SECOND).await;
        free();
        waiting.await.unwrap().unwrap().settle(Verdict::Success);
    }
    assert_eq!(start.elapsed(), 2 * SECOND);
}

#[tokio::test(start_paused = true)]
async fn a_static_pipeline_and_one_on_the_heap_read_each_others_snapshots() {
    use resilix_tokio::pipeline::{Plan, StaticPipeline};

    const LIMIT: RateLimit = RateLimit::per(5, HOUR).burst(5);
    resilix_tokio::static_pipeline! {
        static UPLINK = Plan::seeded_by(|| 1).breaker(Breaker::new().open_for(MINUTE)).quota("bytes", LIMIT);
        runtime: Tokio = Tokio;
    }
    let on_heap = touchy().quota("bytes", LIMIT).build().unwrap();
    attempt(&on_heap, Verdict::Transient).unwrap();
    UPLINK.restore(&save(&on_heap), Duration::ZERO).unwrap();
    assert_eq!(UPLINK.breaker_state(), Some(BreakerState::Open));

    let mut memory = [0; StaticPipeline::<UPLINK>::SNAPSHOT_BYTES];
    assert!(memory.len() <= 200);
    let back =
        restored(touchy().quota("bytes", LIMIT), UPLINK.snapshot(&mut memory).unwrap(), Duration::ZERO);
    assert_eq!(back.health(), on_heap.health());
}
