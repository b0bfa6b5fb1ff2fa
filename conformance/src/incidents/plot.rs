//! Timelines of incidents, as SVG.

use plotters::style::{Color, RGBColor};

use super::run::run;
use super::{Incident, Limiter, Phase};
use crate::chart::{self, BLUE, GREY, Line, Panel, RED, YELLOW};
use crate::percentile::percentile;

const STEPS: usize = 120;

/// Drawn in this order.
const LIMITERS: [(Limiter, RGBColor); 3] =
    [(Limiter::None, RED), (Limiter::Oracle, YELLOW), (Limiter::Resilix, BLUE)];

/// Draws a row for each incident, from its first seed: calls in flight, answers and latency over time.
pub fn timeline_svg(incidents: &[Incident]) -> String {
    let keys = LIMITERS.iter().rev().map(|&(limiter, colour)| (limiter.name(), colour));
    let truth = ("the upstream: its workers, the most that it could answer, its mean service time", GREY);
    let row = |incident| {
        let timeline = Timeline::of(incident);
        [
            timeline.panel(0, "calls in flight", |phase| phase.workers as f64),
            timeline.panel(1, "answers a second", Phase::ideal_rate),
            timeline.panel(2, "p99 in ms", |phase| phase.mean * 1e3),
        ]
    };
    chart::svg(&Vec::from_iter(keys.chain([truth])), &Vec::from_iter(incidents.iter().map(row)))
}

/// The calls that arrived in one step of time.
#[derive(Clone, Default)]
struct Step {
    admitted: usize,
    in_flight: usize,
    latencies: Vec<f64>,
}

struct Timeline<'a> {
    incident: &'a Incident,
    step_seconds: f64,
    /// For each of `LIMITERS` and each step, the value for each panel.
    values: [Vec<[Option<f64>; 3]>; 3],
}

impl<'a> Timeline<'a> {
    fn of(incident: &'a Incident) -> Self {
        let step_seconds = incident.phases.iter().map(|phase| phase.seconds).sum::<f64>() / STEPS as f64;
        let values = LIMITERS.map(|(limiter, _)| {
            let mut steps = vec![Step::default(); STEPS];
            run(incident, limiter, 0, |call| {
                let step = &mut steps[((call.arrival / step_seconds) as usize).min(STEPS - 1)];
                step.admitted += 1;
                step.in_flight += call.in_flight;
                step.latencies.extend(call.latency);
            });
            let measure = |mut step: Step| {
                let in_flight = (step.admitted > 0).then(|| step.in_flight as f64 / step.admitted as f64);
                let answers = step.latencies.len() as f64 / step_seconds;
                [in_flight, Some(answers), percentile(&mut step.latencies, 99.0).map(|p99| p99 * 1e3)]
            };
            steps.into_iter().map(measure).collect()
        });
        Self { incident, step_seconds, values }
    }

    fn panel(&self, index: usize, title: &str, truth: fn(&Phase) -> f64) -> Panel {
        let lines = self.values.each_ref().map(|steps| {
            let point = |(step, values): (usize, &[Option<f64>; 3])| {
                Some(((step as f64 + 0.5) * self.step_seconds, values[index]?))
            };
            steps.iter().enumerate().filter_map(point).collect::<Line>()
        });
        let level = |(phase, end): (Phase, f64)| [end - phase.seconds, end].map(|time| (time, truth(&phase)));
        let truth: Line = self.incident.timetable().into_iter().flat_map(level).collect();
        let styles = LIMITERS.map(|(_, colour)| colour.stroke_width(2));
        Panel {
            title: format!("{}: {title}", self.incident.name),
            seconds: self.step_seconds * STEPS as f64,
            // With no limiter the figures leave the chart, and would flatten the others if they set its scale.
            highest: chart::highest(lines[1..].iter().chain([&truth])),
            lines: lines.into_iter().zip(styles).chain([(truth, GREY.into())]).collect(),
        }
    }
}
