//! The usual mistakes, one to a function. Marked comments hold what the compiler must say of each.
//! docs/services.md gives the fixes.

#![allow(unused)]

use std::io;
use std::rc::Rc;

use resilix_tokio::{Metrics, Pipeline};

struct Connection(Vec<u8>);

impl Connection {
    async fn read(&mut self) -> io::Result<u8> {
        Ok(1)
    }
}

fn get(_: &str) -> impl Future<Output = io::Result<u8>> {
    async { Ok(1) }
}

async fn hedge_that_is_not_idempotent(pipeline: Pipeline) {
    //~ this call cannot be hedged
    //~ if that is safe, put `.idempotent()` before `.hedge()`
    pipeline.call(|_| get("lamp")).hedge().await;
}

async fn hedge_of_lent_state(pipeline: Pipeline, mut connection: Connection) {
    //~ `call_with`, `call_blocking` and `permit` cannot hedge
    pipeline.call_with(&mut connection, async |connection, _| connection.read().await).idempotent().hedge().await;
}

async fn mutable_borrow_in_call(pipeline: Pipeline, mut connection: Connection) {
    //~ captured variable cannot escape `FnMut` closure body
    pipeline.call(|_| connection.read()).await;
}

async fn borrow_of_a_temporary(pipeline: Pipeline, id: u32) {
    //~ cannot return value referencing temporary value
    pipeline.call(|_| get(&format!("/items/{id}"))).await;
}

async fn borrow_of_the_attempt(pipeline: Pipeline) {
    //~ async block may outlive the current function, but it borrows `attempt`
    pipeline.call(|attempt| async { Ok::<_, io::Error>(attempt.number()) }).await;
}

async fn result_that_keeps_the_loan(pipeline: Pipeline, mut connection: Connection) {
    //~ lifetime may not live long enough
    pipeline.call_with(&mut connection, async |connection, _| Ok::<_, io::Error>(&connection.0)).await;
}

async fn spawned_attempt_that_is_not_send(pipeline: Pipeline) {
    //~ future cannot be sent between threads safely
    //~ has type `Rc<str>` which is not `Send`
    tokio::spawn(async move {
        let attempt = |_| async {
            let query: Rc<str> = "lamp".into();
            get(&query).await
        };
        pipeline.call(attempt).await
    });
}

async fn waiting_for_an_async_call(pipeline: Pipeline) {
    //~ `.await` it, or start it with `call_blocking`
    pipeline.call(|_| get("lamp")).wait();
}

async fn second_observer() {
    //~ this builder already has one: pass them together, as a tuple
    Pipeline::builder().observer(Metrics::new()).observer(Metrics::new());
}

fn main() {}
