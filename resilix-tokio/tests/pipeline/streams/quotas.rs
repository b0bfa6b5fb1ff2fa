//! Named quotas, with estimated and true costs.

use std::cell::RefCell;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join_all;
use resilix_tokio::policy::PolicyMetrics;
use resilix_tokio::random::{Random, SeededRandom};
use resilix_tokio::{ErrorKind, Outcome, Pipeline, Pushback, Queue, RateLimit, Retry, Verdict};
use tokio::time::Instant;

use super::{drain, open, paced};
use crate::support::{Down, after, builder, ms, secs, succeed};

fn metered() -> Pipeline {
    let quotas =
        builder().quota("requests", RateLimit::per_minute(3)).quota("tokens", RateLimit::per_minute(100));
    quotas.queue(Queue::new(9)).build().unwrap()
}

/// Of requests, and then of tokens.
fn left(pipeline: &Pipeline) -> Vec<u32> {
    let mut left = Vec::new();
    pipeline.metrics(|metrics| {
        if let PolicyMetrics::RateLimit { available, .. } = metrics {
            left.push(available);
        }
    });
    left
}

#[tokio::test(start_paused = true)]
async fn an_attempt_takes_from_every_quota_or_from_none() {
    let pipeline = metered();
    pipeline.call(succeed).cost_of("tokens", 70).await.unwrap();
    let error = pipeline.call(succeed).cost_of("tokens", 40).deadline(secs(1)).await.unwrap_err();
    assert_eq!((error.kind(), error.retry_after()), (ErrorKind::RateLimited, Some(secs(60))));
    assert_eq!(left(&pipeline), [2, 30]);
}

#[tokio::test(start_paused = true)]
async fn a_cost_that_could_never_fit_or_an_unknown_quota_fails_at_once() {
    let (pipeline, start) = (metered(), Instant::now());
    let error = pipeline.call(succeed).cost_of("tokens", 101).await.unwrap_err();
    assert_eq!((error.kind(), error.retry_after()), (ErrorKind::CostTooHigh, None));
    let misspelt = pipeline.stream(|_| open(paced([(0, Ok(1))]))).true_cost_of("token", |_| None);
    assert_eq!(drain(misspelt.into_stream()).await, [Err(ErrorKind::UnknownQuota)]);
    assert_eq!((left(&pipeline), start.elapsed()), (vec![3, 100], ms(0)));
}

#[tokio::test(start_paused = true)]
async fn a_cost_that_could_never_fit_fails_at_once_while_another_quota_is_spent() {
    let (pipeline, start) = (metered(), Instant::now());
    pipeline.call(succeed).cost_of("requests", 3).await.unwrap();
    let error = pipeline.call(succeed).cost_of("tokens", 101).await.unwrap_err();
    assert_eq!((error.kind(), start.elapsed()), (ErrorKind::CostTooHigh, ms(0)));
}

#[tokio::test(start_paused = true)]
async fn a_refund_admits_a_waiting_call_at_once_and_a_debt_delays_it() {
    for (true_cost, sent_at) in [(10, secs(1)), (150, secs(60))] {
        let (pipeline, start) = (metered(), Instant::now());
        let first = pipeline.call(|attempt| after(secs(1), succeed(attempt))).cost_of("tokens", 90);
        let second = pipeline.call(|_| async { Ok::<_, Down>(start.elapsed()) }).cost_of("tokens", 30);
        let first = first.true_cost_of("tokens", |_| Some(true_cost));
        let (_, second) = tokio::join!(first.into_future(), after(ms(1), second.into_future()));
        assert_eq!(second, Ok(sent_at));
    }
}

#[tokio::test(start_paused = true)]
async fn a_streams_last_reported_cost_counts_however_it_ends() {
    for (last, read, spent) in [(Ok(30), 9, 30), (Err(Down(1)), 9, 20), (Ok(30), 1, 10)] {
        let pipeline = metered();
        let call = pipeline.stream(|_| open(paced([(1, Ok(10)), (1, Ok(20)), (1, last)])));
        let items = call.cost_of("tokens", 50).true_cost_of("tokens", |item| item.ok()?).into_stream();
        drain(items.take(read)).await;
        assert_eq!(left(&pipeline), [2, 100 - spent]);
    }
}

/// A server's bucket, which holds a minute's allowance.
struct Allowance {
    per_minute: f64,
    level: f64,
    at: Instant,
    used: f64,
}

impl Allowance {
    fn new(per_minute: u32) -> Self {
        Self { per_minute: per_minute.into(), level: per_minute.into(), at: Instant::now(), used: 0.0 }
    }

    fn wait_for(&mut self, cost: f64) -> Duration {
        self.level =
            (self.level + self.at.elapsed().as_secs_f64() * self.per_minute / 60.0).min(self.per_minute);
        self.at = Instant::now();
        Duration::from_secs_f64((cost - self.level).max(0.0) * 60.0 / self.per_minute)
    }

    fn share_used(&self, since: Instant) -> f64 {
        self.used / (self.per_minute * (1.0 + (self.at - since).as_secs_f64() / 60.0))
    }
}

/// Streams 200 answers at once from a server that charges each its true cost as it arrives. Gives
/// the share of the tighter quota that was used, and how many requests were turned away.
async fn batch(seed: u64, requests: u32, tokens: u32) -> (f64, usize) {
    let pipeline = builder()
        .quota("requests", RateLimit::per_minute(requests).burst(requests - 1))
        .quota("tokens", RateLimit::per_minute(tokens).burst(tokens * 2 / 3))
        .queue(Queue::new(200))
        .pushback(Pushback::new())
        .retry(Retry::attempts(5))
        .build()
        .unwrap();
    let (start, mut random) = (Instant::now(), SeededRandom::new(seed));
    let mut fraction = || f64::from(random.draw()) / f64::from(u32::MAX);
    let (server, turned_away) =
        (RefCell::new([requests, tokens].map(Allowance::new)), RefCell::new(Vec::new()));
    let serve = |id: u32, cost: u32| {
        let (quotas, costs) = (&mut *server.borrow_mut(), [1.0, cost.into()]);
        let wait = quotas[0].wait_for(costs[0]).max(quotas[1].wait_for(costs[1]));
        if !wait.is_zero() {
            turned_away.borrow_mut().push(id);
            return Err(Down(wait.as_millis() as u32 + 1));
        }
        for (quota, cost) in quotas.iter_mut().zip(costs) {
            (quota.level, quota.used) = (quota.level - cost, quota.used + cost);
        }
        Ok(paced([(300, Ok(0)), (u64::from(cost) * 5, Ok(cost))]))
    };
    let answers = (0..200).map(|id| {
        let estimate = 500.0 + 1_000.0 * fraction();
        let cost = (estimate * 2f64.powf(2.0 * fraction() - 1.0)) as u32;
        let items = pipeline
            .stream(move |_| std::future::ready(serve(id, cost)))
            .classify(|item| match item {
                Ok(_) => Verdict::Success.into(),
                Err(Down(wait)) => Outcome::new(Verdict::Overload).retry_after(ms((*wait).into())),
            })
            .cost_of("tokens", estimate as u32)
            .true_cost_of("tokens", |item| item.map_or(Some(0), |item| item.filter(|&cost| cost > 0)));
        async move { assert_eq!(drain(items.into_stream()).await, [Ok(0), Ok(cost)]) }
    });
    join_all(answers).await;
    let [requests, tokens] = &*server.borrow();
    assert_eq!(requests.used, 200.0, "a stream was sent twice");
    (requests.share_used(start).max(tokens.share_used(start)), turned_away.take().len())
}

#[tokio::test(start_paused = true)]
async fn two_hundred_streams_with_wrong_estimates_fill_the_tighter_quota_without_drawing_429s() {
    for seed in 0..20 {
        for (requests, tokens) in [(30, 20_000), (15, 40_000)] {
            let (used, turned_away) = batch(seed, requests, tokens).await;
            assert!(used >= 0.95 && turned_away < 2, "seed {seed}: {used} used, {turned_away} turned away");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_permits_true_cost_goes_to_the_quota_that_it_names() {
    let pipeline = metered();
    let mut permit = pipeline.permit().cost_of("tokens", 70).now().unwrap();
    assert_eq!(permit.true_cost_of("token", 1).unwrap_err().kind(), ErrorKind::UnknownQuota);
    permit.true_cost_of("tokens", 20).unwrap();
    permit.settle(Verdict::Success);
    assert_eq!(left(&pipeline), [2, 80]);
}
