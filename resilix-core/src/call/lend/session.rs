//! An attempt in two steps, each lent the state: connecting, and using the connection.

use core::pin::Pin;
use core::task::{Context, Poll, Waker, ready};

use pin_project::pin_project;

use super::{Borrower, Lent};
use crate::call::operation::{Operation, Side, poll_slot};
use crate::call::run::{Link, Now, Run};
use crate::call::{Attempt, Halt};
use crate::pipeline::Handle;
use crate::time::Span;

const DEFAULT_STABLE_AFTER: Span = Span::secs(10);

/// The step that uses the connection which a [`Lent`] operation has made.
#[pin_project]
#[derive(Debug)]
pub struct Session<G, GFut> {
    #[pin]
    running: Option<GFut>,
    serve: G,
    stable_after: Span,
    link: Link,
}

impl<G, GFut> Borrower for Session<G, GFut> {
    fn stop(self: Pin<&mut Self>) {
        let mut this = self.project();
        this.running.set(None);
        *this.link = Link::Down;
    }
}

impl<'s, S: ?Sized, F, Fut> Lent<'s, S, F, Fut> {
    pub(crate) fn serving<Connection, G, GFut, T, E>(self, serve: G) -> Lent<'s, S, F, Fut, Session<G, GFut>>
    where
        G: AsyncFnMut(&mut S, Connection) -> Result<T, E>,
    {
        let beside = Session { running: None, serve, stable_after: DEFAULT_STABLE_AFTER, link: Link::Down };
        Lent { running: None, beside, op: self.op, state: self.state }
    }
}

impl<S: ?Sized, F, Fut, G, GFut> Lent<'_, S, F, Fut, Session<G, GFut>> {
    pub(crate) fn set_stable_after(&mut self, time: Span) {
        self.beside.stable_after = time;
    }
}

impl<'s, H: Handle, S: ?Sized, F, Fut, Connection, G, GFut, T, E> Operation<H>
    for Lent<'s, S, F, Fut, Session<G, GFut>>
where
    F: FnMut(&'s mut S, Attempt) -> Fut,
    Fut: Future<Output = Result<Connection, E>>,
    G: FnMut(&'s mut S, Connection) -> GFut,
    GFut: Future<Output = Result<T, E>>,
{
    type Value = T;
    type Error = E;

    fn admit(run: &mut Run<H>, waker: &Waker, now: &mut Now) -> Result<(), Halt> {
        run.poll_admit_connection(waker, now)
    }

    fn start(self: Pin<&mut Self>, _: Side, attempt: Attempt) {
        self.start_attempt(attempt);
    }

    fn poll(mut self: Pin<&mut Self>, _: Side, cx: &mut Context<'_>) -> Poll<Result<T, E>> {
        if self.running.is_some() {
            let connection = ready!(poll_slot(self.as_mut().project().running, cx))?;
            let state = self.as_mut().lend();
            let mut session = self.as_mut().project().beside.project();
            session.running.set(Some((session.serve)(state, connection)));
            *session.link = Link::Made;
        }
        poll_slot(self.project().beside.project().running, cx)
    }

    fn polled(self: Pin<&mut Self>, run: &mut Run<H>, now: &mut Now) {
        let session = self.project().beside.project();
        run.follow_link(session.link, *session.stable_after, now);
    }

    fn stop(self: Pin<&mut Self>, _: Side) {
        self.end_loan();
    }
}
