//! A whole pipeline for each key.

use core::borrow::Borrow;
use core::hash::Hash;
use core::time::Duration;
use std::borrow::ToOwned;
use std::sync::Arc;
use std::vec::Vec;

use super::entry::{Member, Standing};
use super::{Builder, Keyed};
use crate::pipeline::{Host, SharedPipeline};
use crate::time::{Instant, Runtime};
use crate::{ConfigError, Observer, Policy};

/// A pipeline on runtime `R` for each key `K`.
pub type KeyedPipelines<K, R, P = (), O = ()> = Keyed<K, SharedPipeline<R, P, O>, R>;

impl<R: Runtime, P: Policy, O: Observer> Member<R> for SharedPipeline<R, P, O> {
    fn standing(&self, now: Instant) -> Standing {
        // Every call and permit borrows or owns a clone.
        if Arc::strong_count(&self.0) > 1 {
            return Standing::InUse;
        }
        // Shows this thread what was spent through the clones that have been dropped.
        core::sync::atomic::fence(core::sync::atomic::Ordering::Acquire);
        if self.is_draining() {
            return Standing::Restricted;
        }
        Standing::of_policy(self.0.policy(), now)
    }

    fn inherit(&self, other: &Self, now: Instant) {
        self.0.policy().restore(&other.0.policy().snapshot(now), Duration::ZERO, now);
    }

    fn refuses_new_calls(&self) -> bool {
        self.is_draining()
    }
}

impl<K, R, O> Builder<K, SharedPipeline<R, (), O>, R>
where
    K: Hash + Eq + Clone,
    R: Runtime + Clone + Send + Sync + 'static,
    O: Observer + Clone + Send + Sync + 'static,
{
    /// Makes the map, in which each key gets a [`fresh`](SharedPipeline::fresh) copy of `template`.
    ///
    /// # Errors
    /// As [`build`](Self::build).
    pub fn template(
        self,
        template: SharedPipeline<R, (), O>,
    ) -> Result<KeyedPipelines<K, R, (), O>, ConfigError> {
        self.build(move |_| template.fresh())
    }
}

impl<K: Hash + Eq + Clone, R: Runtime, P: Policy, O: Observer> KeyedPipelines<K, R, P, O> {
    /// The key's pipeline, or the overflow's. The key is not evicted while a clone of it lives, so
    /// look it up for each call.
    #[inline]
    pub fn get<Q>(&self, key: &Q) -> SharedPipeline<R, P, O>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
    {
        self.0.hold(key, self.0.clock.now(), |entry| entry.value.clone())
    }

    /// Every pipeline, to inspect, retune or save, in no order. The overflow's key is `None`.
    pub fn pipelines(&self) -> Vec<(Option<K>, SharedPipeline<R, P, O>)> {
        let own = self.0.entries.iter().map(|entry| (Some(entry.key().clone()), entry.value().value.clone()));
        own.chain([(None, self.0.overflow.value.clone())]).collect()
    }

    /// Drains every key's pipeline as [`drain`](SharedPipeline::drain) does one, all within `limit`.
    /// New keys are refused too.
    ///
    /// # Cancel safety
    /// Dropping the future stops the wait. Calls are still refused until [`resume`](Self::resume).
    pub fn drain(&self, limit: Duration) -> impl Future<Output = bool> {
        // New keys go to an overflow that is draining, so the list is complete.
        self.0.overflow.value.begin_drain(limit);
        self.0.await_additions();
        let begin = |(_, pipeline): (_, SharedPipeline<R, P, O>)| (pipeline.begin_drain(limit), pipeline);
        let draining: Vec<_> = self.pipelines().into_iter().map(begin).collect();
        async move {
            for (deadline, pipeline) in draining {
                if !pipeline.await_drain(deadline).await {
                    return false;
                }
            }
            true
        }
    }

    /// Takes calls again after a [`drain`](Self::drain).
    pub fn resume(&self) {
        self.pipelines().iter().for_each(|(_, pipeline)| pipeline.resume());
    }
}
