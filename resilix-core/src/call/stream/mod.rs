//! Streaming calls. The executor runs one as a call whose answer is its first item, and whose
//! attempt stays in place, with its permit, to give the rest.

mod items;
mod opening;
mod watch;

use core::time::Duration;

use futures_core::Stream;
pub use items::CallStream;
use opening::FirstItem;
pub use opening::{NextItem, Open, StreamHandle};

use super::flow::Flow;
use super::judge::ByResult;
use super::operation::{Operation, Single};
use super::{Attempt, Call};
use crate::pipeline::{Handle, Host, Pipeline, TimerOf};
use crate::time::{Runtime, Span};

/// The call gives a [`CallStream`], through [`into_stream`](Call::into_stream).
#[derive(Debug)]
pub struct Streaming;

impl<H: Handle> Pipeline<H> {
    /// Makes a streaming call. `op` opens a stream of results each time that it is called. Set the
    /// call's options, and end with [`into_stream`](Call::into_stream).
    ///
    /// An attempt lasts until its first item. Until then the call retries, hedges and falls back
    /// like any other, and afterwards never, so no item is delivered twice. Classifiers and cost
    /// meters see every item, as `Ok(Some(item))`, and the end, as `Ok(None)`.
    #[allow(clippy::type_complexity, reason = "a call's type records its options")]
    pub fn stream<'a, F, Fut, S, T, E>(
        &self,
        op: F,
    ) -> Call<'a, StreamHandle<H>, Single<Open<F>, NextItem<Fut, S>>, ByResult, (), (), (), (), Streaming>
    where
        F: FnMut(Attempt) -> Fut,
        Fut: Future<Output = Result<S, E>>,
        S: Stream<Item = Result<T, E>>,
    {
        Call::new(StreamHandle::new(self.0.clone()), Single::new(Open(op)), Streaming)
    }
}

impl<H: Handle, O, C, A, X, F, const N: usize> Call<'_, StreamHandle<H>, O, C, A, X, (), F, Streaming, N> {
    /// How long the consumer waits for an item before the stream fails with
    /// [`IdleTimeout`](crate::ErrorKind::IdleTimeout). The wait starts when it asks for an item and
    /// finds none, so a slow consumer is not an idle upstream.
    ///
    /// The default is the pipeline's `attempt_timeout`, or else its `timeout`. The first item is
    /// subject to `attempt_timeout`, or to this limit if the pipeline has none.
    pub fn idle_timeout(mut self, limit: Duration) -> Self {
        self.terms.handle.idle = Span::of(limit);
        self
    }

    /// The limit on the whole stream, from its first poll, in place of the pipeline's `timeout`. It
    /// may be longer than that, which then limits each attempt's wait for its first item.
    pub fn total_timeout(mut self, limit: Duration) -> Self {
        self.terms.handle.total = Span::of(limit);
        self
    }

    /// Gives the stream, which starts the call when it is first polled. It owns a clone of the
    /// pipeline, so it is `'static` if the operation and the options are.
    #[allow(clippy::type_complexity, reason = "a call's type records its options")]
    pub fn into_stream<T, E>(
        self,
    ) -> CallStream<H, Flow<StreamHandle<H>, O, Option<T>, E, C, A, X, (), F, FirstItem, N>, TimerOf<H>>
    where
        O: Operation<StreamHandle<H>, Value = Option<T>, Error = E>,
    {
        let timer = self.terms.handle.host().runtime().timer();
        CallStream::new(self.map_shape(|_| FirstItem::new()).into_flow(), timer)
    }
}
