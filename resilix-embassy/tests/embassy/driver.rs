//! An embassy-time driver on virtual time, with one clock and one task for each test's thread.

use std::cell::Cell;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use embassy_time_driver::{Driver, time_driver_impl};

thread_local! {
    static NOW: Cell<u64> = const { Cell::new(0) };
    static ALARM: Cell<u64> = const { Cell::new(u64::MAX) };
    static TASK: Arc<Task> = Arc::default();
}

#[derive(Default)]
struct Task {
    woken: AtomicBool,
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        self.woken.store(true, Ordering::SeqCst);
    }
}

struct VirtualTime;

time_driver_impl!(static DRIVER: VirtualTime = VirtualTime);

/// As embassy's own queue does, it takes only the task's waker and keeps only the earliest alarm.
impl Driver for VirtualTime {
    fn now(&self) -> u64 {
        NOW.get()
    }

    fn schedule_wake(&self, at: u64, waker: &Waker) {
        assert!(TASK.with(|task| waker.data() == Arc::as_ptr(task).cast()), "the waker is not the task's");
        ALARM.set(ALARM.get().min(at));
    }
}

/// Runs `future` as the task, and moves the clock to its alarm whenever it is idle.
pub fn run<F: Future>(future: F) -> F::Output {
    let (task, mut future) = (TASK.with(Arc::clone), pin!(future));
    let waker = Waker::from(task.clone());
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        if !task.woken.swap(false, Ordering::SeqCst) {
            let alarm = ALARM.replace(u64::MAX);
            assert_ne!(alarm, u64::MAX, "the task would never be woken");
            NOW.set(NOW.get().max(alarm));
        }
    }
}
