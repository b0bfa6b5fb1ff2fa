//! The contract that every adapter meets.

use std::time::Duration;

use resilix_conformance::contract::Contract;
use resilix_tokio::Tokio;

#[tokio::test(start_paused = true)]
async fn tokio_meets_the_contract_on_paused_time() {
    Contract::new(Tokio).on_virtual_time(Duration::from_millis(1)).check().await.unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn tokio_meets_the_contract_on_real_time() {
    Contract::new(Tokio).check().await.unwrap();
}
