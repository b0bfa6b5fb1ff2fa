//! A whole call, outside in: fallback, cancellation and the total limit, the cache, the attempts.

use core::pin::Pin;
use core::task::{Context, Poll};

use pin_project::pin_project;

use super::Progress;
use super::attempts::Attempts;
use super::fallback::Rescue;
use super::front::{Ended, Front, Glance};
use super::judge::{Amend, Classifier};
use super::operation::{Operation, poll_slot};
use super::run::{Now, Run};
use super::shape::Shape;
use crate::pipeline::Handle;
use crate::policy::TrueCosts;
use crate::time::{Instant, Span};
use crate::{ErrorKind, Source};

pub trait Signal {
    fn has_fired(self: Pin<&mut Self>, cx: &mut Context<'_>) -> bool;
}

impl Signal for () {
    #[inline]
    fn has_fired(self: Pin<&mut Self>, _: &mut Context<'_>) -> bool {
        false
    }
}

/// A future that cancels a call when it completes.
#[pin_project]
#[derive(Debug)]
pub struct Cancel<X>(#[pin] pub(super) Option<X>);

impl<X: Future> Signal for Cancel<X> {
    fn has_fired(self: Pin<&mut Self>, cx: &mut Context<'_>) -> bool {
        let mut waiting = self.project().0;
        if poll_slot(waiting.as_mut(), cx).is_ready() {
            waiting.set(None);
        }
        waiting.is_none()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    New,
    LookingUp,
    Attempting,
    Finishing,
    FallingBack,
    Done,
}

#[pin_project]
#[derive(Debug)]
pub struct Flow<H: Handle, O, T, E, C, A, X, K, F, R, const N: usize> {
    #[pin]
    attempts: Attempts<H, O, T, E, C, A, N>,
    #[pin]
    cancel: X,
    #[pin]
    front: K,
    #[pin]
    fallback: F,
    shape: R,
    stage: Stage,
}

impl<H: Handle, O, T, E, C, A, X, K, F, R, const N: usize> Flow<H, O, T, E, C, A, X, K, F, R, N> {
    #[inline]
    pub(super) fn new(
        attempts: Attempts<H, O, T, E, C, A, N>,
        cancel: X,
        front: K,
        fallback: F,
        shape: R,
    ) -> Self {
        Self { attempts, cancel, front, fallback, shape, stage: Stage::New }
    }

    /// What a stream goes on using after the call has ended.
    #[inline]
    #[allow(clippy::type_complexity, reason = "two borrowed fields")]
    pub(super) fn held(self: Pin<&mut Self>) -> (Pin<&mut Attempts<H, O, T, E, C, A, N>>, Pin<&mut X>) {
        let this = self.project();
        (this.attempts, this.cancel)
    }
}

/// A call that a driver can advance.
pub trait Advance {
    type Output;
    type Handle: Handle;

    fn advance(self: Pin<&mut Self>, cx: &mut Context<'_>, now: &mut Now) -> Progress<Self::Output>;

    fn run(self: Pin<&mut Self>) -> &mut Run<Self::Handle>;
}

impl<H: Handle, O, T, E, C, A, X, K, F, R, const N: usize> Advance for Flow<H, O, T, E, C, A, X, K, F, R, N>
where
    O: Operation<H, Value = T, Error = E>,
    C: Classifier<T, E>,
    A: Amend<T, E>,
    X: Signal,
    K: Front<T, E, N>,
    F: Rescue<T, E, N>,
    R: Shape<H, T, E, N>,
{
    type Output = R::Output;
    type Handle = H;

    #[inline]
    fn advance(self: Pin<&mut Self>, cx: &mut Context<'_>, now: &mut Now) -> Progress<R::Output> {
        macro_rules! done {
            ($progress:expr) => {
                match $progress {
                    Progress::Done(done) => done,
                    Progress::Wait(until) => return Progress::Wait(until),
                }
            };
        }

        let mut this = self.project();
        let cancelled = this.cancel.has_fired(cx);
        let mut ended = None;

        if *this.stage == Stage::New {
            *this.stage = if K::PRESENT { Stage::LookingUp } else { Stage::Attempting };
            if let Err(kind) = this.attempts.as_mut().run().begin(R::TIMED || O::HEDGES, R::TRACED, now) {
                (*this.stage, ended) = (Stage::FallingBack, Some(this.attempts.as_mut().fail(kind)));
            } else if K::PRESENT && !cancelled {
                match this.front.as_mut().glance(this.attempts.as_mut().run(), now) {
                    Glance::Hit(value, age) => {
                        *this.stage = Stage::Done;
                        let hit = Ended { result: Ok(value), source: Source::Cache, failure: None, age };
                        return Progress::Done(this.shape.shape(hit, this.attempts.run(), now));
                    }
                    Glance::Load => *this.stage = Stage::Attempting,
                    Glance::Unsure => {}
                }
            }
        }
        if K::PRESENT && *this.stage == Stage::LookingUp {
            let run = this.attempts.as_mut().run();
            match done!(look_up(this.front.as_mut(), cx, cancelled, run, now)) {
                Ok(None) => *this.stage = Stage::Attempting,
                Ok(found) => (*this.stage, ended) = (Stage::FallingBack, found),
                Err(kind) => {
                    (*this.stage, ended) = (Stage::Finishing, Some(this.attempts.as_mut().fail(kind)))
                }
            }
        }
        if *this.stage == Stage::Attempting {
            let mut unwanted = TrueCosts::UNKNOWN;
            let hold = R::HOLDS.then(|| this.shape.held_costs().unwrap_or(&mut unwanted));
            let progress = this.attempts.as_mut().advance(cx, cancelled, hold, now);
            if K::PRESENT && matches!(progress, Progress::Wait(_)) {
                this.front.as_mut().note_waiting(this.attempts.as_mut().run(), now);
            }
            ended = Some(match done!(progress) {
                Ok(value) if this.front.as_mut().finishes_alone() => {
                    *this.stage = Stage::Done;
                    let ended = Ended::fresh(Ok(value), None);
                    return Progress::Done(this.shape.shape(ended, this.attempts.run(), now));
                }
                Ok(value) => Ended::fresh(Ok(value), None),
                Err(kind) => this.attempts.as_mut().fail(kind),
            });
            *this.stage = Stage::Finishing;
        }
        if K::PRESENT && *this.stage == Stage::Finishing {
            ended = Some(done!(this.front.poll_finish(cx, ended, this.attempts.as_mut().run(), now)));
        }
        if F::PRESENT && *this.stage != Stage::Done {
            *this.stage = Stage::FallingBack;
            ended = Some(match ended {
                Some(Ended { result: Err(error), .. }) if error.kind() != ErrorKind::Cancelled => {
                    this.attempts.as_mut().run().enter();
                    this.fallback.start(error);
                    return Progress::AGAIN;
                }
                Some(ended) => ended,
                None => match this.fallback.poll(cx) {
                    Poll::Ready(result) => fallen_back(result),
                    Poll::Pending if cancelled => this.attempts.as_mut().fail(ErrorKind::Cancelled),
                    Poll::Pending => return Progress::Wait(Instant::NEVER),
                },
            });
        }
        let Some(ended) = ended else { return Progress::Wait(Instant::NEVER) };
        *this.stage = Stage::Done;
        Progress::Done(this.shape.shape(ended, this.attempts.run(), now))
    }

    #[inline]
    fn run(self: Pin<&mut Self>) -> &mut Run<H> {
        self.project().attempts.run()
    }
}

/// Asks the front, within the call's deadline and cancellation.
#[inline]
fn look_up<H: Handle, T, E, const N: usize>(
    front: Pin<&mut impl Front<T, E, N>>,
    cx: &mut Context<'_>,
    cancelled: bool,
    run: &mut Run<H>,
    now: &mut Now,
) -> Progress<Result<Option<Ended<T, E, N>>, ErrorKind>> {
    if cancelled {
        return Progress::Done(Err(ErrorKind::Cancelled));
    }
    match front.poll_lookup(cx, run, now) {
        Progress::Done(Some(found)) => Progress::Done(Ok(Some(found))),
        _ if run.deadline != Instant::NEVER && now.read(run.host()) >= run.deadline => {
            Progress::Done(Err(run.out_of_time()))
        }
        Progress::Done(None) => Progress::Done(Ok(None)),
        Progress::Wait(until) => match run.pass_gate(false) {
            Ok(()) => Progress::Wait(until.min(run.deadline)),
            Err(draining) => Progress::Done(Err(draining)),
        },
    }
}

fn fallen_back<T, E, const N: usize>(result: Result<T, crate::Error<E, N>>) -> Ended<T, E, N> {
    let failure = result.as_ref().err().map(crate::Error::kind);
    let source = if failure.is_none() { Source::Fallback } else { Source::Fresh };
    Ended { result, source, failure, age: Span::NEVER }
}
