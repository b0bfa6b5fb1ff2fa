//! What a caller can say about one request.

use std::num::NonZeroU32;
use std::time::Duration;

use http::Method;
use resilix_core::call::Call;
use resilix_core::pipeline::Handle;
use resilix_core::policy::Request;
use resilix_core::{Priority, Tenant};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Repeat {
    Unsaid,
    Idempotent,
    AtMostOnce,
    Never,
}

/// The options of one request. With none it is critical, costs 1, and is repeated only if its
/// method is idempotent or it provably was not sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Options {
    priority: Priority,
    /// A fingerprint, so that a tenant's name need be neither copied nor borrowed.
    tenant: Option<NonZeroU32>,
    cost: u32,
    deadline: Option<Duration>,
    repeat: Repeat,
    hedge: bool,
    hold: bool,
}

impl Options {
    /// No options.
    #[inline]
    pub const fn new() -> Self {
        let (priority, repeat) = (Priority::Critical, Repeat::Unsaid);
        Self { priority, tenant: None, cost: 1, deadline: None, repeat, hedge: false, hold: false }
    }

    /// How much the request matters when there is not room for all.
    pub const fn priority(mut self, priority: Priority) -> Self {
        self.priority = priority;
        self
    }

    /// Whose request it is, as a string or an integer. Under pressure the tenant furthest above an
    /// equal share is shed first.
    pub fn tenant<'a>(mut self, tenant: impl Into<Tenant<'a>>) -> Self {
        self.tenant = Request::new().with_tenant(tenant).tenant;
        self
    }

    /// What each attempt takes from the rate limit.
    pub const fn cost(mut self, cost: u32) -> Self {
        self.cost = cost;
        self
    }

    /// How long the caller waits for a response, over all attempts. It can shorten the pipeline's
    /// limits and never lengthens them; of several, the shortest holds.
    pub fn deadline(mut self, within: impl Into<Option<Duration>>) -> Self {
        self.deadline = self.deadline.into_iter().chain(within.into()).min();
        self
    }

    /// Declares that sending the request more than once is harmless, whatever its method.
    #[inline]
    pub const fn idempotent(mut self) -> Self {
        self.repeat = Repeat::Idempotent;
        self
    }

    /// Never repeats or hedges the request, whatever its method, unless it provably was not sent.
    pub const fn at_most_once(mut self) -> Self {
        self.repeat = Repeat::AtMostOnce;
        self
    }

    /// Makes one attempt at most, even if it provably was not sent.
    #[inline]
    pub const fn no_retry(mut self) -> Self {
        self.repeat = Repeat::Never;
        self
    }

    /// Sends a second attempt if the first is slow, provided that the request is idempotent and its
    /// body can be sent again.
    pub const fn hedge(mut self) -> Self {
        self.hedge = true;
        self
    }

    /// Keeps the request's permits until the response's body ends or is dropped, and counts a body
    /// that breaks off as a failure. Servers and gRPC clients always do.
    pub const fn hold_body(mut self) -> Self {
        self.hold = true;
        self
    }

    /// For integrations: declares the request idempotent if `method` is and the caller has not said.
    #[inline]
    pub fn for_method(self, method: &Method) -> Self {
        if self.repeat == Repeat::Unsaid && method.is_idempotent() { self.idempotent() } else { self }
    }

    /// For integrations: whether [`hold_body`](Self::hold_body) is set.
    #[inline]
    pub const fn holds_body(&self) -> bool {
        self.hold
    }

    /// For integrations: whether the request may be sent again after an attempt that may have run.
    #[inline]
    pub const fn is_idempotent(&self) -> bool {
        matches!(self.repeat, Repeat::Idempotent)
    }

    /// For integrations: whether there could be a second attempt, which needs a copy of the request.
    #[inline]
    pub const fn may_retry(&self) -> bool {
        !matches!(self.repeat, Repeat::Never)
    }

    /// For integrations: whether the request is to be hedged.
    #[inline]
    pub const fn hedges(&self) -> bool {
        self.hedge && self.is_idempotent()
    }

    /// For integrations: gives `call` these options, short of hedging it. It must have been declared
    /// `idempotent`, which this takes back if the request is not. See also [`start`](Self::start).
    #[inline]
    pub fn apply<H: Handle, O, C, R>(&self, call: Unstarted<H, O, C, R>) -> Unstarted<H, O, C, R> {
        let mut call = call.priority(self.priority).cost(self.cost).deadline(self.deadline);
        if let Some(tenant) = self.tenant {
            call = call.tenant(tenant.get());
        }
        match self.repeat {
            Repeat::Idempotent => call,
            Repeat::Unsaid | Repeat::AtMostOnce => call.at_most_once(),
            Repeat::Never => call.no_retry(),
        }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}

/// A call of operation `O`, with classifier `C` and form of result `R`.
pub(crate) type Unstarted<H, O, C, R> = Call<'static, H, O, C, (), (), (), (), R>;
