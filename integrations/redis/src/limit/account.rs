//! The ledger, and the task that takes its orders to Redis.

use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::task::Waker;
use std::time::Duration;

use redis::Script;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout_at};

use super::FleetRate;
use super::ledger::{Answer, Ledger, Order};
use crate::link::{Link, RECHECK_INTERVAL, within};

static BUCKET: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("bucket.lua")));

#[derive(Debug)]
pub(super) struct Account {
    pub(super) rate: FleetRate,
    ledger: Mutex<Ledger>,
    changed: Notify,
}

impl Account {
    pub(super) fn new(rate: FleetRate) -> Self {
        Self { rate, ledger: Mutex::new(Ledger::new(rate, Instant::now())), changed: Notify::new() }
    }

    pub(super) fn with<R>(&self, work: impl FnOnce(&mut Ledger, Instant) -> R) -> R {
        let now = Instant::now();
        work(&mut self.ledger.lock().unwrap_or_else(PoisonError::into_inner), now)
    }

    /// As `with`, and tells the task if that brought an order forward.
    pub(super) fn change<R>(&self, work: impl FnOnce(&mut Ledger, Instant) -> R) -> R {
        let (result, sooner) = self.with(|ledger, now| {
            let before = ledger.order_due(now);
            let result = work(ledger, now);
            (result, ledger.order_due(now).is_some_and(|due| before.is_none_or(|before| due < before)))
        });
        if sooner {
            self.changed.notify_one();
        }
        result
    }

    pub(super) async fn send_orders(self: Arc<Self>, link: Arc<Link>, key: Vec<u8>) {
        loop {
            let next = self.with(|ledger, now| match ledger.order_due(now) {
                Some(due) if due <= now => Ok(ledger.order(now)),
                later => Err(later),
            });
            match next {
                Ok(order) => {
                    let answer = self.send(order, &link, &key).await;
                    self.with(|ledger, now| ledger.close(answer, now)).into_iter().for_each(Waker::wake);
                    if answer.is_none() {
                        sleep(RECHECK_INTERVAL).await;
                    }
                }
                Err(Some(due)) => _ = timeout_at(due, self.changed.notified()).await,
                Err(None) => self.changed.notified().await,
            }
        }
    }

    async fn send(&self, order: Order, link: &Link, key: &[u8]) -> Option<Answer> {
        let mut script = BUCKET.key(key);
        script.arg(self.rate.tokens_in(Duration::from_secs(1))).arg(self.rate.burst);
        script.arg(order.returned).arg(order.wanted);
        let (granted, left): (u32, f64) = within(self.rate.timeout, link.run(&script)).await.ok()?;
        left.is_finite().then_some(Answer { granted, left })
    }
}
