//! What identifies a value: a key, and the tenant that it belongs to.

use core::hash::Hash;

use super::backend::Room;
use crate::policy::TenantId;

/// Stands for a key of type `K`, so that a lookup need not own one.
///
/// `K` and `&K` do, and so do `&str` for a string key and `&[T]` for a vector. Implement it for a
/// borrowed form of a compound key, which must hash exactly as `K` does.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot stand for a key of type `{K}`",
    note = "pass the key or a reference to it; a key type needs `Clone`, `Eq` and `Hash`"
)]
pub trait Key<K>: Hash {
    /// Whether this is `key`.
    fn matches(&self, key: &K) -> bool;

    /// Makes the key. A hit never calls this.
    fn to_key(&self) -> K;
}

impl<K: Clone + Eq + Hash> Key<K> for K {
    #[inline]
    fn matches(&self, key: &K) -> bool {
        self == key
    }

    #[inline]
    fn to_key(&self) -> K {
        self.clone()
    }
}

impl<K: Clone + Eq + Hash> Key<K> for &K {
    #[inline]
    fn matches(&self, key: &K) -> bool {
        *self == key
    }

    #[inline]
    fn to_key(&self) -> K {
        K::clone(self)
    }
}

#[cfg(feature = "std")]
mod borrowed {
    use std::boxed::Box;
    use std::string::String;
    use std::sync::Arc;
    use std::vec::Vec;

    use super::{Hash, Key};

    macro_rules! stands_for {
        ($($borrowed:ty $(, $item:ident)? => $owned:ty;)*) => {$(
            stands_for!(@ $borrowed $(, $item)? => $owned);
            stands_for!(@ &$borrowed $(, $item)? => $owned);
        )*};
        (@ $borrowed:ty $(, $item:ident)? => $owned:ty) => {
            impl$(<$item: Clone + Eq + Hash>)? Key<$owned> for $borrowed {
                #[inline]
                fn matches(&self, key: &$owned) -> bool {
                    self[..] == key[..]
                }

                #[inline]
                fn to_key(&self) -> $owned {
                    self[..].into()
                }
            }
        };
    }

    stands_for! {
        str => String;
        str => Box<str>;
        str => Arc<str>;
        [T], T => Vec<T>;
    }
}

/// A key and its tenant, borrowed for a lookup.
pub struct Probe<'a, R: Room, Q: ?Sized> {
    pub(super) hash: R::Hash,
    pub(super) tenant: Option<TenantId<'a>>,
    pub(super) key: &'a Q,
}

impl<R: Room, Q: Key<R::Key> + ?Sized> Probe<'_, R, Q> {
    #[inline]
    pub(super) fn matches(&self, address: &Address<R>) -> bool {
        self.key.matches(&address.key) && R::tenant(&address.tenant) == self.tenant
    }

    #[inline]
    pub(super) fn covers(&self, address: &Address<R>, scope: Scope) -> bool {
        if scope == Scope::EveryTenant { self.key.matches(&address.key) } else { self.matches(address) }
    }

    /// `None` if the storage cannot hold the whole of the tenant's name.
    #[inline]
    pub(super) fn to_address(&self) -> Option<Address<R>> {
        Some(Address { hash: self.hash, tenant: R::own_tenant(self.tenant)?, key: self.key.to_key() })
    }
}

/// A key and its tenant, owned.
pub struct Address<R: Room> {
    pub(super) hash: R::Hash,
    pub(super) tenant: R::Tenant,
    pub(super) key: R::Key,
}

/// Whose entries for a key an invalidation removes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    OneTenant,
    EveryTenant,
}
