//! Critical calls take 60% of the upstream and bulk calls 30%, until those rise 12-fold.

use futures_util::future::join4;
use resilix_core::Priority;

use super::{Client, Played, Stage, VALID, traffic_after};
use crate::sim::{self, Upstream};

pub(super) async fn play(stage: Stage, client: Client) -> Played {
    let (upstream, pipeline) = (Upstream::new(stage.service()), client.builder().build().expect(VALID));
    let call = async |priority| {
        pipeline.call(|_| upstream.call()).priority(priority).deadline(stage.patience()).await
    };
    let (calm, spike) = (stage.phase(), 2 * stage.phase());
    let (critical, bulk, extra, busy) = join4(
        sim::traffic(stage.rate(0.6), calm + spike + calm, async || call(Priority::Critical).await),
        sim::traffic(stage.rate(0.3), calm + spike + calm, async || call(Priority::Bulk).await),
        traffic_after(calm, stage.rate(11.0 * 0.3), spike, async || call(Priority::Bulk).await),
        stage.busy_percent(&upstream, calm, spike),
    )
    .await;
    let available = critical.during(calm..calm + spike).success_percent().unwrap_or_default();
    Played { watched: critical, other_calls: bulk.calls() + extra.calls(), figures: [available, busy] }
}

pub(super) fn judge([available, busy]: [f64; 2], _: [f64; 2]) -> [(&'static str, &'static str, bool); 2] {
    [
        ("critical calls answered, %", "at least 99.9", available >= 99.9),
        ("upstream busy, %", "at least 90", busy >= 90.0),
    ]
}
