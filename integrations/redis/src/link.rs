//! One connection, and the task that checks and replaces it.
//!
//! The client's own `ConnectionManager` makes commands wait while it reconnects, and keeps a
//! connection that has gone silent or now leads to a replica.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, FromRedisValue, RedisResult, ScriptInvocation};
use tokio::runtime::Handle;
use tokio::sync::{Notify, watch};
use tokio::task::JoinHandle;
use tokio::time::sleep;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const PROBE_TIMEOUT: Duration = Duration::from_millis(500);
pub(crate) const RECHECK_INTERVAL: Duration = Duration::from_millis(250);

/// `None` until the first try at connecting ends.
type State = Option<RedisResult<MultiplexedConnection>>;

pub(crate) struct Link {
    pub(crate) runtime: Handle,
    state: watch::Receiver<State>,
    doubts: Arc<Notify>,
    _keeper: Task,
}

/// A task that ends with its owner.
#[derive(Debug)]
pub(crate) struct Task(pub(crate) JoinHandle<()>);

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Has the connection checked, unless a command on it is answered. Callers bound a command by
/// dropping it, so this is also how silence is noticed.
struct Doubt<'a>(&'a Notify);

impl Drop for Doubt<'_> {
    fn drop(&mut self) {
        self.0.notify_one();
    }
}

impl Link {
    /// `probe_key` is a key that is never set.
    pub(crate) fn new(client: Client, probe_key: Vec<u8>, runtime: Handle) -> Self {
        let ((publish, state), doubts) = (watch::channel(None), Arc::new(Notify::new()));
        let keeper = runtime.spawn(keep(client, probe_key, publish, doubts.clone()));
        Self { runtime, state, doubts, _keeper: Task(keeper) }
    }

    /// Fails at once while the server is known to be away.
    pub(crate) async fn connection(&self) -> RedisResult<MultiplexedConnection> {
        let mut state = self.state.clone();
        let known = state.wait_for(Option::is_some).await.ok().and_then(|state| state.clone());
        known.unwrap_or_else(|| Err(io::Error::other("the tokio runtime has shut down").into()))
    }

    /// It sets no timer, so any thread can poll it, and the caller must bound it.
    pub(crate) async fn run<T: FromRedisValue>(&self, script: &ScriptInvocation<'_>) -> RedisResult<T> {
        let mut connection = self.connection().await?;
        let doubt = Doubt(&self.doubts);
        let answer = script.invoke_async(&mut connection).await?;
        std::mem::forget(doubt);
        Ok(answer)
    }
}

pub(crate) async fn within<T>(limit: Duration, work: impl Future<Output = RedisResult<T>>) -> RedisResult<T> {
    tokio::time::timeout(limit, work).await.map_err(io::Error::from)?
}

async fn keep(client: Client, probe_key: Vec<u8>, publish: watch::Sender<State>, doubts: Arc<Notify>) {
    let config =
        AsyncConnectionConfig::new().set_connection_timeout(Some(CONNECT_TIMEOUT)).set_response_timeout(None);
    // A write, which a replica refuses.
    let probe = redis::cmd("DEL").arg(probe_key).clone();
    loop {
        let serve = async {
            let mut connection = client.get_multiplexed_async_connection_with_config(&config).await?;
            loop {
                within(PROBE_TIMEOUT, probe.exec_async(&mut connection)).await?;
                publish.send_replace(Some(Ok(connection.clone())));
                doubts.notified().await;
            }
        };
        let lost: RedisResult<MultiplexedConnection> = serve.await;
        // A server that closes idle connections takes a new one at once.
        if !matches!(publish.send_replace(Some(lost)), Some(Ok(_))) {
            sleep(RECHECK_INTERVAL).await;
        }
    }
}
