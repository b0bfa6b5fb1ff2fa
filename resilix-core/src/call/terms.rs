//! What a caller has asked of a call that has not begun.

use crate::policy::Request;
use crate::time::Instant;
use crate::{ErrorKind, TraceId};

/// What the caller has said about repeating the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Repeat {
    Unsaid,
    Idempotent,
    AtMostOnce,
    /// Not even after an attempt that was unsent.
    Never,
}

/// A builder holds these and not a run, which is larger, and has a `Drop` that makes the compiler
/// copy it whole from one option to the next.
#[derive(Debug)]
pub(crate) struct Terms<H> {
    pub(crate) handle: H,
    pub(crate) request: Request,
    pub(crate) trace_id: TraceId,
    pub(crate) repeat: Repeat,
    /// Whether it serves a client, who may leave for reasons of its own.
    pub(crate) inbound: bool,
    /// Why the call cannot be made at all.
    pub(crate) fault: Option<ErrorKind>,
    pub(crate) deadline: Instant,
}

impl<H> Terms<H> {
    #[inline(always)]
    pub(crate) const fn new(handle: H) -> Self {
        Self {
            handle,
            request: Request::new(),
            trace_id: TraceId::NONE,
            repeat: Repeat::Unsaid,
            inbound: false,
            fault: None,
            deadline: Instant::NEVER,
        }
    }
}
