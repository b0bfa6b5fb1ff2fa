//! What joiners learn of the leader's own error, which need not be `Clone`.

use crate::Error;

/// Turns the leader's error into a `C` that can be handed round, and that into each joiner's error.
pub trait Explain<E, C> {
    fn describe<const N: usize>(error: &Error<E, N>) -> C;

    fn explain<const N: usize>(cause: C, error: &mut Error<E, N>);
}

/// What [`Described`] needs, said where the compiler reports it clearly.
#[diagnostic::on_unimplemented(
    message = "the error type `{E}` cannot be shared between calls",
    note = "it needs `Display`, since calls that join a load get the message of its error"
)]
pub trait Tells<E> {}

impl<E> Tells<E> for () {}

/// Joiners get the message of the leader's error, if the storage is on the heap.
#[derive(Debug)]
pub struct Described;

impl<E> Explain<E, ()> for Described {
    fn describe<const N: usize>(_: &Error<E, N>) {}

    fn explain<const N: usize>((): (), _: &mut Error<E, N>) {}
}

#[cfg(feature = "std")]
pub use heap::{Cause, Cloned};

#[cfg(feature = "std")]
mod heap {
    use core::any::Any;
    use core::fmt::Display;
    use std::string::{String, ToString};
    use std::sync::Arc;

    use super::{Described, Error, Explain};

    #[derive(Clone)]
    pub struct Cause {
        message: Option<Arc<String>>,
        error: Option<Arc<dyn Any + Send + Sync>>,
    }

    #[diagnostic::do_not_recommend]
    impl<E: Display> super::Tells<E> for Cause {}

    impl<E: Display> Explain<E, Cause> for Described {
        fn describe<const N: usize>(error: &Error<E, N>) -> Cause {
            Cause { message: error.last_error().map(|error| Arc::new(error.to_string())), error: None }
        }

        fn explain<const N: usize>(cause: Cause, error: &mut Error<E, N>) {
            error.shared_message = cause.message;
        }
    }

    /// Joiners get a clone of the leader's error.
    #[derive(Debug)]
    pub struct Cloned;

    impl<E: Clone + Display + Send + Sync + 'static> Explain<E, Cause> for Cloned {
        fn describe<const N: usize>(error: &Error<E, N>) -> Cause {
            let clone = error.last_error().map(|error| Arc::new(error.clone()) as _);
            Cause { error: clone, ..Described::describe(error) }
        }

        fn explain<const N: usize>(cause: Cause, error: &mut Error<E, N>) {
            *error.errors.last_mut() = cause.error.as_ref().and_then(|error| error.downcast_ref().cloned());
            Described::explain(cause, error);
        }
    }
}
