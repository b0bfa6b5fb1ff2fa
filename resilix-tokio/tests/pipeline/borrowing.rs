//! The ways in which real operations borrow, spawned and not.

use std::io;
use std::rc::Rc;
use std::time::Duration;

use resilix_tokio::{Attempt, Backoff, Pipeline, Retry};
use tokio::task::yield_now;
use tokio_util::sync::CancellationToken;

fn retrying() -> Pipeline {
    let retry = Retry::attempts(3).backoff(Backoff::none());
    Pipeline::builder().timeout(Duration::from_secs(1)).retry(retry).build().unwrap()
}

async fn search(client: &str, query: &str, attempt: Attempt) -> io::Result<String> {
    yield_now().await;
    if attempt.number() < 2 { Err(io::Error::other("reset")) } else { Ok(format!("{client}/{query}")) }
}

#[derive(Default)]
struct Bus {
    reads: u32,
    resets: u32,
}

async fn read(bus: &mut Bus, attempt: Attempt) -> io::Result<u32> {
    bus.reads += 1;
    yield_now().await;
    if attempt.number() < 3 { Err(io::Error::other("nack")) } else { Ok(bus.reads) }
}

#[tokio::test]
async fn a_spawned_call_borrows_its_locals_with_every_option() {
    let pipeline = retrying();
    let task = tokio::spawn(async move {
        let (client, query, tenant) = (String::from("shop"), String::from("lamp"), String::from("acme"));
        let token = CancellationToken::new();
        let plain = pipeline.call(|attempt| search(&client, &query, attempt)).await.unwrap();
        let block = pipeline.call(|_| async { Ok::<_, io::Error>(query.as_str()) }).await.unwrap();
        let full = pipeline
            .call(|attempt| search(&client, &query, attempt))
            .report()
            .tenant(&tenant)
            .cancel(token.cancelled())
            .classify(|result| {
                if result.is_ok() {
                    resilix_tokio::Verdict::Success
                } else {
                    resilix_tokio::Verdict::Transient
                }
            })
            .retry_if(|error, _| error.to_string() != query)
            .idempotent()
            .hedge()
            .fallback(async |_| Ok(client.clone()))
            .await;
        (plain, block.to_owned(), full.result.unwrap())
    });
    assert_eq!(task.await.unwrap(), ("shop/lamp".into(), "lamp".into(), "shop/lamp".into()));
}

#[tokio::test]
async fn a_spawned_call_lends_mutable_state_to_each_attempt() {
    let pipeline = retrying();
    let task = tokio::spawn(async move {
        let (mut bus, offset) = (Bus::default(), Box::new(10));
        let by_function = pipeline.call_with(&mut bus, read).await.unwrap();
        let by_closure = pipeline
            .call_with(&mut bus, async |bus, attempt| Ok::<_, io::Error>(read(bus, attempt).await? + *offset))
            .recover(Duration::from_secs(1), async |bus, setback| {
                yield_now().await;
                bus.resets += u32::from(setback.result().is_some_and(Result::is_err));
                Ok(())
            })
            .await
            .unwrap();
        (by_function, by_closure, bus.resets)
    });
    assert_eq!(task.await.unwrap(), (3, 16, 2));
}

#[tokio::test]
async fn an_operation_need_not_be_send() {
    let local = Rc::new(7);
    let read = |_| async {
        let held = local.clone();
        yield_now().await;
        Ok::<_, io::Error>(*held)
    };
    assert_eq!(retrying().call(read).await.unwrap(), 7);
}

#[tokio::test]
async fn an_owned_call_can_be_spawned_itself() {
    let call = retrying().into_call(|attempt| search("shop", "lamp", attempt));
    assert_eq!(tokio::spawn(call.into_future()).await.unwrap().unwrap(), "shop/lamp");
}
