//! Runs each case's contenders in turn, and prints their medians.

use std::time::Duration;

use crate::contender::Contender;

/// Batches for each figure. Contenders take turns, so that a noisy moment costs them all alike.
const ROUNDS: usize = 15;
const BATCH: Duration = Duration::from_millis(12);

pub struct Suite {
    filter: String,
    csv: bool,
    cases_run: usize,
    /// On one thread, for each case that has a peer.
    pub ratios: Vec<(String, f64)>,
}

struct Figure {
    name: &'static str,
    nanos: f64,
    allocations: f64,
}

impl Suite {
    pub fn new(filter: String, csv: bool) -> Self {
        if csv {
            println!("case,threads,ours_ns,peer,peer_ns,ratio,allocations");
        } else {
            println!(
                "{:<32} {:>7} {:>9} {:>7} {:>7}  peers (ns)",
                "case", "threads", "ours (ns)", "ratio", "allocs"
            );
        }
        Self { filter, csv, cases_run: 0, ratios: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.cases_run == 0
    }

    /// Runs a case on one thread and on two. The first contender is ours.
    pub fn case(&mut self, name: &str, contenders: impl FnOnce() -> Vec<Contender>) {
        self.run(name, contenders, false);
    }

    /// As [`case`](Self::case), with the figures of the last contender taken off the others'.
    pub fn overhead(&mut self, name: &str, contenders: impl FnOnce() -> Vec<Contender>) {
        self.run(name, contenders, true);
    }

    fn run(&mut self, name: &str, contenders: impl FnOnce() -> Vec<Contender>, has_baseline: bool) {
        if !name.contains(&self.filter) {
            return;
        }
        self.cases_run += 1;
        let contenders = contenders();
        for threads in [1, 2] {
            let mut figures = measure(&contenders, threads);
            if let Some(baseline) = figures.pop_if(|_| has_baseline) {
                for figure in &mut figures {
                    figure.nanos -= baseline.nanos;
                    figure.allocations -= baseline.allocations;
                }
            }
            self.print(name, threads, &figures);
        }
    }

    fn print(&mut self, case: &str, threads: usize, figures: &[Figure]) {
        let (ours, peers) = figures.split_first().expect("a case has our own contender");
        let fastest = peers.iter().min_by(|a, b| a.nanos.total_cmp(&b.nanos));
        let ratio = fastest.map(|peer| peer.nanos / ours.nanos);
        self.ratios.extend(ratio.filter(|_| threads == 1).map(|ratio| (case.into(), ratio)));
        let ratio = ratio.map_or(String::new(), |ratio| format!("{ratio:.2}"));
        let (nanos, allocations) = (ours.nanos, (ours.allocations * 100.0).round() / 100.0);
        if self.csv {
            let peer = fastest.map_or(",".into(), |peer| format!("{},{:.1}", peer.name, peer.nanos));
            println!("{case},{threads},{nanos:.1},{peer},{ratio},{allocations}");
        } else {
            let peers: Vec<_> = peers.iter().map(|peer| format!("{} {:.1}", peer.name, peer.nanos)).collect();
            println!(
                "{case:<32} {threads:>7} {nanos:>9.1} {ratio:>7} {allocations:>7}  {}",
                peers.join(", ")
            );
        }
    }
}

fn measure(contenders: &[Contender], threads: usize) -> Vec<Figure> {
    let sizes: Vec<u64> = contenders.iter().map(|contender| batch_size(contender, threads)).collect();
    let mut samples = vec![Vec::new(); contenders.len()];
    for _ in 0..ROUNDS {
        for ((contender, &calls), samples) in contenders.iter().zip(&sizes).zip(&mut samples) {
            let batches = contender.run(threads, calls);
            let all_calls = calls as f64 * threads as f64;
            let nanos = batches.iter().map(|batch| batch.elapsed.as_nanos() as f64).sum::<f64>();
            let allocations = batches.iter().map(|batch| batch.allocations as f64).sum::<f64>();
            samples.push((nanos / all_calls, allocations / all_calls));
        }
    }
    let median = |(contender, mut samples): (&Contender, Vec<(f64, f64)>)| {
        samples.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (nanos, allocations) = samples[ROUNDS / 2];
        Figure { name: contender.name, nanos, allocations }
    };
    contenders.iter().zip(samples).map(median).collect()
}

fn batch_size(contender: &Contender, threads: usize) -> u64 {
    let mut calls = 1_000;
    loop {
        let elapsed = contender.run(threads, calls)[0].elapsed;
        if elapsed >= BATCH / 4 {
            return (calls as f64 * BATCH.div_duration_f64(elapsed)).ceil() as u64;
        }
        calls *= 4;
    }
}
