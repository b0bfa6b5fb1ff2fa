//! The right to load one key.

use std::sync::Arc;
use std::time::Duration;

use redis::RedisResult;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};

use super::script::{Keys, action, millis, token};
use crate::link::{Link, within};

/// How long the lease of a process that has died keeps others waiting.
const LIFE: Duration = Duration::from_secs(3);
const RENEWAL_INTERVAL: Duration = Duration::from_secs(1);

/// The right to load one key, among all processes. It is renewed until its term ends, and dropping
/// it releases it.
#[derive(Debug)]
pub struct Lease {
    pub(super) token: String,
    ended: oneshot::Sender<()>,
}

impl Lease {
    /// Gives `None` if another process holds it.
    pub(super) async fn take(link: &Arc<Link>, keys: Keys, term: Duration) -> RedisResult<Option<Self>> {
        let ((ended, on_end), token) = (oneshot::channel(), token());
        let mut script = action("lease", &keys);
        script.arg(&token).arg(millis(term.min(LIFE))).arg(millis(term));
        // Before the request, which may be granted after this future is dropped.
        link.runtime.spawn(tend(link.clone(), keys, token.clone(), term, on_end));
        let lease = Self { token, ended };
        if link.run(&script).await? {
            return Ok(Some(lease));
        }
        lease.forget();
        Ok(None)
    }

    /// For a lease that Redis does not have.
    pub(super) fn forget(self) {
        _ = self.ended.send(());
    }
}

/// Errors need no handling, since a lease that is not renewed or released lapses.
async fn tend(link: Arc<Link>, keys: Keys, token: String, term: Duration, mut on_end: oneshot::Receiver<()>) {
    let began = Instant::now();
    loop {
        let ended = timeout(RENEWAL_INTERVAL, &mut on_end).await;
        let left = term.saturating_sub(began.elapsed());
        if matches!(ended, Ok(Ok(()))) || left.is_zero() {
            return;
        }
        let dropped = ended.is_ok();
        let mut script = action(if dropped { "release" } else { "renew" }, &keys);
        _ = within(RENEWAL_INTERVAL, link.run::<()>(script.arg(&token).arg(millis(left.min(LIFE))))).await;
        if dropped {
            return;
        }
    }
}
