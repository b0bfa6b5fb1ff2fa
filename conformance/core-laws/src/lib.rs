//! Holds every policy in the core to the laws.
//!
//! The build script lists the core's public policies. Each needs a function of its own name in
//! `registered.rs`, or this crate does not build, and gets a test that runs that function.

mod registered;

use resilix_conformance::laws::Laws;
use resilix_core::Policy;

/// The policies that a registered function has checked.
#[derive(Debug, Default)]
struct Cases {
    types: Vec<&'static str>,
}

impl Cases {
    #[track_caller]
    fn check<P: Policy>(&mut self, make: impl Fn() -> P) {
        self.types.push(std::any::type_name::<P>());
        Laws::new(make).histories(histories()).check().unwrap();
    }
}

/// `RESILIX_HISTORIES` asks for a longer search than the usual 50.
fn histories() -> u64 {
    std::env::var("RESILIX_HISTORIES")
        .map_or(50, |count| count.parse().expect("RESILIX_HISTORIES is a count"))
}

macro_rules! require {
    ($($policy:ident),+) => {
        $(const _: fn(&mut Cases) = registered::$policy;)+

        #[cfg(test)]
        #[allow(non_snake_case, reason = "each test has the name of its policy")]
        mod obeys_the_laws {
            $(#[test]
            fn $policy() {
                let mut cases = crate::Cases::default();
                crate::registered::$policy(&mut cases);
                let name = stringify!($policy);
                assert!(cases.types.iter().any(|checked| checked.contains(name)), "no {name} was checked");
            })+
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/policies.rs"));

#[cfg(test)]
mod compositions;
