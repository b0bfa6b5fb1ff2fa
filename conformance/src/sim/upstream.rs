//! A modelled server.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use resilix_core::time::Instant;
use resilix_core::{Classify, Outcome, Verdict};

use super::{Fault, Faults, Sim};
use crate::dice::Dice;
use crate::workers::Workers;

/// What an [`Upstream`] is like.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Service {
    workers: usize,
    mean: Duration,
    sigma: f64,
    queue: usize,
    faults: Faults,
}

impl Service {
    /// Workers that each take `mean` on average over a call, behind a queue with no limit.
    ///
    /// # Panics
    /// There are no workers.
    #[track_caller]
    pub fn new(workers: usize, mean: Duration) -> Self {
        assert!(workers > 0, "a service needs a worker: for an outage, use `Upstream::freeze`");
        Self { workers, mean, sigma: 0.25, queue: usize::MAX, faults: Faults::new() }
    }

    /// How much service times vary: the standard deviation of their logarithm. The default is 0.25.
    ///
    /// # Panics
    /// It is not from 0 to 4.
    #[track_caller]
    pub fn spread(self, sigma: f64) -> Self {
        assert!((0.0..=4.0).contains(&sigma), "the spread must be from 0 to 4, and is {sigma}");
        Self { sigma, ..self }
    }

    /// The most calls that wait for a worker. Any more fail at once with [`Overloaded`].
    pub fn queue(self, queue: usize) -> Self {
        Self { queue, ..self }
    }

    /// What goes wrong on the way to and from the workers.
    pub fn faults(self, faults: Faults) -> Self {
        Self { faults, ..self }
    }

    /// The calls that it can answer in a second.
    pub fn capacity(&self) -> f64 {
        self.workers as f64 / self.mean.as_secs_f64()
    }
}

/// A server that answers calls in order, whether or not their callers still wait. Clones share it.
#[derive(Clone, Debug)]
pub struct Upstream(Rc<RefCell<State>>);

/// Times are in seconds.
#[derive(Debug)]
struct State {
    service: Service,
    workers: Workers,
    /// When each call that has yet to start will, and how long it takes.
    waiting: VecDeque<(f64, f64)>,
    thaws_at: f64,
    received: u64,
    work_started: f64,
    dice: Dice,
}

impl Upstream {
    /// An idle server.
    pub fn new(service: Service) -> Self {
        Self(Rc::new(RefCell::new(State {
            service,
            workers: Workers::default(),
            waiting: VecDeque::new(),
            thaws_at: 0.0,
            received: 0,
            work_started: 0.0,
            dice: super::dice(),
        })))
    }

    /// Makes one call.
    ///
    /// # Errors
    /// A fault struck, or the queue is full. [`by_error`](resilix_core::by_error) tells them apart.
    pub async fn call(&self) -> Result<(), Fault<Overloaded>> {
        let fate = {
            let state = &mut *self.0.borrow_mut();
            state.received += 1;
            state.service.faults.draw(&mut state.dice)
        };
        let served = async {
            let answered_at = self.0.borrow_mut().accept()?;
            super::sleep_until(answered_at).await;
            Ok(())
        };
        fate.befall(&Sim, served).await
    }

    /// Changes the service for the calls that arrive from now on.
    pub fn change(&self, service: Service) {
        self.0.borrow_mut().service = service;
    }

    /// An outage in which calls that arrive are queued, and none of them is started.
    pub fn freeze(&self, duration: Duration) {
        self.0.borrow_mut().thaws_at = super::now().saturating_add(duration).as_secs_f64();
    }

    /// How many calls have been made to it.
    pub fn received(&self) -> u64 {
        self.0.borrow().received
    }

    /// The workers' time that has gone into the calls started so far.
    pub fn work_done(&self) -> Duration {
        let mut state = self.0.borrow_mut();
        state.catch_up();
        Duration::try_from_secs_f64(state.work_started).unwrap_or(Duration::MAX)
    }
}

impl State {
    /// Gives the time.
    fn catch_up(&mut self) -> f64 {
        let now = super::now().as_secs_f64();
        while let Some((_, work)) = self.waiting.pop_front_if(|(start, _)| *start <= now) {
            self.work_started += work;
        }
        now
    }

    /// Gives the time of the answer.
    fn accept(&mut self) -> Result<Instant, Overloaded> {
        let (now, Service { workers, mean, sigma, queue, .. }) = (self.catch_up(), self.service);
        let start = self.workers.next_start(now.max(self.thaws_at), |_| (workers, f64::INFINITY));
        if start > now && self.waiting.len() >= queue {
            return Err(Overloaded);
        }
        let work = self.dice.lognormal(mean.as_secs_f64(), sigma);
        self.waiting.push_back((start, work));
        Ok(Instant::from_nanos((self.workers.start(work) * 1e9).round() as u64))
    }
}

/// An [`Upstream`]'s queue was full.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Overloaded;

impl fmt::Display for Overloaded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the upstream's queue is full")
    }
}

impl std::error::Error for Overloaded {}

impl Classify for Overloaded {
    fn outcome(&self) -> Outcome {
        Outcome::new(Verdict::Overload).unsent()
    }
}
