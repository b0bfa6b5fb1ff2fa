//! Draws each case's ratio on one thread as a bar.

use std::error::Error;
use std::path::Path;

use plotters::prelude::*;

const ROW: u32 = 18;
const AHEAD: RGBColor = RGBColor(0x2a, 0x7a, 0xb0);
const BEHIND: RGBColor = RGBColor(0xd0, 0x5a, 0x30);

pub fn draw(path: &Path, ratios: &[(String, f64)]) -> Result<(), Box<dyn Error>> {
    let rows = ratios.len() as i32;
    let area = SVGBackend::new(path, (820, 90 + ROW * rows as u32)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .caption("The fastest peer's time over ours, on one thread", ("sans-serif", 20))
        .margin(10)
        .x_label_area_size(30)
        .y_label_area_size(250)
        .build_cartesian_2d((0.5..20.0).log_scale().base(2.0), (0..rows - 1).into_segmented())?;
    // The first case goes at the top.
    let name = |row: &SegmentValue<i32>| match row {
        SegmentValue::CenterOf(row) => ratios[(rows - 1 - row) as usize].0.clone(),
        _ => String::new(),
    };
    chart
        .configure_mesh()
        .disable_y_mesh()
        .x_max_light_lines(0)
        .label_style(("sans-serif", 15))
        .x_label_formatter(&|ratio| format!("{ratio}×"))
        .y_labels(ratios.len())
        .y_label_formatter(&name)
        .draw()?;
    chart.draw_series(ratios.iter().rev().zip(0..).map(|(&(_, ratio), row)| {
        let corners = [(1.0, SegmentValue::Exact(row)), (ratio, SegmentValue::Exact(row + 1))];
        let mut bar = Rectangle::new(corners, if ratio >= 1.0 { AHEAD } else { BEHIND }.filled());
        bar.set_margin(3, 3, 0, 0);
        bar
    }))?;
    Ok(area.present()?)
}
