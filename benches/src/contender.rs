//! One library's way of making a case's call, on a plain thread or in a tokio task.

use std::pin::{Pin, pin};
use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use core_affinity::CoreId;

/// What each thread took for its share of a batch, and what it allocated.
#[derive(Clone, Copy, Debug, Default)]
pub struct Batch {
    pub elapsed: Duration,
    pub allocations: u64,
}

/// Makes a batch of calls on each of some threads.
pub struct Contender {
    pub name: &'static str,
    run: Box<dyn Fn(usize, u64) -> Vec<Batch>>,
}

/// Where a batch's threads meet, so that they run at the same time on different cores.
struct Start {
    cores: Mutex<Vec<CoreId>>,
    barrier: Barrier,
}

impl Start {
    fn new(threads: usize) -> Self {
        Self {
            cores: Mutex::new(core_affinity::get_core_ids().unwrap_or_default()),
            barrier: Barrier::new(threads),
        }
    }
}

/// Waits for the other threads, and then times `work`.
fn timed(start: &Start, work: impl FnOnce()) -> Batch {
    let core = start.cores.lock().unwrap().pop();
    core.map(core_affinity::set_for_current);
    start.barrier.wait();
    let began = Instant::now();
    let allocations = allocation_counter::measure(work).count_total;
    Batch { elapsed: began.elapsed(), allocations }
}

impl Contender {
    /// `batch(calls)` runs on each thread, and makes that many calls.
    pub fn on_threads(name: &'static str, batch: impl Fn(u64) + Sync + 'static) -> Self {
        let run = move |threads, calls| {
            let start = Start::new(threads);
            std::thread::scope(|scope| {
                let warmed_up = || {
                    batch(WARM_UP);
                    timed(&start, || batch(calls))
                };
                let workers: Vec<_> = (0..threads).map(|_| scope.spawn(warmed_up)).collect();
                workers.into_iter().map(|worker| worker.join().expect("the batch panicked")).collect()
            })
        };
        Self { name, run: Box::new(run) }
    }

    /// `batch(calls)` runs in one task on each worker of a tokio runtime. It is polled again in
    /// place whenever it is pending, with the task's real waker, so the scheduler is not timed.
    pub fn on_tokio<F: Future<Output = ()>>(
        name: &'static str,
        batch: impl Fn(u64) -> F + Send + Sync + 'static,
    ) -> Self {
        let batch = share(batch);
        Self::in_tasks(name, move |_| move |calls, cx| spin(batch(calls), cx))
    }

    /// As [`on_tokio`](Self::on_tokio), for a batch that polls for itself. `prepare` is not timed.
    pub fn in_tasks<B: FnMut(u64, &mut Context<'_>)>(
        name: &'static str,
        prepare: impl Fn(&mut Context<'_>) -> B + Send + Sync + 'static,
    ) -> Self {
        let prepare = share(prepare);
        let run = move |threads, calls| {
            let runtime =
                tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build();
            let runtime = runtime.expect("a tokio runtime");
            expect_an_earlier_timer(&runtime);
            let start = Arc::new(Start::new(threads));
            let tasks: Vec<_> = (0..threads)
                .map(|_| {
                    let (start, (began, beginning)) = (start.clone(), mpsc::channel());
                    let task =
                        runtime.spawn(tokio::task::coop::unconstrained(std::future::poll_fn(move |cx| {
                            began.send(()).expect("the spawner waits for this");
                            let mut batch = prepare(cx);
                            batch(WARM_UP, cx);
                            Poll::Ready(timed(&start, || batch(calls, cx)))
                        })));
                    // Tasks spawned together can be left to one worker, where they would never meet.
                    beginning.recv().expect("the task begins");
                    task
                })
                .collect();
            tasks.into_iter().map(|task| runtime.block_on(task).expect("the batch panicked")).collect()
        };
        Self { name, run: Box::new(run) }
    }

    pub fn run(&self, threads: usize, calls: u64) -> Vec<Batch> {
        (self.run)(threads, calls)
    }
}

/// A busy service always has a timer due before a new call's. With none, each of tokio's own would
/// cost a system call to wake the driver, which would flatter us.
fn expect_an_earlier_timer(runtime: &tokio::runtime::Runtime) {
    runtime.spawn(async { tokio::time::sleep(Duration::from_secs(5)).await });
    runtime.block_on(async { tokio::time::sleep(Duration::from_millis(1)).await });
}

/// Calls that fill a new thread's pools before it is timed.
const WARM_UP: u64 = 100;

/// Polls a future until it is ready.
pub fn spin(future: impl Future<Output = ()>, cx: &mut Context<'_>) {
    let mut future = pin!(future);
    while future.as_mut().poll(cx).is_pending() {}
}

/// Gives a case's state the life of the process, so that every thread can borrow it.
pub fn share<T>(state: T) -> &'static T {
    Box::leak(Box::new(state))
}

/// A contender that evaluates `$call`, which may await, once for each call.
macro_rules! each_on_tokio {
    ($name:expr, $call:expr) => {
        $crate::contender::Contender::on_tokio($name, move |calls| async move {
            for _ in 0..calls {
                let _ = std::hint::black_box($call);
            }
        })
    };
}

/// A contender that evaluates `$call` once for each call, which is numbered `$index`.
macro_rules! each_on_threads {
    ($name:expr, |$index:pat_param| $call:expr) => {
        $crate::contender::Contender::on_threads($name, move |calls| {
            for $index in 0..calls {
                let _ = std::hint::black_box($call);
            }
        })
    };
}

pub(crate) use {each_on_threads, each_on_tokio};

/// An operation that is pending some number of times, as real I/O is, and then gives its result.
pub struct Work {
    pending: u8,
    result: Result<u64, Failed>,
}

#[derive(Clone, Copy, Debug)]
pub struct Failed;

impl Work {
    #[inline]
    pub fn new(pending: u8, result: Result<u64, Failed>) -> Self {
        Self { pending: std::hint::black_box(pending), result: std::hint::black_box(result) }
    }
}

impl Future for Work {
    type Output = Result<u64, Failed>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Self::Output> {
        let Some(left) = self.pending.checked_sub(1) else { return Poll::Ready(self.result) };
        self.pending = left;
        Poll::Pending
    }
}

impl std::fmt::Display for Failed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("failed")
    }
}

impl std::error::Error for Failed {}
