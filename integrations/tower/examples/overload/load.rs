//! Open-loop load: requests arrive at random times, however the earlier ones are faring.

use std::error::Error;
use std::fmt;
use std::ops::Range;
use std::time::Duration;

use http::Uri;
use http_body_util::BodyExt;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use resilix_tokio::random::{Random, SeededRandom};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::server::CAPACITY;

pub struct Phase {
    /// As a multiple of the server's capacity.
    pub load: f64,
    pub seconds: f64,
}

/// The second follows the first with no pause, and every request counts.
pub const PHASES: [Phase; 2] = [Phase { load: 1.0, seconds: 4.0 }, Phase { load: 3.0, seconds: 12.0 }];
const CRITICAL_SHARE: f64 = 0.1;
/// A client hangs up after this long.
const PATIENCE: Duration = Duration::from_millis(500);

struct Sent {
    critical: bool,
    /// Time runs from here, so that a late generator hides nothing.
    due: Instant,
    served_at: Option<Instant>,
}

pub struct Tally {
    pub served: u32,
    critical_served: u32,
    critical_sent: u32,
    pub p99_millis: u32,
}

impl Tally {
    /// Goodput goes by when answers came, since a backlog is served after its phase has ended.
    fn of(phase: &Range<Instant>, requests: &[Sent]) -> Self {
        let served = requests.iter().filter_map(|sent| Some((sent.due, sent.served_at?)));
        let mut latencies: Vec<_> =
            served.filter(|(_, at)| phase.contains(at)).map(|(due, at)| at - due).collect();
        latencies.sort();
        let critical = requests.iter().filter(|sent| sent.critical && phase.contains(&sent.due));
        Self {
            served: latencies.len() as u32,
            critical_served: critical.clone().filter(|sent| sent.served_at.is_some()).count() as u32,
            critical_sent: critical.count() as u32,
            p99_millis: latencies.get(latencies.len() * 99 / 100).map_or(0, |p99| p99.as_millis() as u32),
        }
    }

    pub fn parse(line: &str) -> Option<Self> {
        let numbers: Option<Vec<u32>> = line.split(' ').map(|number| number.parse().ok()).collect();
        let [served, critical_served, critical_sent, p99_millis] = numbers?.try_into().ok()?;
        Some(Self { served, critical_served, critical_sent, p99_millis })
    }

    pub fn critical_percent(&self) -> f64 {
        100.0 * f64::from(self.critical_served) / f64::from(self.critical_sent)
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {} {}", self.served, self.critical_served, self.critical_sent, self.p99_millis)
    }
}

pub async fn offer(port: u16) -> Result<Vec<Tally>, Box<dyn Error>> {
    let client = Client::builder(TokioExecutor::new()).build_http();
    let mut dice = SeededRandom::new(1);
    let mut uniform = || (f64::from(dice.draw()) + 0.5) / 2f64.powi(32);
    let (mut due, mut phases, mut requests) = (Instant::now(), Vec::new(), JoinSet::new());
    for phase in PHASES {
        let period = due..due + Duration::from_secs_f64(phase.seconds);
        while due < period.end {
            sleep_until(due).await;
            let critical = uniform() < CRITICAL_SHARE;
            let uri =
                format!("http://127.0.0.1:{port}/{}", if critical { "checkout" } else { "suggestions" });
            let answer = timeout_at(due + PATIENCE, fetch(client.clone(), uri.parse()?));
            requests.spawn(async move { Sent { critical, due, served_at: answer.await.ok().flatten() } });
            due += Duration::from_secs_f64(-uniform().ln() / (phase.load * CAPACITY));
        }
        phases.push(period);
    }
    let requests = requests.join_all().await;
    Ok(phases.iter().map(|phase| Tally::of(phase, &requests)).collect())
}

/// Gives when the request was served, if it was.
async fn fetch(client: Client<HttpConnector, String>, uri: Uri) -> Option<Instant> {
    let (head, body) = client.get(uri).await.ok()?.into_parts();
    body.collect().await.ok()?;
    head.status.is_success().then(Instant::now)
}
