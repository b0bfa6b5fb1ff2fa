//! `sync` on loom's primitives, so that the models run the code that ships.
//!
//! Our constructors are `const` and loom's are not, so each type here finds its loom object when it
//! is first used.

mod atomic;

use core::cell::Cell;
use std::sync::{Mutex, PoisonError};

pub(crate) use atomic::{AtomicBool, AtomicU32, AtomicU64};
pub(crate) use portable_atomic::Ordering;

/// Loom's own stacks are too small for a pipeline in a debug build.
const STACK_WORDS: usize = 1 << 17;
const PREEMPTIONS: usize = 2;

/// Where the words that each thread has (see `shards`) stand when a model starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Layout {
    NotYetMade,
    OneEach,
    Shared,
}

std::thread_local! {
    /// Loom runs all the threads of a model on one real thread.
    static LAYOUT: Cell<Layout> = const { Cell::new(Layout::NotYetMade) };
}

loom::thread_local! {
    static SIDE: Cell<usize> = Cell::new(0);
}

/// Runs `body` under each layout, in every schedule with up to `LOOM_MAX_PREEMPTIONS` preemptions.
pub(crate) fn model(body: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(PREEMPTIONS);
    builder.max_branches = 10_000;
    for layout in [Layout::NotYetMade, Layout::OneEach, Layout::Shared] {
        std::println!("layout: {layout:?}");
        LAYOUT.set(layout);
        builder.check(move || {
            atomic::register();
            spawn(body).join().unwrap();
        });
    }
}

/// Runs `there` on a new thread while `here` runs on this one.
pub(crate) fn race<A: Send + 'static, B>(
    there: impl FnOnce() -> A + Send + 'static,
    here: impl FnOnce() -> B,
) -> (A, B) {
    let thread = spawn(|| {
        SIDE.with(|side| side.set(1));
        there()
    });
    let here = here();
    (thread.join().unwrap(), here)
}

fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> loom::thread::JoinHandle<T> {
    loom::thread::Builder::new().stack_size(STACK_WORDS).spawn(work).unwrap()
}

/// 1 on the thread that a [`race`] started, and 0 on the other.
fn side() -> usize {
    SIDE.with(Cell::get)
}

pub(crate) fn thread_index() -> usize {
    if LAYOUT.get() == Layout::Shared { 0 } else { side() }
}

#[derive(Debug)]
pub(crate) struct Lock<T> {
    turn: std::sync::OnceLock<loom::sync::Mutex<()>>,
    /// Never contended, since only the holder of `turn` takes it.
    value: Mutex<T>,
}

impl<T> Lock<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self { turn: std::sync::OnceLock::new(), value: Mutex::new(value) }
    }

    pub(crate) fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let _turn = self.turn.get_or_init(Default::default).lock().unwrap_or_else(PoisonError::into_inner);
        work(&mut self.value.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// Orders memory as the standard one does: `get` is only an acquiring load.
#[derive(Debug)]
pub(crate) struct OnceLock<T> {
    made: AtomicBool,
    making: Lock<()>,
    value: std::sync::OnceLock<T>,
}

impl<T: Default> OnceLock<T> {
    pub(crate) const fn new() -> Self {
        Self { made: AtomicBool::new(false), making: Lock::new(()), value: std::sync::OnceLock::new() }
    }

    pub(crate) fn get(&self) -> Option<&T> {
        let made = LAYOUT.get() != Layout::NotYetMade || self.made.load(Ordering::Acquire);
        made.then(|| self.value.get_or_init(T::default))
    }

    pub(crate) fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        self.get().unwrap_or_else(|| {
            self.making.with(|()| {
                let value = self.value.get_or_init(make);
                self.made.store(true, Ordering::Release);
                value
            })
        })
    }
}
