//! The upstream is 80% busy, and freezes. It comes back to a full queue of calls that nobody waits
//! for, and works that off only if its clients send less than it can answer.

use std::time::Duration;

use futures_util::future::join;
use resilix_core::{Backoff, Retry, by_error};

use super::{Client, Played, Stage, VALID};
use crate::sim::{self, Upstream};

const CLIENTS: usize = 1000;
const BEFORE: Duration = Duration::from_secs(20);
const OUTAGE: Duration = Duration::from_secs(30);
const AFTER: Duration = Duration::from_secs(70);
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(1);
const SECOND: Duration = Duration::from_secs(1);

pub(super) async fn play(stage: Stage, client: Client) -> Played {
    let limit = ATTEMPT_TIMEOUT.max(10 * stage.mean);
    let queue = stage.rate(3.0 * limit.as_secs_f64());
    let upstream = Upstream::new(stage.service().queue(queue as usize));
    let pipeline = |_| {
        let builder = client.builder().attempt_timeout(limit);
        let naive = Retry::attempts(3).backoff(Backoff::none()).without_budget();
        if client == Client::Resilix { builder } else { builder.retry(naive) }.build().expect(VALID)
    };
    let pipelines: Vec<_> = (0..CLIENTS).map(pipeline).collect();
    let call = async || {
        let pipeline = &pipelines[(sim::random() * CLIENTS as f64) as usize];
        pipeline.call(|_| upstream.call()).idempotent().classify(by_error).await
    };
    let freeze = async {
        sim::sleep(BEFORE).await;
        upstream.freeze(OUTAGE);
    };
    let (calls, ()) = join(sim::traffic(stage.rate(0.8), BEFORE + OUTAGE + AFTER, call), freeze).await;

    let after = calls.by_step(SECOND).into_iter().skip((BEFORE + OUTAGE).as_secs() as usize);
    let is_short: Vec<_> = after.map(|second| second.success_percent().is_some_and(|ok| ok < 95.0)).collect();
    let recovery = match is_short.iter().rposition(|&short| short) {
        Some(last) if last + 1 == is_short.len() => f64::INFINITY,
        last => last.map_or(0.0, |last| last as f64 + 1.0),
    };
    let later = calls.during(BEFORE + OUTAGE + 30 * SECOND..).success_percent().unwrap_or_default();
    Played { watched: calls, other_calls: 0, figures: [recovery, later] }
}

pub(super) fn judge([recovery, later]: [f64; 2], _: [f64; 2]) -> [(&'static str, &'static str, bool); 2] {
    [
        ("back to 95% answered after, s", "at most 30", recovery <= 30.0),
        ("answered from 30 s after, %", "at least 95", later >= 95.0),
    ]
}
