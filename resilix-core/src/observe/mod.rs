//! Watching a pipeline: events as they happen, and counts of them.

mod event;
mod metrics;

pub use event::{Ending, Event, EventKind, Source, TraceId};
pub use metrics::{Counts, Metrics};

/// Receives a pipeline's events, on the calling task and outside every lock.
///
/// Closures that take `&Event`, pairs of observers and `Arc`s are observers.
pub trait Observer {
    /// Called for each event. It should return quickly.
    fn observe(&self, event: &Event<'_>);

    /// While this is false no event is built, and no clock is read for one.
    #[inline]
    fn is_enabled(&self) -> bool {
        true
    }
}

impl Observer for () {
    #[inline]
    fn observe(&self, _: &Event<'_>) {}

    #[inline]
    fn is_enabled(&self) -> bool {
        false
    }
}

impl<F: Fn(&Event<'_>)> Observer for F {
    #[inline]
    fn observe(&self, event: &Event<'_>) {
        self(event);
    }
}

impl<A: Observer, B: Observer> Observer for (A, B) {
    #[inline]
    fn observe(&self, event: &Event<'_>) {
        self.0.observe(event);
        self.1.observe(event);
    }

    #[inline]
    fn is_enabled(&self) -> bool {
        self.0.is_enabled() || self.1.is_enabled()
    }
}

#[cfg(feature = "std")]
impl<O: Observer + ?Sized> Observer for std::sync::Arc<O> {
    #[inline]
    fn observe(&self, event: &Event<'_>) {
        (**self).observe(event);
    }

    #[inline]
    fn is_enabled(&self) -> bool {
        (**self).is_enabled()
    }
}
