//! The model against the published figures, the limiter against its targets, and the command.

use std::process::{Command, Output};

use resilix_conformance::incidents::{Changes, Incident, Limiter, Summary, parse, timeline_svg};

const INCIDENTS: &str = include_str!("../../data/incidents.csv");
const PEERS: &str = include_str!("../../data/peers.csv");
const HEADER: &str = "incident,seconds,rate,workers,mean_ms,sigma,deadline_ms,scored";

fn published(incident: &Incident, limiter: Limiter) -> (f64, f64) {
    let prefix = format!("{},{},", incident.name(), limiter.name());
    let (goodput, p99) = PEERS.lines().find_map(|row| row.strip_prefix(&prefix)?.split_once(',')).unwrap();
    (goodput.parse().unwrap(), p99.parse().unwrap())
}

#[test]
fn the_model_reproduces_the_published_oracle_and_no_limiter() {
    for incident in parse(INCIDENTS).unwrap() {
        for limiter in [Limiter::Oracle, Limiter::None] {
            let (score, (goodput, p99)) = (incident.score(limiter), published(&incident, limiter));
            // With no limiter, `creep` collapses when a queue that wanders at random first passes the deadline.
            let leeway = if (incident.name(), limiter) == ("creep", Limiter::None) { 6.0 } else { 1.0 };
            assert!(
                (score.goodput_pct - goodput).abs() <= leeway
                    && (score.p99_ms.unwrap() / p99 - 1.0).abs() <= 0.05,
                "{}, {limiter:?}: {score:?}",
                incident.name()
            );
        }
    }
}

#[test]
fn the_limiter_meets_its_targets_in_all_ten_incidents() {
    let incidents = parse(INCIDENTS).unwrap();
    assert_eq!(incidents.len(), 10);
    for incident in incidents {
        let (ours, oracle) = (incident.score(Limiter::Resilix), incident.score(Limiter::Oracle));
        assert!(ours.meets_targets(&oracle), "{}: {ours:?} against {oracle:?}", incident.name());
    }
}

#[test]
#[ignore = "takes minutes even in a release build"]
fn the_limiter_meets_its_targets_in_200_random_incidents() {
    let mut summary = Summary::default();
    for incident in (0..200).map(|seed| Incident::random(seed, Changes::One)) {
        summary.add(&incident.score(Limiter::Resilix), &incident.score(Limiter::Oracle));
    }
    assert!(summary.counted >= 150 && summary.met * 100 >= summary.counted * 95, "{summary:?}");
    assert!(summary.lowest_goodput_pct.unwrap() >= 85.0, "{summary:?}");
}

#[test]
fn files_as_spreadsheets_save_them_give_the_same_incidents() {
    let plain = parse(&format!("{HEADER}\na,1,100,2,10,0.5,1000,0\na,2,300,2,10,0.5,1000,1\n")).unwrap();
    let saved = "\u{feff}Scored,Incident,SECONDS,rate,workers,mean_ms,sigma,deadline_ms,note\r\n\r\n,,,,,,,,\r\n\
                 FALSE, a ,1.0,1e2,2.0,10,.5,1000,\"warm, quiet\"\r\n1.0,\"A\",2,300,2,10,0.5,1000,,\r\n";
    assert_eq!(parse(saved).unwrap(), plain);
}

#[test]
fn a_malformed_file_is_refused_with_its_line_and_column() {
    for (rows, message) in [
        ("a,1,fast,2,10,0.5,1000,1", "line 2, column rate: \"fast\" is not a number from 0 to 10000000"),
        ("a,1,9,2,10,0.5,1000,1\r\n\r\n\r\na,1,9,0,10,0.5,1000,1", "line 5, column workers: \"0\""),
        ("a,1,9,2.5,10,0.5,1000,1", "line 2, column workers: \"2.5\" is not a whole number"),
        ("a,NaN,9,2,10,0.5,1000,1", "line 2, column seconds"),
        ("a,1,9,2,-10,0.5,1000,1", "line 2, column mean_ms"),
        ("a,1,9,2,10,0.5", "line 2, column deadline_ms: \"\""),
        ("a,1,9,2,10,0.5,1000,2", "line 2, column scored"),
        (",1,9,2,10,0.5,1000,1", "line 2, column incident"),
        ("a,1,9,2,10,0,5,1000,1", "line 2: 9 values for 8 columns"),
        ("a,1,9,2,10,0.5,1000,0", "line 2, column scored: \"a\" has no scored phase"),
        ("a,1e6,1e6,2,10,0.5,1000,1", "line 2, column rate: \"a\" has 1000000000000 calls"),
        ("", "line 1: there are no incidents"),
    ] {
        let error = parse(&format!("{HEADER}\n{rows}")).unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
    let error = parse(&HEADER.replace(',', " ")).unwrap_err().to_string();
    assert!(error.starts_with("line 1, column incident: missing") && error.contains(HEADER), "{error}");
}

#[test]
fn semicolons_and_tabs_separate_as_commas_do_and_a_decimal_comma_is_refused() {
    for separator in [";", "\t"] {
        assert_eq!(parse(&INCIDENTS.replace(',', separator)), parse(INCIDENTS));
    }
    assert_eq!(parse(&format!(" \t\n{INCIDENTS}")), parse(INCIDENTS), "a blank row's tab is no separator");
    let error = parse(&INCIDENTS.replace(',', ";").replace('.', ",")).unwrap_err().to_string();
    assert!(error.starts_with(r#"line 2, column sigma: "0,25" is not a number"#), "{error}");
}

#[test]
fn an_incident_with_no_answers_has_no_p99() {
    let incidents = parse(&format!("{HEADER}\nidle,5,0,1,1,0,1,0\nidle,1,50,1,100,0,1,1")).unwrap();
    let score = incidents[0].score(Limiter::Resilix);
    assert_eq!((score.goodput_pct, score.p99_ms), (0.0, None));
}

#[test]
fn a_name_stays_text_in_the_timeline() {
    let svg = timeline_svg(&parse(&format!("{HEADER}\n<b>&,1,100,2,10,0.5,1000,1")).unwrap());
    assert!(svg.contains("&lt;b&gt;&amp;: calls in flight") && !svg.contains("<b>"));
}

fn command(arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_resilix-conformance")).arg("incidents").args(arguments).output().unwrap()
}

#[test]
fn the_command_prints_the_same_figures_in_every_build() {
    let path = format!("{}/small-incident.csv", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&path, format!("{HEADER}\n\"a, b\",20,1000,8,20,0.25,1000,1")).unwrap();
    let printed = String::from_utf8(command(&[&path, "--csv"]).stdout).unwrap();
    assert_eq!(
        printed.lines().collect::<Vec<_>>(),
        [
            "incident,limiter,goodput_pct,p99_ms",
            r#""a, b",resilix,100.0,50.5"#,
            r#""a, b",oracle,97.7,37.1"#,
            r#""a, b",none,8.2,990.1"#
        ]
    );
}

#[test]
fn the_command_names_a_file_that_it_cannot_use() {
    let output = command(&["data/peers.csv"]);
    assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0));
    assert!(output.stderr.starts_with(b"error: data/peers.csv: line 1, column seconds: missing"));
}
