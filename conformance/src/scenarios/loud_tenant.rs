//! Ten tenants each take 7% of the upstream, until one rises 20-fold and the load is twice too much.

use futures_util::future::{join_all, join3};

use super::{Client, Played, Stage, VALID, traffic_after};
use crate::sim::{self, Tally, Upstream};

const LOUD: u64 = 0;

pub(super) async fn play(stage: Stage, client: Client) -> Played {
    let (upstream, pipeline) = (Upstream::new(stage.service()), client.builder().build().expect(VALID));
    let call = async |tenant: u64| {
        pipeline.call(|_| upstream.call()).tenant(tenant).deadline(stage.patience()).await
    };
    let (calm, loud, rate) = (stage.phase(), 4 * stage.phase(), stage.rate(0.07));
    let steady = async |tenant| sim::traffic(rate, calm + loud + calm, async || call(tenant).await).await;
    let (mut tenants, extra, busy) = join3(
        join_all((0..10).map(steady)),
        traffic_after(calm, 19.0 * rate, loud, async || call(LOUD).await),
        stage.busy_percent(&upstream, calm, loud),
    )
    .await;
    let other_calls = tenants.remove(LOUD as usize).calls() + extra.calls();
    let answered = |tenant: &Tally| tenant.during(calm..calm + loud).success_percent();
    let worst = tenants.iter().filter_map(answered).fold(100.0, f64::min);
    Played { watched: tenants.into_iter().collect(), other_calls, figures: [worst, busy] }
}

pub(super) fn judge([worst, busy]: [f64; 2], _: [f64; 2]) -> [(&'static str, &'static str, bool); 2] {
    [
        ("worst quiet tenant answered, %", "at least 99", worst >= 99.0),
        ("upstream busy, %", "at least 90", busy >= 90.0),
    ]
}
