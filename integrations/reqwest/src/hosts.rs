//! Finding the pipeline for a request's host.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use reqwest::Url;
use resilix_core::keyed::Keyed;
use resilix_core::pipeline::SharedPipeline;
use resilix_core::time::Runtime;
use resilix_core::{Observer, Policy};
use url::Position;

type Place<Pipeline> = OnceLock<(Box<str>, Pipeline)>;

pub(crate) struct Hosts<R, P, O> {
    all: Keyed<String, SharedPipeline<R, P, O>, R>,
    /// Most clients talk to a few hosts. The first are kept here for good, where finding them takes
    /// no hash, lock, clock read or shared write.
    first: Arc<[Place<SharedPipeline<R, P, O>>]>,
}

impl<R, P, O> Hosts<R, P, O> {
    /// `kept` must be zero if anyone else could remove a key from `all`.
    pub(crate) fn new(all: Keyed<String, SharedPipeline<R, P, O>, R>, kept: usize) -> Self {
        Self { all, first: (0..kept).map(|_| OnceLock::new()).collect() }
    }
}

impl<R: Runtime, P: Policy, O: Observer> Hosts<R, P, O> {
    #[inline]
    pub(crate) fn pipeline(&self, url: &Url) -> Cow<'_, SharedPipeline<R, P, O>> {
        // Without credentials.
        let host = &url[Position::BeforeHost..Position::AfterPort];
        let mut first =
            self.first.iter().map(|place| place.get_or_init(|| (host.into(), self.all.get(host))));
        match first.find(|(name, _)| **name == *host) {
            Some((_, pipeline)) => Cow::Borrowed(pipeline),
            None => Cow::Owned(self.all.get(host)),
        }
    }
}

impl<R, P, O> Clone for Hosts<R, P, O> {
    fn clone(&self) -> Self {
        Self { all: self.all.clone(), first: self.first.clone() }
    }
}
