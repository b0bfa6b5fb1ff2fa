//! Overload incidents, and how well a concurrency limiter gets through them.
//!
//! Calls arrive at random at an upstream that has a number of workers and one unbounded queue. The
//! limiter admits or refuses each at once. A caller gives up at its deadline, and the upstream serves
//! the call all the same.
//!
//! ```
//! use resilix_conformance::incidents::{Limiter, parse};
//!
//! let incidents = parse(
//!     "incident,seconds,rate,workers,mean_ms,sigma,deadline_ms,scored
//!      surge,5,200,8,20,0.25,1000,0
//!      surge,20,1000,8,20,0.25,1000,1",
//! )?;
//! let score = incidents[0].score(Limiter::Resilix);
//! assert!(score.meets_targets(&incidents[0].score(Limiter::Oracle)));
//! # Ok::<(), resilix_conformance::incidents::ParseError>(())
//! ```

mod draw;
mod parse;
mod plot;
mod run;
mod score;
mod upstream;

pub use draw::Changes;
pub use parse::{ParseError, parse};
pub use plot::timeline_svg;
pub use score::{Score, Summary};

/// A run of phases that a limiter must get through, starting cold.
#[derive(Clone, Debug, PartialEq)]
pub struct Incident {
    name: String,
    /// Never empty.
    phases: Vec<Phase>,
}

impl Incident {
    /// What it is called.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The calls that a perfect limiter would get answered in the scored phases.
    fn ideal_answers(&self) -> f64 {
        self.phases.iter().filter(|phase| phase.scored).map(|phase| phase.ideal_rate() * phase.seconds).sum()
    }

    /// Each phase, with the time at which it ends.
    fn timetable(&self) -> Vec<(Phase, f64)> {
        let mut end = 0.0;
        let ending = |&phase: &Phase| {
            end += phase.seconds;
            (phase, end)
        };
        self.phases.iter().map(ending).collect()
    }
}

/// A stretch of steady traffic to a steady upstream. Times are in seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Phase {
    seconds: f64,
    rate: f64,
    workers: usize,
    mean: f64,
    sigma: f64,
    deadline: f64,
    scored: bool,
}

impl Phase {
    /// Calls a second that the upstream can answer.
    fn capacity(&self) -> f64 {
        self.workers as f64 / self.mean
    }

    fn ideal_rate(&self) -> f64 {
        self.rate.min(self.capacity())
    }
}

/// What stands between the callers and the upstream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limiter {
    /// [`AdaptiveLimit`](resilix_core::AdaptiveLimit) with no settings.
    Resilix,
    /// A limit that is told the truth: always 1.1 times the workers, rounded up.
    Oracle,
    /// Nothing.
    None,
}

impl Limiter {
    /// Its name in reports.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Resilix => "resilix",
            Self::Oracle => "oracle",
            Self::None => "none",
        }
    }
}
