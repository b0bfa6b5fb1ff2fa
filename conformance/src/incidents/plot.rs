//! Timelines of incidents, as SVG.

use plotters::coord::Shift;
use plotters::prelude::*;

use super::run::run;
use super::score::percentile;
use super::{Incident, Limiter, Phase};

const STEPS: usize = 120;
const WIDTH: u32 = 1080;
const LEGEND_HEIGHT: u32 = 30;
const ROW_HEIGHT: u32 = 210;

const TRUTH: RGBColor = RGBColor(70, 70, 70);
/// Drawn in this order, in colours that stay apart with any kind of colour vision.
const LIMITERS: [(Limiter, RGBColor); 3] = [
    (Limiter::None, RGBColor(213, 94, 0)),
    (Limiter::Oracle, RGBColor(230, 180, 60)),
    (Limiter::Resilix, RGBColor(0, 114, 178)),
];

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// Draws a row for each incident, from its first seed: calls in flight, answers and latency over time.
pub fn timeline_svg(incidents: &[Incident]) -> String {
    let mut svg = String::new();
    let height = LEGEND_HEIGHT + ROW_HEIGHT * incidents.len() as u32;
    draw(&SVGBackend::with_string(&mut svg, (WIDTH, height)).into_drawing_area(), incidents)
        .expect("drawing into a string does no I/O");
    svg
}

fn draw(page: &Area<'_>, incidents: &[Incident]) -> Drawn {
    page.fill(&WHITE)?;
    let (legend, rows) = page.split_vertically(LEGEND_HEIGHT);
    let keys = LIMITERS.iter().rev().map(|&(limiter, colour)| (limiter.name(), colour));
    let truth = ("the upstream: its workers, the most that it could answer, its mean service time", TRUTH);
    for (x, (name, colour)) in (60..).step_by(110).zip(keys.chain([truth])) {
        legend.draw(&PathElement::new([(x, 16), (x + 24, 16)], colour.stroke_width(2)))?;
        legend.draw(&Text::new(name, (x + 30, 10), ("sans-serif", 16)))?;
    }
    for (row, incident) in rows.split_evenly((incidents.len().max(1), 1)).iter().zip(incidents) {
        let timeline = Timeline::of(incident);
        for (area, panel) in row.split_evenly((1, PANELS.len())).iter().zip(&PANELS) {
            panel.draw(area, &timeline)?;
        }
    }
    page.present()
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
    /// For each of `LIMITERS` and each step, the value for each of `PANELS`.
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
                [in_flight, Some(answers), percentile(&mut step.latencies, 99).map(|p99| p99 * 1e3)]
            };
            steps.into_iter().map(measure).collect()
        });
        Self { incident, step_seconds, values }
    }
}

struct Panel {
    index: usize,
    title: &'static str,
    truth: fn(&Phase) -> f64,
}

const PANELS: [Panel; 3] = [
    Panel { index: 0, title: "calls in flight", truth: |phase| phase.workers as f64 },
    Panel { index: 1, title: "answers a second", truth: Phase::ideal_rate },
    Panel { index: 2, title: "p99 in ms", truth: |phase| phase.mean * 1e3 },
];

impl Panel {
    fn draw(&self, area: &Area<'_>, timeline: &Timeline<'_>) -> Drawn {
        let Timeline { incident, step_seconds, values } = timeline;
        let lines = values.each_ref().map(|steps| {
            let point = |(step, values): (usize, &[Option<f64>; 3])| {
                Some(((step as f64 + 0.5) * step_seconds, values[self.index]?))
            };
            steps.iter().enumerate().filter_map(point).collect::<Vec<_>>()
        });
        let level =
            |(phase, end): (Phase, f64)| [end - phase.seconds, end].map(|time| (time, (self.truth)(&phase)));
        let truth: Vec<_> = incident.timetable().into_iter().flat_map(level).collect();
        // With no limiter the figures leave the chart, and would flatten the others if they set its scale.
        let top = 1.15 * lines[1..].iter().flatten().chain(&truth).map(|point| point.1).fold(1e-9, f64::max);

        let mut chart = ChartBuilder::on(area)
            .caption(format!("{}: {}", incident.name, self.title), ("sans-serif", 16))
            .margin(8)
            .margin_right(18)
            .x_label_area_size(22)
            .y_label_area_size(50)
            .build_cartesian_2d(0.0..step_seconds * STEPS as f64, 0.0..top)?;
        chart
            .configure_mesh()
            .x_labels(5)
            .y_labels(5)
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.08))
            .label_style(("sans-serif", 14))
            .x_label_formatter(&|seconds| format!("{} s", *seconds as f32))
            .y_label_formatter(&|value| (*value as f32).to_string())
            .draw()?;
        for (line, (_, colour)) in lines.into_iter().zip(LIMITERS) {
            let clipped = line.into_iter().map(|(time, value)| (time, value.min(top)));
            chart.draw_series(LineSeries::new(clipped, colour.stroke_width(2)))?;
        }
        chart.draw_series(LineSeries::new(truth, TRUTH))?;
        Ok(())
    }
}
