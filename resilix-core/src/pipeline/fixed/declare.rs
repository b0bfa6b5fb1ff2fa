/// Declares a pipeline in a `static`, on any runtime. Firmware uses `resilix_embassy::pipeline!`,
/// which fills in the runtime.
///
/// The [`Plan`](crate::pipeline::Plan) is a constant, and a bad setting in it fails the build. The
/// `policy` line is optional: it adds a policy of the user's own after the built-in ones. The macro
/// also declares a type with the name of the `static`, whose own type is then
/// [`StaticPipeline<NAME>`](crate::pipeline::StaticPipeline).
///
/// ```
/// use resilix_core::{Bulkhead, ErrorKind, pipeline::Plan, time::ManualClock};
///
/// static CLOCK: ManualClock = ManualClock::new();
///
/// resilix_core::static_pipeline! {
///     static BUS = Plan::seeded_by(|| 7).bulkhead(Bulkhead::new(1));
///     runtime: &'static ManualClock = &CLOCK;
///     policy: () = ();
/// }
///
/// let _held = BUS.permit().now().unwrap();
/// assert_eq!(BUS.permit().now().unwrap_err().kind(), ErrorKind::BulkheadFull);
/// ```
///
/// With a bulkhead of 0 it does not build:
///
/// ```compile_fail,E0080
/// # use resilix_core::{Bulkhead, pipeline::Plan, time::ManualClock};
/// # static CLOCK: ManualClock = ManualClock::new();
/// resilix_core::static_pipeline! {
///     static BUS = Plan::seeded_by(|| 7).bulkhead(Bulkhead::new(0));
///     runtime: &'static ManualClock = &CLOCK;
/// }
/// ```
#[macro_export]
macro_rules! static_pipeline {
    (
        $(#[$attribute:meta])* $vis:vis static $name:ident = $plan:expr;
        runtime: $runtime_type:ty = $runtime:expr;
    ) => {
        $crate::static_pipeline! {
            $(#[$attribute])* $vis static $name = $plan;
            runtime: $runtime_type = $runtime;
            policy: () = ();
        }
    };
    (
        $(#[$attribute:meta])* $vis:vis static $name:ident = $plan:expr;
        runtime: $runtime_type:ty = $runtime:expr;
        policy: $own_type:ty = $own:expr;
    ) => {
        #[doc(hidden)]
        #[derive(Debug)]
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        $vis enum $name {}

        $(#[$attribute])*
        $vis static $name: $crate::pipeline::StaticPipeline<$name> = {
            static __STATE: $crate::pipeline::Fixed<$name> = $crate::pipeline::Fixed::new($runtime, $own);
            __STATE.pipeline()
        };

        const _: () = {
            // Items are not hygienic, so these have names that a plan is unlikely to use.
            use $crate::pipeline::fixed_parts as __parts;

            const __LAYOUT: __parts::Layout = <$name as __parts::Declaration>::LAYOUT;

            impl __parts::Declaration for $name {
                const IDENTIFIER: &'static str = ::core::stringify!($name);
                const PLAN: $crate::pipeline::Plan = $plan;

                type Runtime = $runtime_type;
                type Own = $own_type;

                type Budget = __parts::Named<{ __LAYOUT.budget }>;
                type Hedge = __parts::Named<{ __LAYOUT.hedge }>;
                type Pushback = __parts::Named<{ __LAYOUT.pushback }>;
                type Breaker = __parts::Named<{ __LAYOUT.breaker }>;
                type Throttler = __parts::Named<{ __LAYOUT.throttler }>;
                type Limiter = __parts::Named<{ __LAYOUT.adaptive_limit }>;
                type Bulkhead = __parts::Named<{ __LAYOUT.bulkhead }>;
                type Queue = __parts::Named<{ __LAYOUT.waiters > 0 }>;
                type Gate = __parts::Named<{ __LAYOUT.gate }>;

                type Fairness = __parts::Fairness<{ __LAYOUT.tenants > 0 }, { __LAYOUT.tenants }>;
                type Rate = __parts::Rate<Self, { __LAYOUT.rates[0].is_some() }, { __LAYOUT.window_slots[0] }>;
                type Quotas = (
                    __parts::NamedQuota<Self, 1, { __LAYOUT.rates[1].is_some() }, { __LAYOUT.window_slots[1] }>,
                    __parts::NamedQuota<Self, 2, { __LAYOUT.rates[2].is_some() }, { __LAYOUT.window_slots[2] }>,
                    __parts::NamedQuota<Self, 3, { __LAYOUT.rates[3].is_some() }, { __LAYOUT.window_slots[3] }>,
                );
                type Waiters = __parts::FixedVec<__parts::Waiter, { __LAYOUT.waiters }>;
            }
        };
    };
}
