//! Signs of life on standard error, for runs that take a while.

use std::fmt::Display;
use std::time::{Duration, Instant};

const EVERY: Duration = Duration::from_secs(2);

pub struct Progress {
    last: Instant,
}

impl Progress {
    pub fn start() -> Self {
        Self { last: Instant::now() }
    }

    /// Prints `status`, unless the run started or printed only a moment ago.
    pub fn report(&mut self, status: impl Display) {
        if self.last.elapsed() >= EVERY {
            eprintln!("{status}");
            self.last = Instant::now();
        }
    }
}
