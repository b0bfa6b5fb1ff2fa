//! Five callers, every policy, and an upstream that is healthy, slow, overloaded and down in turn.

use core::cell::RefCell;
use core::fmt::{self, Write};
use core::future::poll_fn;
use core::hash::Hasher;
use core::pin::pin;
use core::task::{Context, Poll, Waker};
use core::time::Duration;

use portable_atomic::{AtomicU64, Ordering};
use resilix_embassy::random::{Random, SeededRandom};
use resilix_embassy::time::{Clock, Instant, ManualClock, Runtime, Timer};
use resilix_embassy::{
    AdaptiveLimit, Breaker, Bulkhead, Event, Hedge, Metrics, Outcome, Plan, Priority, Pushback, Queue,
    RateLimit, Retry, Throttler, Verdict,
};
use siphasher::sip::SipHasher13;

const SEED: u64 = 0x5eed_0000_0007;
const LENGTH: Duration = Duration::from_secs(90);

static CLOCK: ManualClock = ManualClock::new();
static METRICS: Metrics = Metrics::new();
static DIGEST: AtomicU64 = AtomicU64::new(0);

resilix_embassy::static_pipeline! {
    static PIPELINE = Plan::seeded_by(|| SEED)
        .timeout(Duration::from_secs(2))
        .attempt_timeout(Duration::from_millis(300))
        .retry(Retry::attempts(3))
        .hedge(Hedge::new())
        .pushback(Pushback::new())
        .breaker(Breaker::new().open_for(Duration::from_secs(1)).ramp_for(Duration::from_secs(1)))
        .throttler(Throttler::new().window(Duration::from_secs(10)))
        .adaptive_limit(AdaptiveLimit::new())
        .bulkhead(Bulkhead::new(4))
        .rate_limit(RateLimit::per_second(60))
        .quota("bytes", RateLimit::per_second(200).burst(40))
        .queue(Queue::new(2))
        .tenants(4)
        .observer(&record);
    runtime: &'static ManualClock = &CLOCK;
}

/// Takes events as text, because `Hash` writes integers of the platform's own width.
struct Text(SipHasher13);

impl Write for Text {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.write(text.as_bytes());
        Ok(())
    }
}

fn record(event: &Event<'_>) {
    resilix_embassy::Observer::observe(&METRICS, event);
    let mut text = Text(SipHasher13::new_with_keys(DIGEST.load(Ordering::Relaxed), CLOCK.now().as_nanos()));
    write!(text, "{event:?}").unwrap();
    DIGEST.store(text.0.finish(), Ordering::Relaxed);
}

struct Dice(RefCell<SeededRandom>);

impl Dice {
    fn roll(&self, sides: u32) -> u32 {
        self.0.borrow_mut().draw() % sides
    }
}

fn elapsed() -> Duration {
    CLOCK.now() - Instant::ZERO
}

async fn sleep(millis: u32) {
    let (deadline, mut timer) = (CLOCK.now() + Duration::from_millis(millis.into()), pin!((&CLOCK).timer()));
    poll_fn(|cx| timer.as_mut().poll_until(cx, deadline)).await;
}

async fn upstream(dice: &Dice) -> Result<(), Outcome> {
    let second = elapsed().as_secs() % 30;
    sleep(if (15..18).contains(&second) || dice.roll(40) == 0 {
        dice.roll(if second < 15 { 250 } else { 500 })
    } else {
        5 + dice.roll(40)
    })
    .await;
    match second {
        20..23 if dice.roll(4) > 0 => {
            Err(Outcome::new(Verdict::Overload).retry_after(Duration::from_millis(20)))
        }
        26.. => Err(Verdict::Transient.into()),
        _ if dice.roll(50) == 0 => Err(Verdict::Answered.into()),
        _ => Ok(()),
    }
}

async fn caller(tenant: &str, dice: &Dice) -> ! {
    loop {
        let priority = [Priority::Critical, Priority::BestEffort, Priority::Bulk][dice.roll(3) as usize];
        let _ = PIPELINE
            .call(|_| upstream(dice))
            .tenant(tenant)
            .priority(priority)
            .cost_of("bytes", dice.roll(8))
            .classify(|result| result.err().unwrap_or(Verdict::Success.into()))
            .idempotent()
            .hedge()
            .await;
        sleep(1 + dice.roll(200)).await;
    }
}

/// Gives the digest, with counts that show what it covers.
pub fn run() -> impl fmt::Display {
    let dice = Dice(RefCell::new(SeededRandom::new(!SEED)));
    let of = |tenant| caller(tenant, &dice);
    let mut callers = [pin!(of("a")), pin!(of("a")), pin!(of("a")), pin!(of("b")), pin!(of("c"))];
    while elapsed() < LENGTH {
        // The second round is for callers that the first one woke.
        for _ in 0..2 {
            for caller in &mut callers {
                let Poll::Pending = caller.as_mut().poll(&mut Context::from_waker(Waker::noop()));
            }
        }
        CLOCK.set(CLOCK.next_deadline().expect("every caller is waiting for another"));
    }

    let counts = METRICS.counts();
    let covered = [counts.successes, counts.retries, counts.hedges, counts.refusals, counts.timeouts];
    assert!(covered.iter().all(|&count| count > 0), "the scenario misses something: {counts:?}");
    fmt::from_fn(move |f| {
        let ([_, retries, hedges, refusals, timeouts], digest) = (covered, DIGEST.load(Ordering::Relaxed));
        write!(f, "{digest:016x}, of {} calls with {retries} retries, ", counts.calls)?;
        write!(f, "{hedges} hedges, {refusals} refusals and {timeouts} timeouts")
    })
}
