//! Settings from TOML and JSON.

use std::time::Duration;

use resilix_tokio::{
    AdaptiveLimit, Backoff, Breaker, Budget, Bulkhead, Hedge, Jitter, Pipeline, Pushback, Queue, RateLimit,
    Retry, Settings, Throttler,
};
use serde_json::{Value, json};

use super::SECOND;

const TOML: &str = include_str!("settings.toml");
const JSON: &str = include_str!("settings.json");

fn build<E: ToString>(loaded: Result<Settings, E>) -> Result<Pipeline, String> {
    let settings = loaded.map_err(|error| error.to_string())?;
    Pipeline::builder().settings(settings).build().map_err(|error| error.to_string())
}

/// What loading and building says of `settings` in JSON, and in TOML without its quoted source line.
fn errors(settings: &Value) -> [String; 2] {
    let toml =
        toml::from_str(&toml::to_string(settings).unwrap()).map_err(|error| error.message().to_owned());
    [build(serde_json::from_str(&settings.to_string())), build(toml)].map(Result::unwrap_err)
}

/// The path of every value in the sample, tables among them.
fn paths(value: &Value) -> Vec<Vec<String>> {
    let fields = value.as_object().into_iter().flatten();
    fields
        .flat_map(|(name, value)| {
            paths(value).into_iter().chain([vec![]]).map(|rest| [vec![name.clone()], rest].concat())
        })
        .collect()
}

fn sample_with(path: &[String], value: Value) -> Value {
    let mut sample: Value = serde_json::from_str(JSON).unwrap();
    *path.iter().fold(&mut sample, |table, name| &mut table[name]) = value;
    sample
}

#[test]
fn both_formats_give_what_the_builder_does() {
    let millis = Duration::from_millis;
    let backoff = Backoff::exponential(millis(100)).factor(1.5).cap(5 * SECOND).jitter(Jitter::Equal);
    let built = Pipeline::builder()
        .timeout(90 * SECOND)
        .attempt_timeout(millis(250))
        .retry(Retry::attempts(4).backoff(backoff).budget(Budget::new().percent(20)))
        .hedge(Hedge::after(millis(80)))
        .pushback(Pushback::new().cap(20 * SECOND))
        .breaker(Breaker::new().consecutive_failures(5).open_for(15 * SECOND))
        .throttler(Throttler::new())
        .adaptive_limit(AdaptiveLimit::new().max(200))
        .bulkhead(Bulkhead::new(64))
        .rate_limit(RateLimit::per_second(500).burst(50))
        .quota("tokens", RateLimit::per_minute(90_000))
        .queue(Queue::new(100).timeout(2 * SECOND))
        .build();
    let expected = format!("{:?}", built.unwrap().settings());
    for loaded in [build(toml::from_str(TOML)), build(serde_json::from_str(JSON))] {
        assert_eq!(format!("{:?}", loaded.unwrap().settings()), expected);
    }
}

#[test]
fn what_a_file_leaves_out_is_left_out() {
    let nothing = format!("{:?}", Settings::default());
    for loaded in
        [build(toml::from_str("")), build(serde_json::from_str(r#"{"timeout": null, "breaker": null}"#))]
    {
        assert_eq!(format!("{:?}", loaded.unwrap().settings()), nothing);
    }
}

#[test]
fn a_value_of_the_wrong_kind_is_named_wherever_it_is() {
    for path in paths(&serde_json::from_str(JSON).unwrap()) {
        for wrong in [json!("soon"), json!(-1), json!(true), json!([[true], 1.5])] {
            for error in errors(&sample_with(&path, wrong.clone())) {
                assert!(error.starts_with(&path.join(".")), "{path:?} = {wrong}: {error}");
            }
        }
    }
}

#[test]
fn an_unknown_field_is_named_in_every_table() {
    let sample: Value = serde_json::from_str(JSON).unwrap();
    let is_table = |path: &Vec<String>| path.iter().fold(&sample, |table, name| &table[name]).is_object();
    for mut path in paths(&sample).into_iter().filter(is_table).chain([vec![]]) {
        path.push("limt".into());
        for error in errors(&sample_with(&path, json!(5))) {
            assert!(error.contains(&path.join(".")), "{path:?}: {error}");
        }
    }
}

#[test]
fn errors_say_what_is_wrong() {
    let long_name = "é".repeat(30);
    let cut_name = format!("quotas.{}....limit is 0", "é".repeat(20));
    let cases = [
        (json!({"timeout": 30}), "timeout: invalid type: integer `30`, expected a duration with its unit"),
        (
            json!({"breaker": {"open_for": "15"}}),
            r#"breaker.open_for: "15" is not a duration: time unit needed"#,
        ),
        (
            json!({"retry": {"backoff": {"kind": "none", "initial": "1s"}}}),
            "retry.backoff.initial cannot be set",
        ),
        (json!({"bulkhead": {}}), "bulkhead: missing field `limit`"),
        (json!({"timeout": "0s"}), "timeout is 0ns, but must be from 1ns to 365 days"),
        (
            json!({"timeout": "1s", "attempt_timeout": "2s"}),
            "attempt_timeout is 2s, but must be at most timeout",
        ),
        (
            json!({"retry": {"attempts": 2, "forever": true}}),
            "retry.attempts cannot be set with retry.forever",
        ),
        (
            json!({"quotas": {"a": {"limit": 1}, "tokens": {"limit": 0}}}),
            "quotas.tokens.limit is 0, but must be",
        ),
        (json!({"quotas": {long_name: {"limit": 0}}}), &cut_name),
    ];
    for (settings, expected) in cases {
        for error in errors(&settings) {
            assert!(error.contains(expected), "{error}");
        }
    }
}

#[test]
fn an_error_in_toml_points_at_its_section() {
    let text = TOML.replace("15s", "soon");
    let error = toml::from_str::<Settings>(&text).unwrap_err();
    assert_eq!(&text[error.span().unwrap()], "[breaker]");
}
