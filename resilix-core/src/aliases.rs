//! The plain names that every adapter with a heap gives to the core's generic types.

/// For adapters: declares `Pipeline` and the other aliases for a runtime, so that all adapters have
/// the same names.
#[macro_export]
#[doc(hidden)]
macro_rules! declare_aliases {
    ($runtime:ty) => {
        /// Wraps calls to one dependency. Clones are cheap and share its state.
        ///
        /// `P` is a policy of the user's own, and `O` an observer.
        pub type Pipeline<P = (), O = ()> = $crate::pipeline::SharedPipeline<$runtime, P, O>;

        /// A permit that owns its [`Pipeline`].
        pub type Permit<P = (), O = ()> =
            $crate::call::Permit<::std::sync::Arc<$crate::pipeline::Shared<$runtime, P, O>>>;

        /// A [`Pipeline`], or a policy `V`, for each key `K`. Its methods are on [`keyed::Keyed`].
        pub type Keyed<K, V = Pipeline> = $crate::keyed::Keyed<K, V, $runtime>;

        /// Keeps values `V` by key `K`, for [`Call::cached`](call::Call::cached). Clones are cheap and
        /// share its entries. Its methods are on [`cache::Cache`] and [`cache::Builder`].
        pub type Cache<K, V> = $crate::cache::SharedCache<K, V, $runtime>;

        /// A cache that keeps its values in a [`cache::Store`] of the user's own.
        pub type StoreCache<K, V> = $crate::cache::StoreCache<K, V, $runtime>;

        pub use $crate::cache::SharedSingleFlight as SingleFlight;
    };
}
