//! Many futures in one task, polled in the order in which they are woken.
//!
//! `FuturesUnordered` does this too, but its allocation for each future and its atomics for each poll
//! would be up to a fifth of a simulation's time.

use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Wake, Waker};

pub(super) struct Crowd<F> {
    /// A seat keeps its box and its waker from one future to the next.
    seats: Vec<(Pin<Box<Option<F>>>, Waker)>,
    vacant: Vec<usize>,
    /// The seats to poll next.
    due: Vec<usize>,
    inbox: Arc<Inbox>,
    /// A copy of the inbox's, to compare without the lock.
    task: Waker,
}

struct Inbox {
    has_any: AtomicBool,
    /// The seats that were woken, and the task to tell.
    woken: Mutex<(Vec<usize>, Waker)>,
}

impl Inbox {
    fn lock(&self) -> MutexGuard<'_, (Vec<usize>, Waker)> {
        self.woken.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Bell(Arc<Inbox>, usize);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let (seats, task) = &mut *self.0.lock();
        seats.push(self.1);
        self.0.has_any.store(true, Relaxed);
        task.wake_by_ref();
    }
}

impl<F: Future> Crowd<F> {
    pub(super) fn new() -> Self {
        let task = Waker::noop().clone();
        let inbox = Inbox { has_any: AtomicBool::new(false), woken: Mutex::new((Vec::new(), task.clone())) };
        Self { seats: Vec::new(), vacant: Vec::new(), due: Vec::new(), inbox: Arc::new(inbox), task }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.vacant.len() == self.seats.len()
    }

    /// It is first polled by the next [`poll`](Self::poll).
    pub(super) fn push(&mut self, future: F) {
        let seat = self.vacant.pop().unwrap_or_else(|| {
            let bell = Bell(self.inbox.clone(), self.seats.len());
            self.seats.push((Box::pin(None), Arc::new(bell).into()));
            self.seats.len() - 1
        });
        self.seats[seat].0.set(Some(future));
        self.collect_woken();
        self.due.push(seat);
    }

    /// Polls those that are due, and gives each output to `finished`. Any later wake-up wakes the task.
    pub(super) fn poll(&mut self, cx: &mut Context<'_>, mut finished: impl FnMut(F::Output)) {
        if !self.task.will_wake(cx.waker()) {
            self.task = cx.waker().clone();
            self.inbox.lock().1 = self.task.clone();
        }
        self.collect_woken();
        for seat in self.due.drain(..) {
            let (place, waker) = &mut self.seats[seat];
            let polled =
                place.as_mut().as_pin_mut().map(|future| future.poll(&mut Context::from_waker(waker)));
            if let Some(Poll::Ready(output)) = polled {
                place.set(None);
                self.vacant.push(seat);
                finished(output);
            }
        }
    }

    fn collect_woken(&mut self) {
        if self.inbox.has_any.load(Relaxed) {
            let (seats, _) = &mut *self.inbox.lock();
            self.inbox.has_any.store(false, Relaxed);
            self.due.append(seats);
        }
    }
}
