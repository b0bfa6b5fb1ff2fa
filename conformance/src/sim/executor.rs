//! Polls tasks in the order in which they are woken, and moves the clock when none is.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use super::crowd::Crowd;
use super::world::World;
use crate::panics;

/// Tasks that take this many turns with no wait for a timer are spinning.
const MOST_TURNS: u32 = 1_000_000;

/// Runs `main` to its end on virtual time, and drops any tasks that are left.
///
/// # Panics
/// With a message that names the seed, if a task panics, if every task waits and no timer is set,
/// or if tasks keep waking and never let time pass.
#[track_caller]
pub fn run<F: IntoFuture>(seed: u64, main: F) -> F::Output {
    match try_run(seed, main) {
        Ok(output) => output,
        Err(failure) => panic!("{failure}"),
    }
}

pub(crate) fn try_run<F: IntoFuture>(seed: u64, main: F) -> Result<F::Output, String> {
    World::enter(seed, || {
        panics::catch(|| drive(main.into_future()))
            .flatten()
            .map_err(|cause| format!("the simulation with seed {seed} failed at {:?}: {cause}", super::now()))
    })
}

fn drive<F: Future>(main: F) -> Result<F::Output, String> {
    let (mut main, mut tasks) = (pin!(main), Crowd::new());
    let ((main_woken, main_waker), (tasks_woken, tasks_waker)) = (Woken::new(), Woken::new());
    let mut turns = 0;
    loop {
        if main_woken.take()
            && let Poll::Ready(output) = main.as_mut().poll(&mut Context::from_waker(&main_waker))
        {
            return Ok(output);
        }
        let spawned = World::with(|world| std::mem::take(&mut world.spawned));
        if tasks_woken.take() || !spawned.is_empty() {
            spawned.into_iter().for_each(|task| tasks.push(task));
            tasks.poll(&mut Context::from_waker(&tasks_waker), |()| {});
        } else if !main_woken.is_set() {
            World::with(World::skip_ahead).ok_or("it hangs: every task waits, and no timer is set")?;
            World::ring_alarms();
            turns = 0;
        }
        turns += 1;
        if turns == MOST_TURNS {
            return Err("it spins: tasks keep waking, and never let time pass".into());
        }
    }
}

struct Woken(AtomicBool);

impl Woken {
    fn new() -> (Arc<Self>, Waker) {
        let woken = Arc::new(Self(AtomicBool::new(true)));
        (woken.clone(), woken.into())
    }

    fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    fn take(&self) -> bool {
        let woken = self.is_set();
        self.0.store(false, Ordering::Relaxed);
        woken
    }
}

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}
