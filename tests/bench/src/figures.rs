//! Medians from alternating rounds, and the ratios between them.

use std::time::{Duration, Instant};

use anyhow::Result;

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Gives each case its turn in every round, so that a slow minute slows them all. Returns the median
/// of each of its figures. The first round only warms up.
pub fn alternate<C, const N: usize>(
    rounds: usize,
    cases: &mut [C],
    mut measure: impl FnMut(&mut C) -> Result<[f64; N]>,
) -> Result<Vec<[f64; N]>> {
    let mut samples = vec![Vec::new(); cases.len()];
    for round in 0..=rounds {
        for (case, samples) in cases.iter_mut().zip(&mut samples) {
            let figures = measure(case)?;
            if round > 0 {
                samples.push(figures);
            }
        }
    }
    Ok(samples.iter().map(|samples| medians(samples)).collect())
}

fn medians<const N: usize>(samples: &[[f64; N]]) -> [f64; N] {
    std::array::from_fn(|figure| median(samples.iter().map(|sample| sample[figure]).collect()))
}

/// The seconds that one `call` takes, over a short round.
pub fn time(mut call: impl FnMut() -> Result<()>) -> Result<f64> {
    let began = Instant::now();
    let mut calls = 0;
    while began.elapsed() < Duration::from_millis(20) {
        // The batches grow, so that reading the clock costs next to nothing.
        let batch = calls / 4 + 1;
        for _ in 0..batch {
            call()?;
        }
        calls += batch;
    }
    Ok(began.elapsed().as_secs_f64() / f64::from(calls))
}

#[derive(Default)]
pub struct Targets {
    lines: Vec<String>,
    bars: Vec<(&'static str, f64)>,
}

impl Targets {
    pub fn at_least(&mut self, what: &str, ratio: f64, least: f64) {
        self.add(what, ratio, format!("≥ {least}"), ratio >= least);
    }

    pub fn at_most(&mut self, what: &str, ratio: f64, most: f64) {
        let target = format!("≤ {most:.3}").trim_end_matches('0').trim_end_matches('.').to_owned();
        self.add(what, ratio, target, ratio <= most);
    }

    /// A figure that has no floor.
    pub fn show(&mut self, what: &str, figure: f64) {
        self.lines.push(format!("  {what:<60}{figure:>10.3}"));
    }

    fn add(&mut self, what: &str, ratio: f64, target: String, holds: bool) {
        self.lines.push(format!("  {what:<60}{ratio:>10.3}  {target:<9}{}", if holds { "holds" } else { "MISSED" }));
    }

    /// Adds a server's calls a second to the chart.
    pub fn bar(&mut self, name: &'static str, rate: f64) {
        self.bars.push((name, rate));
    }

    pub fn print(&self) {
        println!("\nRatios, and their floors\n{}", self.lines.join("\n"));
    }

    pub fn chart(&self) -> String {
        let most = self.bars.iter().map(|(_, rate)| *rate).fold(1.0, f64::max);
        let height = 56 + 28 * self.bars.len();
        let mut svg = format!(
            "<svg xmlns='http://www.w3.org/2000/svg' width='720' height='{height}' font-family='sans-serif' font-size='14'>\n\
             <rect width='720' height='{height}' fill='white'/>\n\
             <text x='12' y='26' font-weight='bold'>Calls a second over MCP stdio, with 64 in flight</text>\n"
        );
        for (row, (name, rate)) in self.bars.iter().enumerate() {
            let top = 44 + 28 * row;
            let line = top + 15;
            let width = (rate / most * 420.0).max(1.0);
            let colour = if name.starts_with("Toolbay") { "#0b6e99" } else { "#a0a7ad" };
            svg += &format!(
                "<text x='210' y='{line}' text-anchor='end'>{name}</text>\
                 <rect x='220' y='{top}' width='{width:.0}' height='20' fill='{colour}'/>\
                 <text x='{:.0}' y='{line}'>{rate:.0}</text>\n",
                width + 226.0
            );
        }
        svg + "</svg>\n"
    }
}
