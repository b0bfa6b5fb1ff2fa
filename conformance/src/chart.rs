//! Rows of timelines, as SVG.

use plotters::coord::Shift;
use plotters::prelude::*;

const WIDTH: u32 = 1080;
const LEGEND_HEIGHT: u32 = 30;
const ROW_HEIGHT: u32 = 210;

// These stay apart with any kind of colour vision.
pub(crate) const BLUE: RGBColor = RGBColor(0, 114, 178);
pub(crate) const YELLOW: RGBColor = RGBColor(230, 180, 60);
pub(crate) const RED: RGBColor = RGBColor(213, 94, 0);
pub(crate) const GREY: RGBColor = RGBColor(70, 70, 70);

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// Points of a time in seconds and a value.
pub(crate) type Line = Vec<(f64, f64)>;

/// One figure over time.
#[derive(Clone, Debug)]
pub(crate) struct Panel {
    pub(crate) title: String,
    pub(crate) seconds: f64,
    /// The highest value that must fit. Lines are cut off a little above it.
    pub(crate) highest: f64,
    /// Drawn in this order.
    pub(crate) lines: Vec<(Line, ShapeStyle)>,
}

pub(crate) fn highest<'a>(lines: impl IntoIterator<Item = &'a Line>) -> f64 {
    lines.into_iter().flatten().map(|point| point.1).fold(1e-9, f64::max)
}

pub(crate) fn svg(legend: &[(&str, RGBColor)], rows: &[[Panel; 3]]) -> String {
    let mut svg = String::new();
    let height = LEGEND_HEIGHT + ROW_HEIGHT * rows.len() as u32;
    draw(&SVGBackend::with_string(&mut svg, (WIDTH, height)).into_drawing_area(), legend, rows)
        .expect("drawing into a string does no I/O");
    svg
}

fn draw(page: &Area<'_>, keys: &[(&str, RGBColor)], rows: &[[Panel; 3]]) -> Drawn {
    page.fill(&WHITE)?;
    let (legend, body) = page.split_vertically(LEGEND_HEIGHT);
    for (x, &(name, colour)) in (60..).step_by(110).zip(keys) {
        legend.draw(&PathElement::new([(x, 16), (x + 24, 16)], colour.stroke_width(2)))?;
        legend.draw(&Text::new(name, (x + 30, 10), ("sans-serif", 16)))?;
    }
    for (area, panel) in body.split_evenly((rows.len().max(1), 3)).iter().zip(rows.as_flattened()) {
        panel.draw(area)?;
    }
    page.present()
}

impl Panel {
    fn draw(&self, area: &Area<'_>) -> Drawn {
        let top = 1.15 * self.highest;
        let mut chart = ChartBuilder::on(area)
            .caption(&self.title, ("sans-serif", 16))
            .margin(8)
            .margin_right(18)
            .x_label_area_size(22)
            .y_label_area_size(50)
            .build_cartesian_2d(0.0..self.seconds, 0.0..top)?;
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
        for (line, style) in &self.lines {
            let clipped = line.iter().map(|&(time, value)| (time, value.min(top)));
            chart.draw_series(LineSeries::new(clipped, *style))?;
        }
        Ok(())
    }
}
