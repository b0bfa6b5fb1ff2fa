//! Each layer is awaited in a spawned task round services whose error is a `BoxError`, which is where
//! the compiler's proof of `Send` is apt to fail.

use http::{Request, Response};
use resilix_tokio::Pipeline;
use resilix_tower::{ClientLayer, Idempotent, PipelineLayer, ServerLayer};
use tower::{BoxError, Service, ServiceBuilder, ServiceExt};

use crate::upstream::MS;

#[tokio::test(start_paused = true)]
async fn every_layer_can_be_awaited_in_a_task_round_boxed_errors() {
    let echo = async |request: Request<String>| Ok::<_, BoxError>(Response::new(request.into_body()));
    let inner = ServiceBuilder::new().timeout(MS).service_fn(echo);
    let stack = ServiceBuilder::new;
    let mut any =
        stack().layer(PipelineLayer::new(Pipeline::standard()).rules(Idempotent)).service(inner.clone());
    let mut client = stack().layer(ClientLayer::new(Pipeline::standard())).service(inner.clone());
    let mut server = stack().layer(ServerLayer::new(Pipeline::standard())).service(inner);
    let statuses = tokio::spawn(async move {
        [
            any.ready().await.unwrap().call(Request::default()).await.unwrap().status(),
            client.ready().await.unwrap().call(Request::default()).await.unwrap().status(),
            server.ready().await.unwrap().call(Request::default()).await.unwrap().status(),
        ]
    });
    assert_eq!(statuses.await.unwrap(), [200; 3]);
}
