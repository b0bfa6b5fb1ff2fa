//! Runs the current test again in four more processes, which start their work together.

use std::io::{BufRead, BufReader, Write, stdin};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep_until};

use super::*;

const NUMBER: &str = "RESILIX_TEST_MEMBER";
const MARK: &str = "member says: ";

/// One of the four processes, as it sees itself.
pub struct Member {
    pub number: usize,
}

impl Member {
    /// `None` in the process that runs the test.
    pub fn current() -> Option<Self> {
        std::env::var(NUMBER).ok().map(|number| Self { number: number.parse().unwrap() })
    }

    /// Waits for the moment at which all four start, and gives it.
    pub async fn start(&self) -> Instant {
        self.report(&());
        let start =
            UNIX_EPOCH + Duration::from_micros(stdin().lines().next().unwrap().unwrap().parse().unwrap());
        let start = match start.duration_since(SystemTime::now()) {
            Ok(early) => Instant::now() + early,
            Err(late) => Instant::now() - late.duration(),
        };
        sleep_until(start).await;
        start
    }

    pub fn report(&self, report: &impl Serialize) {
        println!("{MARK}{}", serde_json::to_string(report).unwrap());
    }
}

pub struct Fleet(Vec<(Child, BufReader<ChildStdout>)>);

impl Fleet {
    /// Returns as they start.
    pub async fn start(url: &str) -> Self {
        let spawn = |number: usize| {
            let mut child = Command::new(std::env::current_exe().unwrap())
                .args(["--exact", std::thread::current().name().unwrap(), "--ignored", "--nocapture"])
                .envs([(NUMBER, number.to_string()), ("RESILIX_TEST_REDIS", url.into())])
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap();
            let output = BufReader::new(child.stdout.take().unwrap());
            (child, output)
        };
        let mut fleet = Self((0..4).map(spawn).collect());
        fleet.reports::<()>();
        let start = (SystemTime::now() + 100 * MS).duration_since(UNIX_EPOCH).unwrap();
        for (child, _) in &mut fleet.0 {
            writeln!(child.stdin.as_mut().unwrap(), "{}", start.as_micros()).unwrap();
        }
        sleep(100 * MS).await;
        fleet
    }

    /// Waits for each one's next report.
    pub fn reports<T: DeserializeOwned>(&mut self) -> Vec<T> {
        let parse =
            |line: String| line.split_once(MARK).map(|(_, report)| serde_json::from_str(report).unwrap());
        let reports = self.0.iter_mut().map(|(_, output)| output.lines().map(Result::unwrap).find_map(parse));
        reports.map(|report| report.expect("a member ended early")).collect()
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        for (child, _) in &mut self.0 {
            _ = child.kill();
            _ = child.wait();
        }
    }
}
