//! Keeping a request's body for another attempt.

use std::collections::VecDeque;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use bytes::{Buf, Bytes};
use http_body::{Body, Frame, SizeHint};

use crate::sender::SENT_ONCE;

/// Reading ahead stops after this many bytes or chunks.
const MOST_BYTES: usize = 256 * 1024;
const MOST_CHUNKS: usize = 256;

/// How to get a body of type `B` for each attempt.
pub(super) enum Copying<B: Body> {
    Clone(fn(&B) -> B),
    Buffer { read_ahead: fn(B) -> Buffered<B>, wrap: fn(Buffered<B>) -> B },
}

impl<B: Body> Clone for Copying<B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B: Body> Copy for Copying<B> {}

/// One request's body.
pub(super) enum Payload<B: Body> {
    Once(Option<B>),
    Cloned(B, fn(&B) -> B),
    Whole(VecDeque<Bytes>, fn(Buffered<B>) -> B),
}

impl<B: Body> Payload<B> {
    pub(super) fn new(body: B, copying: Option<Copying<B>>) -> Self {
        match copying {
            None => Self::Once(Some(body)),
            Some(Copying::Clone(clone)) => Self::Cloned(body, clone),
            Some(Copying::Buffer { read_ahead, wrap }) => match read_ahead(body) {
                Buffered { chunks, interruption: None, rest: None } => Self::Whole(chunks, wrap),
                unfinished => Self::Once(Some(wrap(unfinished))),
            },
        }
    }

    pub(super) fn can_repeat(&self) -> bool {
        !matches!(self, Self::Once(_))
    }

    pub(super) fn next(&mut self) -> B {
        match self {
            Self::Once(body) => body.take().expect(SENT_ONCE),
            Self::Cloned(body, clone) => clone(body),
            Self::Whole(chunks, wrap) => {
                wrap(Buffered { chunks: chunks.clone(), interruption: None, rest: None })
            }
        }
    }
}

/// What was read ahead of a request's body `B`, and then the rest of it. See
/// [`ClientLayer::boxed`](super::ClientLayer::boxed).
pub struct Buffered<B: Body> {
    chunks: VecDeque<Bytes>,
    /// Trailers or an error that came after the chunks.
    interruption: Option<Result<Frame<Bytes>, B::Error>>,
    rest: Option<B>,
}

// Nothing in it is ever pinned in place.
impl<B: Body> Unpin for Buffered<B> {}

impl<B: Body + Unpin> Buffered<B> {
    /// Takes what `body` has ready. It never waits, since a stream may be waiting for the response.
    pub(super) fn read_ahead(body: B) -> Self {
        let mut read = Self { chunks: VecDeque::new(), interruption: None, rest: Some(body) };
        let (cx, mut bytes) = (&mut Context::from_waker(Waker::noop()), 0);
        while bytes <= MOST_BYTES && read.chunks.len() < MOST_CHUNKS && read.interruption.is_none() {
            let Poll::Ready(Some(frame)) = read.poll_rest(cx) else { break };
            match frame.map(Frame::into_data) {
                Ok(Ok(chunk)) => {
                    bytes += chunk.len();
                    read.chunks.push_back(chunk);
                }
                Ok(Err(trailers)) => read.interruption = Some(Ok(trailers)),
                Err(error) => read.interruption = Some(Err(error)),
            }
        }
        read.rest.take_if(|rest| rest.is_end_stream());
        read
    }

    fn poll_rest(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        let next = self.rest.as_mut().map_or(Poll::Ready(None), |rest| Pin::new(rest).poll_frame(cx));
        if matches!(next, Poll::Ready(None)) {
            self.rest = None;
        }
        next.map_ok(|frame| frame.map_data(|mut data| data.copy_to_bytes(data.remaining())))
    }
}

impl<B: Body + Unpin> Body for Buffered<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        match self.chunks.pop_front().map(|chunk| Ok(Frame::data(chunk))).or_else(|| self.interruption.take())
        {
            Some(frame) => Poll::Ready(Some(frame)),
            None => self.poll_rest(cx),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.chunks.is_empty()
            && self.interruption.is_none()
            && self.rest.as_ref().is_none_or(B::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        let read = self.chunks.iter().map(|chunk| chunk.len() as u64).sum::<u64>();
        // With a known length, HTTP/1 would send neither trailers nor a sign that the body failed.
        let rest = match (&self.interruption, &self.rest) {
            (Some(_), _) => SizeHint::new(),
            (None, Some(rest)) => rest.size_hint(),
            (None, None) => SizeHint::with_exact(0),
        };
        let mut whole = SizeHint::new();
        whole.set_lower(rest.lower().saturating_add(read));
        if let Some(upper) = rest.upper() {
            whole.set_upper(upper.saturating_add(read));
        }
        whole
    }
}

impl<B: Body> std::fmt::Debug for Buffered<B> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Buffered").field("chunks", &self.chunks.len()).finish_non_exhaustive()
    }
}
