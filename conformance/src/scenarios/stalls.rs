//! The upstream is half busy, and 1% of its replies stall. The baseline has no hedging either.

use super::{Client, Played, Stage, VALID};
use crate::sim::{self, Faults, Upstream};

pub(super) async fn play(stage: Stage, client: Client) -> Played {
    // At the default spread the median is 3% under the mean.
    let faults = Faults::new().delays(0.01, stage.mean.mul_f64(50.0 * 0.97));
    let upstream = Upstream::new(stage.service().faults(faults));
    let pipeline = client.builder().build().expect(VALID);
    let call = async || {
        let call = pipeline.call(|_| upstream.call()).idempotent();
        if client == Client::Resilix { call.hedge().await } else { call.await }
    };
    let calls = sim::traffic(stage.rate(0.5), 12 * stage.phase(), call).await;
    // A call that failed counts as slower than any that did not.
    let rank = 100.0 * 99.9 / calls.success_percent().unwrap_or_default();
    let slow = calls.latency(rank).filter(|_| rank <= 100.0);
    let extra = 100.0 * (upstream.received() as f64 / calls.calls() as f64 - 1.0);
    let figures = [slow.map_or(f64::INFINITY, |slow| slow.as_secs_f64() * 1e3), extra];
    Played { watched: calls, other_calls: 0, figures }
}

pub(super) fn judge(
    [slow, extra]: [f64; 2],
    [unhedged, _]: [f64; 2],
) -> [(&'static str, &'static str, bool); 2] {
    [("p99.9, ms", "5× lower", 5.0 * slow <= unhedged), ("extra load, %", "at most 6", extra <= 6.0)]
}
