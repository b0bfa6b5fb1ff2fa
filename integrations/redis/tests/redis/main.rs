//! `integrations/test-with-servers` runs the tests in `with_redis`.

mod answers;
mod with_redis;
mod without_redis;

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use resilix_tokio::{Attempt, Event, EventKind, Observer};

const MS: Duration = Duration::from_millis(1);

async fn ok(_: Attempt) -> Result<u32, Infallible> {
    Ok(1)
}

/// An observer that keeps every event.
#[derive(Clone, Default)]
struct Seen(Arc<Mutex<Vec<EventKind>>>);

impl Observer for Seen {
    fn observe(&self, event: &Event<'_>) {
        self.0.lock().unwrap().push(event.kind);
    }
}

impl Seen {
    fn take(&self) -> Vec<EventKind> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    /// Since it was last asked.
    fn store_failed(&self) -> bool {
        self.take().contains(&EventKind::StoreFailed)
    }
}
