//! Settings from a file.

use resilix_core::{Breaker, Pushback, RateLimit, Throttler};
use serde_json::from_str;

use crate::world::{ms, secs};

#[test]
fn a_file_gives_what_the_builder_does() {
    assert_eq!(from_str::<Breaker>("{}").unwrap(), Breaker::new());
    assert_eq!(
        from_str::<Breaker>(r#"{"open_for": "10m", "minimum_calls": 5, "slow_after": "250ms"}"#).unwrap(),
        Breaker::new().open_for(secs(600)).minimum_calls(5).slow_after(ms(250))
    );
    assert_eq!(from_str::<Throttler>(r#"{"window": "1m"}"#).unwrap(), Throttler::new().window(secs(60)));
    assert_eq!(from_str::<Pushback>(r#"{"cap": "5s"}"#).unwrap(), Pushback::new().cap(secs(5)));
    assert_eq!(from_str::<RateLimit>(r#"{"limit": 5}"#).unwrap(), RateLimit::per_second(5));
    assert_eq!(
        from_str::<RateLimit>(r#"{"limit": 7, "period": "1m", "burst": 3, "reserve_percent": 0}"#).unwrap(),
        RateLimit::per_minute(7).burst(3).reserve_percent(0)
    );
}

#[test]
fn a_misspelt_field_is_named() {
    let text = r#"{"limt": 5}"#;
    for error in [
        from_str::<Breaker>(text).unwrap_err(),
        from_str::<Throttler>(text).unwrap_err(),
        from_str::<Pushback>(text).unwrap_err(),
        from_str::<RateLimit>(text).unwrap_err(),
    ] {
        assert!(error.to_string().contains("unknown field `limt`"), "{error}");
    }
}
