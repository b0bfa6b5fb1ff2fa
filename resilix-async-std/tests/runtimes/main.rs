//! The adapter under async-std and under smol. Neither has virtual time.

use std::convert::Infallible;
use std::future::pending;
use std::time::{Duration, Instant};

use resilix_async_std::{AsyncIo, Breaker, Bulkhead, ErrorKind, Pipeline, Queue, Retry};
use resilix_conformance::contract::Contract;

#[test]
fn it_meets_the_contract_under_async_std() {
    async_std::task::block_on(Contract::new(AsyncIo).check()).unwrap();
}

#[test]
fn it_meets_the_contract_under_smol() {
    smol::block_on(Contract::new(AsyncIo).check()).unwrap();
}

#[test]
fn a_standard_instant_is_a_deadline() {
    let (pipeline, deadline) = (Pipeline::standard(), Instant::now() + Duration::from_millis(5));
    let call = pipeline.call(|_| pending::<Result<(), Infallible>>()).deadline(deadline);
    assert_eq!(smol::block_on(call.into_future()).unwrap_err().kind(), ErrorKind::DeadlineExceeded);
    assert!(Instant::now() >= deadline);
}

/// Tasks move between threads, so a timer is taken on one and given back on another.
#[test]
fn spawned_calls_on_both_runtimes_share_one_pipeline_and_all_end() {
    let builder = Pipeline::builder().attempt_timeout(Duration::from_millis(1));
    let pipeline = builder.bulkhead(Bulkhead::new(8)).queue(Queue::new(64)).build().unwrap();
    let client = |pipeline: Pipeline| async move {
        let query = String::from("lamp");
        let hang = |_| async { pending::<Result<usize, Infallible>>().await.map(|n| n + query.len()) };
        for _ in 0..20 {
            assert_eq!(pipeline.call(hang).await.unwrap_err().kind(), ErrorKind::AttemptTimeout);
        }
    };
    let on_async_std: Vec<_> = (0..16).map(|_| async_std::task::spawn(client(pipeline.clone()))).collect();
    let on_smol: Vec<_> = (0..16).map(|_| smol::spawn(client(pipeline.clone()))).collect();
    on_async_std.into_iter().for_each(async_std::task::block_on);
    on_smol.into_iter().for_each(smol::block_on);
}

#[test]
fn a_steady_call_that_waits_allocates_nothing() {
    let builder = Pipeline::builder().timeout(Duration::from_secs(3600)).retry(Retry::attempts(3));
    let pipeline = builder.breaker(Breaker::new()).bulkhead(Bulkhead::new(8)).build().unwrap();
    let yields = |_| async {
        smol::future::yield_now().await;
        Ok::<_, Infallible>(())
    };
    let call = || smol::future::block_on(pipeline.call(yields).into_future()).unwrap();
    call();
    assert_eq!(allocation_counter::measure(|| (0..1000).for_each(|_| call())).count_total, 0);
}
