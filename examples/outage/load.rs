//! Makes calls at a steady rate, however they fare, and prints what came of them.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::server::{Condition, ENDS_AT, RECOVERS_AT, Server};

const CALLS_A_SECOND: u32 = 80;

/// A call that ended.
#[derive(Clone, Copy)]
struct Call {
    ended_in_second: u64,
    took: Duration,
    succeeded: bool,
}

/// One way of calling, and the server that it calls.
pub struct Trial {
    name: &'static str,
    server: Arc<Server>,
    calls: Arc<Mutex<Vec<Call>>>,
}

impl Trial {
    pub async fn start<F>(
        name: &'static str,
        call: impl Fn(String) -> F + Send + 'static,
    ) -> std::io::Result<Self>
    where
        F: Future<Output = Option<String>> + Send + 'static,
    {
        let trial = Self { name, server: Server::start().await?, calls: Arc::default() };
        let (url, started, calls) = (trial.server.url.clone(), trial.server.started, trial.calls.clone());
        tokio::spawn(async move {
            for number in 0..CALLS_A_SECOND * ENDS_AT as u32 {
                sleep_until(started + Duration::from_secs(1) * number / CALLS_A_SECOND).await;
                let (began, call, calls) = (Instant::now(), call(url.clone()), calls.clone());
                tokio::spawn(async move {
                    let succeeded = call.await.is_some();
                    let call = Call {
                        ended_in_second: started.elapsed().as_secs(),
                        took: began.elapsed(),
                        succeeded,
                    };
                    calls.lock().unwrap().push(call);
                });
            }
        });
        Ok(trial)
    }

    fn during(&self, seconds: std::ops::Range<u64>) -> Figures {
        let mut calls = self.calls.lock().unwrap().clone();
        calls.retain(|call| seconds.contains(&call.ended_in_second));
        calls.sort_by_key(|call| call.took);
        Figures {
            successes: calls.iter().filter(|call| call.succeeded).count(),
            p99_ms: calls.get(calls.len() * 99 / 100).map_or(0, |call| call.took.as_millis()),
            sent: seconds.map(|second| self.server.received[second as usize].load(Ordering::Relaxed)).sum(),
        }
    }

    /// Seconds from the server's recovery until nine calls in ten succeed.
    fn time_to_recover(&self) -> String {
        let is_back =
            |&second: &u64| self.during(second..second + 1).successes * 10 >= CALLS_A_SECOND as usize * 9;
        match (RECOVERS_AT..ENDS_AT).find(is_back) {
            Some(second) => format!("{} s", second - RECOVERS_AT),
            None => format!("over {} s", ENDS_AT - RECOVERS_AT),
        }
    }
}

struct Figures {
    successes: usize,
    /// Of the time that callers waited, for a success or a failure.
    p99_ms: u128,
    sent: u32,
}

/// Prints a line as each second passes, and then a summary.
pub async fn compare(trials: [Trial; 2]) {
    println!(
        "{CALLS_A_SECOND} calls a second for {ENDS_AT} s. \"sent\" is the load that reached the server.\n"
    );
    println!("{:19}{:>22}{:>22}", "", trials[0].name, trials[1].name);
    println!("second  server     {0}{0}", "      ok  sent  p99 ms");
    for second in 0..ENDS_AT {
        sleep_until(trials[1].server.started + Duration::from_secs(second + 1)).await;
        let condition = format!("{:?}", Condition::at(second)).to_lowercase();
        print!("{:>3}/{ENDS_AT}  {condition:<11}", second + 1);
        for Figures { successes, p99_ms, sent } in
            trials.each_ref().map(|trial| trial.during(second..second + 1))
        {
            print!("{successes:>8}{sent:>6}{p99_ms:>8}");
        }
        println!();
    }

    println!("\n{:12}{:>11}{:>9}{:>15}{:>17}", "", "successes", "p99 ms", "requests sent", "time to recover");
    for trial in &trials {
        let Figures { successes, p99_ms, sent } = trial.during(0..ENDS_AT);
        println!("{:12}{successes:>11}{p99_ms:>9}{sent:>15}{:>17}", trial.name, trial.time_to_recover());
    }
}
