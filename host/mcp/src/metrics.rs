//! Counts, in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use toolbay::{CallResult, Catalog, Failure, State};

use crate::lock;

/// In seconds.
const BUCKETS: [f64; 8] = [0.0001, 0.001, 0.01, 0.1, 1.0, 10.0, 60.0, f64::INFINITY];

#[derive(Default)]
pub(crate) struct Metrics {
    counts: Mutex<Counts>,
    running: AtomicUsize,
}

#[derive(Default)]
struct Counts {
    calls: BTreeMap<(String, &'static str), u64>,
    refusals: BTreeMap<&'static str, u64>,
    within: [u64; BUCKETS.len()],
    seconds: f64,
}

pub(crate) struct Running<'a>(&'a AtomicUsize);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Metrics {
    pub(crate) fn running(&self) -> Running<'_> {
        self.running.fetch_add(1, Ordering::Relaxed);
        Running(&self.running)
    }

    pub(crate) fn count(&self, result: &CallResult, took: Duration) {
        // A name that a client made up must not become a label: there is no end to them.
        let tool = if result.failure() == Some(Failure::UnknownTool) { "" } else { result.tool() };
        let (mut counts, seconds) = (lock(&self.counts), took.as_secs_f64());
        *counts.calls.entry((tool.to_owned(), result.failure().map_or("ok", Failure::name))).or_default() += 1;
        counts.within.iter_mut().zip(BUCKETS).for_each(|(count, bound)| *count += u64::from(seconds <= bound));
        counts.seconds += seconds;
    }

    pub(crate) fn refuse(&self, reason: &'static str) {
        *lock(&self.counts).refusals.entry(reason).or_default() += 1;
    }

    pub(crate) fn render(&self, catalog: &Catalog, connections: usize) -> String {
        let (counts, mut text) = (lock(&self.counts), String::new());
        let mut family = |name: &str, kind: &str, help: &str, samples: Vec<String>| {
            let _ = writeln!(text, "# HELP toolbay_{name} {help}\n# TYPE toolbay_{name} {kind}");
            text.extend(samples.iter().map(|sample| format!("toolbay_{name}{sample}\n")));
        };
        let calls = counts
            .calls
            .iter()
            .map(|((tool, outcome), count)| format!("{{tool=\"{tool}\",outcome=\"{outcome}\"}} {count}"));
        family("calls_total", "counter", "Calls that have ended.", calls.collect());
        let buckets = BUCKETS
            .iter()
            .zip(counts.within)
            .map(|(bound, count)| format!("_bucket{{le=\"{bound}\"}} {count}").replace("inf", "+Inf"));
        let totals = [format!("_sum {}", counts.seconds), format!("_count {}", counts.within[BUCKETS.len() - 1])];
        family("call_duration_seconds", "histogram", "How long calls took.", buckets.chain(totals).collect());
        let refusals = counts.refusals.iter().map(|(reason, count)| format!("{{reason=\"{reason}\"}} {count}"));
        family("http_refusals_total", "counter", "Requests that a guard or a cap refused.", refusals.collect());
        family(
            "calls_running",
            "gauge",
            "Calls under way.",
            vec![format!(" {}", self.running.load(Ordering::Relaxed))],
        );
        family("http_connections", "gauge", "Open connections.", vec![format!(" {connections}")]);
        family("tools", "gauge", "Tools on offer.", vec![format!(" {}", catalog.tools().len())]);
        let in_state = |state| {
            format!(
                "{{state=\"{state}\"}} {}",
                catalog.statuses().iter().filter(|status| status.state == state).count()
            )
        };
        family(
            "toolkits",
            "gauge",
            "Toolkits in each state.",
            [State::Ready, State::Stale, State::Parked, State::Failed].map(in_state).into(),
        );
        text
    }
}
