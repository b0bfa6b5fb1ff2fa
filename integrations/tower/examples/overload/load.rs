//! Open-loop load: requests arrive at random times, however the earlier ones are faring.

use std::error::Error;
use std::fmt;
use std::time::Duration;

use http::Uri;
use http_body_util::BodyExt;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use resilix_tokio::random::{Random, SeededRandom};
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

#[derive(Debug)]
pub struct Tally {
    pub served: u32,
    critical_served: u32,
    critical_sent: u32,
    pub p99_millis: u32,
}

impl Tally {
    /// From whether each request was critical, and its latency if it was served in time.
    fn of(requests: &[(bool, Option<Duration>)]) -> Self {
        let critical = requests.iter().filter(|(critical, _)| *critical);
        let mut latencies: Vec<_> = requests.iter().filter_map(|(_, latency)| *latency).collect();
        latencies.sort();
        Self {
            served: latencies.len() as u32,
            critical_served: critical.clone().filter(|(_, latency)| latency.is_some()).count() as u32,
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
    let (mut due, mut phases) = (Instant::now(), Vec::new());
    for phase in PHASES {
        let (end, mut requests) = (due + Duration::from_secs_f64(phase.seconds), Vec::new());
        while due < end {
            sleep_until(due).await;
            let critical = uniform() < CRITICAL_SHARE;
            let uri =
                format!("http://127.0.0.1:{port}/{}", if critical { "checkout" } else { "suggestions" });
            requests.push((critical, tokio::spawn(latency(client.clone(), uri.parse()?, due))));
            due += Duration::from_secs_f64(-uniform().ln() / (phase.load * CAPACITY));
        }
        phases.push(requests);
    }

    let mut tallies = Vec::new();
    for requests in phases {
        let mut ended = Vec::new();
        for (critical, request) in requests {
            ended.push((critical, request.await?));
        }
        tallies.push(Tally::of(&ended));
    }
    Ok(tallies)
}

/// From when the request was due, so that a late generator hides nothing.
async fn latency(client: Client<HttpConnector, String>, uri: Uri, due: Instant) -> Option<Duration> {
    let exchange = async {
        let (head, body) = client.get(uri).await.ok()?.into_parts();
        body.collect().await.ok()?;
        head.status.is_success().then(|| due.elapsed())
    };
    timeout_at(due + PATIENCE, exchange).await.ok()?
}
