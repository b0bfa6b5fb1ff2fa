//! The clauses on whom a timer wakes.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use futures_util::task::AtomicWaker;
use resilix_core::time::{Runtime, Timer};

use super::{AGES, Checked, Contract, STEP, same};

/// Stands for another task.
#[derive(Default)]
struct Bell {
    rang: AtomicBool,
    listener: AtomicWaker,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.rang.store(true, Ordering::SeqCst);
        self.listener.wake();
    }
}

impl Bell {
    fn rung(&self) -> impl Future<Output = ()> {
        poll_fn(|cx| {
            self.listener.register(cx.waker());
            if self.rang.load(Ordering::SeqCst) { Poll::Ready(()) } else { Poll::Pending }
        })
    }
}

/// A call can be polled in one task, and then moved to another.
pub async fn a_timer_wakes_its_latest_waker<R: Runtime + Clone>(on: &Contract<R>) -> Checked {
    let (deadline, mut timer) = (on.runtime.now() + 2 * STEP, pin!(on.runtime.timer()));
    let latest = Arc::<Bell>::default();
    for waker in [Waker::noop().clone(), Waker::from(latest.clone())] {
        if timer.as_mut().poll_until(&mut Context::from_waker(&waker), deadline).is_ready() {
            return on.is_now(deadline, 1);
        }
    }
    on.poll_for(AGES, latest.rung()).await.ok_or("it was never woken".into())
}

/// Or a finished task's memory is held until its time limit would have run out.
pub async fn a_dropped_timer_releases_its_waker<R: Runtime + Clone>(on: &Contract<R>) -> Checked {
    let (bell, mut timer) = (Arc::<Bell>::default(), Box::pin(on.runtime.timer()));
    let waker = Waker::from(bell.clone());
    let polled = timer.as_mut().poll_until(&mut Context::from_waker(&waker), on.runtime.now() + AGES);
    same(polled, Poll::Pending)?;
    drop((waker, timer));
    // A runtime may put the work off until it next looks at its timers.
    for _ in 0..100 {
        if Arc::strong_count(&bell) == 1 {
            return Ok(());
        }
        on.sleep(STEP).await;
    }
    Err("it was still held after 100 other timers had fired".into())
}
