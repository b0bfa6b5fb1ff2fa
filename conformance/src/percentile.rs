/// The least of `values` that `percent` of them do not exceed. It reorders them.
pub(crate) fn percentile(values: &mut [f64], percent: f64) -> Option<f64> {
    let rank = ((values.len() as f64 * percent / 100.0).ceil() as usize).clamp(1, values.len().max(1)) - 1;
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(rank, f64::total_cmp).1)
}
