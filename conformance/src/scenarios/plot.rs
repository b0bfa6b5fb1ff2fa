//! Timelines of scenarios, as SVG.

use plotters::style::Color;

use super::Findings;
use crate::chart::{self, BLUE, Line, Panel, RED};
use crate::sim::Tally;

const STEPS: u32 = 80;

/// Draws a row for each scenario: how the calls that it is about fared, by the time that they began.
pub fn timeline_svg(findings: &[Findings]) -> String {
    chart::svg(&[("resilix", BLUE), ("baseline", RED)], &Vec::from_iter(findings.iter().map(row)))
}

fn row(findings: &Findings) -> [Panel; 3] {
    let step = findings.length / STEPS;
    let steps = findings.watched.each_ref().map(|tally| tally.by_step(step));
    let panel = |title: &str, value: &dyn Fn(&Tally) -> Option<f64>| {
        let point = |(index, tally)| Some(((index as f64 + 0.5) * step.as_secs_f64(), value(tally)?));
        let [ours, theirs]: [Line; 2] =
            steps.each_ref().map(|steps| steps.iter().enumerate().filter_map(point).collect());
        Panel {
            title: format!("{}: {title}", findings.scenario.name()),
            seconds: findings.length.as_secs_f64(),
            highest: chart::highest([&ours, &theirs]),
            lines: vec![(theirs, RED.stroke_width(2)), (ours, BLUE.stroke_width(2))],
        }
    };
    let millis = |tally: &Tally, percent| Some(tally.latency(percent)?.as_secs_f64() * 1e3);
    [
        panel("answered, %", &Tally::success_percent),
        panel("median in ms", &|tally| millis(tally, 50.0)),
        panel("p99.9 in ms", &|tally| millis(tally, 99.9)),
    ]
}
