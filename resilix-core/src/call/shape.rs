//! The form in which a caller gets a call's result.

use core::time::Duration;

use super::front::Ended;
use super::run::{Now, Run};
use crate::pipeline::Handle;
use crate::policy::TrueCosts;
use crate::{Error, Source, TraceId};

pub trait Shape<H: Handle, T, E, const N: usize> {
    type Output;

    /// Whether the output needs the call's start time.
    const TIMED: bool = false;
    /// Whether the output needs a trace id.
    const TRACED: bool = false;
    /// Whether an attempt that answers `Ok` keeps its permit.
    const HOLDS: bool = false;

    /// Where the true costs of that attempt wait until it is settled.
    #[inline(always)]
    fn held_costs(&mut self) -> Option<&mut TrueCosts> {
        None
    }

    /// Finishes the run, or takes it over.
    fn shape(&mut self, ended: Ended<T, E, N>, run: &mut Run<H>, now: &mut Now) -> Self::Output;
}

/// The call gives its result.
#[derive(Debug)]
pub struct Plain;

impl<H: Handle, T, E, const N: usize> Shape<H, T, E, N> for Plain {
    type Output = Result<T, Error<E, N>>;

    #[inline]
    fn shape(&mut self, ended: Ended<T, E, N>, run: &mut Run<H>, now: &mut Now) -> Self::Output {
        run.finish(ended.ending(), now);
        ended.result
    }
}

/// The call gives a [`Report`].
#[derive(Debug)]
pub struct Reporting;

/// A call's result, with how it came about.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use = "the call may have failed"]
pub struct Report<T, E, const N: usize = 0> {
    /// What the call would have given.
    pub result: Result<T, Error<E, N>>,
    /// How many attempts this call started, hedges included. It is zero for a cache hit.
    pub attempts: u32,
    /// From its first poll, waits included.
    pub elapsed: Duration,
    /// Where the result came from.
    pub source: Source,
    /// How long the cache has had the value, if that is where it came from.
    pub age: Option<Duration>,
    /// The caller's trace id, or the one that was made for the call.
    pub trace_id: TraceId,
}

impl<H: Handle, T, E, const N: usize> Shape<H, T, E, N> for Reporting {
    type Output = Report<T, E, N>;

    const TIMED: bool = true;
    const TRACED: bool = true;

    fn shape(&mut self, ended: Ended<T, E, N>, run: &mut Run<H>, now: &mut Now) -> Self::Output {
        run.finish(ended.ending(), now);
        Report {
            result: ended.result,
            attempts: run.attempts,
            elapsed: run.elapsed(now).duration(),
            source: ended.source,
            age: ended.age.finite(),
            trace_id: run.trace_id,
        }
    }
}
