use reqwest::{Body, Response, ResponseBuilderExt};
use resilix_core::call::Permit;
use resilix_core::pipeline::Handle;
use resilix_http::{HeldBody, Role};

/// Makes `response`'s body hold `permit`.
pub(crate) fn holding<H: Handle + 'static>(response: Response, permit: Permit<H>) -> Response
where
    Permit<H>: Send + Sync,
{
    // A response loses its URL in the conversion, and only a builder can put it back.
    let mut with_url = http::Response::builder().url(response.url().clone());
    let (mut head, body) = http::Response::from(response).into_parts();
    head.extensions.extend(with_url.extensions_mut().map(std::mem::take).unwrap_or_default());
    let body = Body::wrap(HeldBody::new(Role::Client, &head, body, permit));
    http::Response::from_parts(head, body).into()
}
