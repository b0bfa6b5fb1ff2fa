//! A tonic service and its client, as tonic's code generator would write them.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt};
use http::uri::PathAndQuery;
use resilix_tokio::Pipeline;
use resilix_tower::{ClientLayer, ClientService, ServerLayer};
use tonic::body::Body;
use tonic::metadata::MetadataMap;
use tonic::server::NamedService;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Server};
use tonic::{Request, Response, Status, Streaming};
use tonic_prost::ProstCodec;
use tower::util::BoxCloneSyncService;
use tower::{Layer, Service, service_fn};

use crate::upstream::url_of;

pub type Replies = BoxStream<'static, Result<String, Status>>;
pub type Answer = BoxFuture<'static, Result<Replies, Status>>;

pub fn says(text: &str) -> Answer {
    streams(futures_util::stream::iter([Ok(text.into())]).boxed())
}

pub fn streams(replies: Replies) -> Answer {
    async { Ok(replies) }.boxed()
}

pub fn fails(status: Status) -> Answer {
    async { Err(status) }.boxed()
}

#[derive(Clone)]
struct Named<S>(S);

impl<S> NamedService for Named<S> {
    const NAME: &str = "test.Echo";
}

impl<S: Service<R>, R> Service<R> for Named<S> {
    type Response = S::Response;
    type Error = S::Error;
    type Future = S::Future;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.0.poll_ready(cx)
    }

    fn call(&mut self, request: R) -> S::Future {
        self.0.call(request)
    }
}

pub struct Echo {
    pub url: String,
    seen: Arc<Mutex<Vec<(tokio::time::Instant, MetadataMap, String)>>>,
}

impl Echo {
    /// `script` is given the number of calls that came before. prost encodes a `String` as a message.
    pub fn start(
        pipeline: Pipeline,
        script: impl Fn(usize) -> Answer + Clone + Send + Sync + 'static,
    ) -> Self {
        let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap().with_nodelay(Some(true));
        let echo = Self { url: url_of(incoming.local_addr().unwrap()), seen: Arc::default() };
        let seen = echo.seen.clone();
        let method = service_fn(move |request: Request<String>| {
            let (metadata, _, message) = request.into_parts();
            let mut seen = seen.lock().unwrap();
            seen.push((tokio::time::Instant::now(), metadata, message));
            script(seen.len() - 1).map(|answer| answer.map(Response::new)).boxed()
        });
        let service = service_fn(move |request: http::Request<Body>| {
            let (method, mut grpc) = (method.clone(), tonic::server::Grpc::new(ProstCodec::default()));
            async move { Ok::<_, Infallible>(grpc.server_streaming(method, request).await) }
        });
        let service = Named(BoxCloneSyncService::new(service));
        let server = Server::builder().layer(ServerLayer::new(pipeline)).add_service(service);
        tokio::spawn(server.serve_with_incoming(incoming));
        echo
    }

    pub fn seen(&self) -> Vec<(tokio::time::Instant, MetadataMap, String)> {
        self.seen.lock().unwrap().clone()
    }
}

#[derive(Clone)]
pub struct EchoClient(tonic::client::Grpc<ClientService<Channel, Pipeline, Body>>);

impl EchoClient {
    pub fn new(url: &str, pipeline: Pipeline) -> Self {
        Self::layered(url, ClientLayer::boxed(pipeline, Body::new))
    }

    pub fn layered(url: &str, layer: ClientLayer<Pipeline, Body>) -> Self {
        let channel = Channel::from_shared(url.to_owned()).unwrap().connect_lazy();
        Self(tonic::client::Grpc::new(layer.layer(channel)))
    }

    pub async fn unary(&mut self, request: Request<String>) -> Result<String, Status> {
        self.0.ready().await.unwrap();
        let path = PathAndQuery::from_static("/test.Echo/Get");
        self.0.unary(request, path, ProstCodec::default()).await.map(Response::into_inner)
    }

    pub async fn watch(&mut self, request: Request<String>) -> Result<Streaming<String>, Status> {
        self.0.ready().await.unwrap();
        let path = PathAndQuery::from_static("/test.Echo/Watch");
        self.0.server_streaming(request, path, ProstCodec::default()).await.map(Response::into_inner)
    }
}
