//! What a policy gets from a pipeline, with shorthand for tests.

use std::time::Duration;

use resilix_core::policy::{Env, PolicyMetrics, Refusal, Request, Settlement, Wait};
use resilix_core::random::{Random, SeededRandom};
use resilix_core::time::Instant;
use resilix_core::{EventKind, Outcome, Policy};

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub struct World {
    pub now: Instant,
    pub clock_reads: u32,
    pub events: Vec<EventKind>,
    random: SeededRandom,
}

pub struct Attempt<P: Policy> {
    pub request: Request,
    pub permit: P::Permit,
    pub sent_at: Instant,
}

impl World {
    pub fn new() -> Self {
        Self::seeded(1)
    }

    pub fn seeded(seed: u64) -> Self {
        Self { now: Instant::ZERO, clock_reads: 0, events: Vec::new(), random: SeededRandom::new(seed) }
    }

    pub fn wait(&mut self, duration: Duration) {
        self.now = self.now + duration;
    }

    /// Uniform above 0 and below 1.
    pub fn fraction(&mut self) -> f64 {
        (f64::from(self.random()) + 0.5) / 2f64.powi(32)
    }

    pub fn admit<P: Policy>(&mut self, policy: &P, mut request: Request) -> Result<Attempt<P>, Refusal> {
        let permit = policy.admit(&mut request, self)?;
        Ok(Attempt { request, permit, sent_at: self.now })
    }

    #[track_caller]
    pub fn begin<P: Policy>(&mut self, policy: &P) -> Attempt<P> {
        self.admit(policy, Request::new()).unwrap()
    }

    pub fn end<P: Policy>(&mut self, policy: &P, attempt: Attempt<P>, outcome: impl Into<Outcome>) {
        let settlement = Settlement::new(outcome, self.now - attempt.sent_at).with_sent_at(attempt.sent_at);
        policy.settle(attempt.permit, &settlement, self);
    }

    /// Makes a call that ends at once, and returns whether it was admitted.
    pub fn call<P: Policy>(&mut self, policy: &P, request: Request, outcome: impl Into<Outcome>) -> bool {
        self.admit(policy, request).map(|attempt| self.end(policy, attempt, outcome)).is_ok()
    }

    /// Makes plain calls that end at once, and returns how many were admitted.
    pub fn calls<P: Policy>(&mut self, policy: &P, count: usize, outcome: impl Into<Outcome>) -> usize {
        let outcome = outcome.into();
        (0..count).filter(|_| self.call(policy, Request::new(), outcome)).count()
    }

    #[track_caller]
    pub fn refusal<P: Policy>(&mut self, policy: &P, request: Request) -> Refusal {
        self.admit(policy, request).err().expect("the call should be refused")
    }

    /// How long a plain call is told to wait.
    #[track_caller]
    pub fn told_to_wait<P: Policy>(&mut self, policy: &P) -> Duration {
        match self.refusal(policy, Request::new()).wait() {
            Wait::For(wait) => wait,
            other => panic!("expected a time, not {other:?}"),
        }
    }

    pub fn metrics<'a>(&self, policy: &'a impl Policy) -> PolicyMetrics<'a> {
        let mut first = None;
        policy.metrics(self.now, &mut |metrics| first = first.or(Some(metrics)));
        first.unwrap()
    }
}

impl Env for World {
    fn now(&mut self) -> Instant {
        self.clock_reads += 1;
        self.now
    }

    fn random(&mut self) -> u32 {
        self.random.draw()
    }

    fn emit(&mut self, event: EventKind) {
        self.events.push(event);
    }
}
