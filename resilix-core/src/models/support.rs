//! What the models share. None of it is modelled, so it adds no ordering to the code under test.

use core::future::pending;
use core::pin::Pin;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use core::task::{Context, Poll, Waker};
use core::time::Duration;
use std::boxed::Box;
use std::sync::Arc;
use std::task::Wake;

use crate::pipeline::{Builder, SharedPipeline};
use crate::policy::{Env, PolicyMetrics, Request, Settlement};
use crate::random::ManualRandom;
use crate::time::{Clock, Instant, Runtime, Timer};
use crate::{ErrorKind, Policy, Verdict};

pub(super) const NOW: Instant = Instant::from_nanos(1 << 40);

/// A runtime whose clock stays at [`NOW`], so that no timer makes up for a lost wake.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Stopped;

impl Clock for Stopped {
    fn now(&self) -> Instant {
        NOW
    }
}

impl Runtime for Stopped {
    type Timer = Self;

    fn timer(&self) -> Self {
        Self
    }
}

impl Timer for Stopped {
    fn poll_until(self: Pin<&mut Self>, _: &mut Context<'_>, deadline: Instant) -> Poll<()> {
        if deadline <= NOW { Poll::Ready(()) } else { Poll::Pending }
    }
}

pub(super) type Pipeline = SharedPipeline<Stopped>;

pub(super) fn builder() -> Builder<Stopped> {
    Pipeline::builder().seed(1)
}

pub(super) fn env(now: Instant) -> impl Env {
    (now, ManualRandom(0))
}

pub(super) fn admit<P: Policy>(policy: &P, cost: u32) -> Option<P::Permit> {
    policy.admit(&mut Request::new().with_cost(cost), &mut env(NOW)).ok()
}

/// How many calls of this cost it admits before it refuses one.
pub(super) fn fill(policy: &impl Policy, cost: u32) -> u32 {
    core::iter::from_fn(|| admit(policy, cost)).count() as u32
}

pub(super) fn settle<P: Policy>(policy: &P, permit: P::Permit, verdict: Verdict) {
    policy.settle(permit, &Settlement::new(verdict, Duration::ZERO).with_sent_at(NOW), &mut env(NOW));
}

pub(super) fn metrics(policy: &impl Policy) -> PolicyMetrics<'_> {
    let mut last = None;
    policy.metrics(NOW, &mut |metrics| last = Some(metrics));
    last.unwrap()
}

/// The attempts in flight and the calls in the queue.
pub(super) fn load(pipeline: &Pipeline) -> (u32, u32) {
    let mut load = (0, 0);
    pipeline.metrics(|metrics| match metrics {
        PolicyMetrics::Bulkhead { in_flight, .. } | PolicyMetrics::Limiter { in_flight, .. } => {
            load.0 = in_flight
        }
        PolicyMetrics::Queue { waiting, .. } => load.1 = waiting,
        _ => {}
    });
    load
}

/// A call that ends as soon as it is admitted.
pub(super) fn quick_call(pipeline: &Pipeline) -> Task<Result<(), ErrorKind>> {
    let pipeline = pipeline.clone();
    Task::new(async move { pipeline.call(|_| async { Ok::<_, ()>(()) }).await.map_err(|error| error.kind()) })
}

/// A call whose attempt never ends.
pub(super) fn endless_call(pipeline: &Pipeline) -> Task<Result<(), ErrorKind>> {
    let pipeline = pipeline.clone();
    Task::new(
        async move { pipeline.call(|_| pending::<Result<(), ()>>()).await.map_err(|error| error.kind()) },
    )
}

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

/// A future that is polled only when it has been woken, so that a lost wake leaves it unfinished.
pub(super) struct Task<T> {
    future: Pin<Box<dyn Future<Output = T> + Send>>,
    woken: Arc<Woken>,
    output: Option<T>,
}

impl<T> Task<T> {
    pub(super) fn new(future: impl Future<Output = T> + Send + 'static) -> Self {
        Self { future: Box::pin(future), woken: Arc::new(Woken(AtomicBool::new(true))), output: None }
    }

    /// Polls until it has finished or waits to be woken.
    pub(super) fn run(mut self) -> Self {
        let waker = Waker::from(self.woken.clone());
        while self.output.is_none() && self.woken.0.swap(false, Relaxed) {
            if let Poll::Ready(output) = self.future.as_mut().poll(&mut Context::from_waker(&waker)) {
                self.output = Some(output);
            }
        }
        self
    }

    /// Takes it past a [`pause`].
    pub(super) fn resume(self) -> Self {
        self.woken.0.store(true, Relaxed);
        self.run()
    }

    /// Runs it, and gives its output or `None` if it is left waiting.
    pub(super) fn finish(self) -> Option<T> {
        self.run().output
    }
}

/// Waits for [`Task::resume`].
pub(super) async fn pause() {
    let mut paused = false;
    core::future::poll_fn(|_| {
        if core::mem::replace(&mut paused, true) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}
