//! The executor on a manual clock, which can do what a real one should not.

use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use resilix_tokio::pipeline::Builder;
use resilix_tokio::time::{Clock, Instant, ManualClock};
use resilix_tokio::{Bulkhead, ErrorKind, Queue, RateLimit, Retry, Settings};

use crate::support::*;

fn poll<F: Future>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

#[test]
fn a_clock_that_steps_back_does_not_end_a_backoff_early() {
    let clock = ManualClock::new();
    clock.advance(secs(3_600));
    let pipeline = Builder::new(&clock).retry(every(secs(10), Retry::attempts(2))).build().unwrap();
    let mut call = pin!(pipeline.call(fail).report().into_future());
    assert!(poll(call.as_mut()).is_pending());
    clock.set(Instant::ZERO);
    assert!(poll(call.as_mut()).is_pending());
    assert_eq!(clock.next_deadline(), Some(Instant::ZERO + secs(3_610)));

    clock.advance(secs(3_610));
    let Poll::Ready(report) = poll(call) else { panic!("the backoff is over") };
    assert_eq!((report.attempts, report.elapsed, clock.next_deadline()), (2, secs(10), None));
}

#[test]
fn no_reading_makes_a_call_panic_or_spin() {
    for nanos in [0, 1, 1 << 62, 1 << 63, u64::MAX - 40_000_000_000, u64::MAX - 1, u64::MAX] {
        let clock = ManualClock::new();
        let pipeline = Builder::new(&clock)
            .settings(Settings::standard())
            .attempt_timeout(secs(1))
            .bulkhead(Bulkhead::new(1))
            .rate_limit(RateLimit::per_second(100).burst(100))
            .queue(Queue::new(1).timeout(secs(1)))
            .build()
            .unwrap();
        clock.set(Instant::from_nanos(nanos));
        assert_eq!(poll(pin!(pipeline.call(succeed).into_future())), Poll::Ready(Ok(1)), "at {nanos}");

        let mut call = pin!(pipeline.call(fail).idempotent().into_future());
        let result = loop {
            match poll(call.as_mut()) {
                Poll::Ready(result) => break result,
                Poll::Pending => {
                    clock.set(clock.next_deadline().expect("a backoff is all that it waits for"))
                }
            }
        };
        let kind = result.unwrap_err().kind();
        assert!(matches!(kind, ErrorKind::Exhausted | ErrorKind::Failed), "{kind} at {:?}", clock.now());
    }
}
