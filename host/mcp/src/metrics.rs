//! What `/metrics` serves, in Prometheus's text format.

use std::time::Duration;

use prometheus_client::encoding::{EncodeLabelSet, prometheus_text};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use toolbay::{CallResult, Catalog, Failure, State};

/// The `Content-Type` of what [`Metrics::render`] returns.
pub(crate) const CONTENT_TYPE: &str = prometheus_text::CONTENT_TYPE;

/// The upper bounds of the buckets for a call's duration, in seconds.
const DURATION_BUCKETS: [f64; 7] = [0.0001, 0.001, 0.01, 0.1, 1.0, 10.0, 60.0];

#[derive(Clone, Debug, Hash, PartialEq, Eq, EncodeLabelSet)]
struct CallLabels {
    tool: String,
    outcome: &'static str,
}

#[derive(Clone, Debug, Hash, PartialEq, Eq, EncodeLabelSet)]
struct RefusalLabels {
    reason: &'static str,
}

#[derive(Clone, Debug, Hash, PartialEq, Eq, EncodeLabelSet)]
struct ToolkitLabels {
    state: String,
}

/// The metrics that change while the server runs. The others are measured in [`render`](Self::render).
pub(crate) struct Metrics {
    calls: Family<CallLabels, Counter>,
    call_duration: Histogram,
    refusals: Family<RefusalLabels, Counter>,
    calls_running: Gauge,
}

/// Counts a call as running until it is dropped.
pub(crate) struct RunningCall<'a> {
    gauge: &'a Gauge,
}

impl Drop for RunningCall<'_> {
    fn drop(&mut self) {
        self.gauge.dec();
    }
}

impl Metrics {
    pub(crate) fn new() -> Self {
        Self {
            calls: Family::default(),
            call_duration: Histogram::new(DURATION_BUCKETS),
            refusals: Family::default(),
            calls_running: Gauge::default(),
        }
    }

    pub(crate) fn start_call(&self) -> RunningCall<'_> {
        self.calls_running.inc();
        RunningCall { gauge: &self.calls_running }
    }

    pub(crate) fn record_call(&self, result: &CallResult, duration: Duration) {
        // An unknown tool's name is not used as a label, or a client could create any number of series.
        let tool = if result.failure() == Some(Failure::UnknownTool) { "" } else { result.tool() };
        let outcome = result.failure().map_or("ok", Failure::name);
        self.calls.get_or_create(&CallLabels { tool: tool.to_owned(), outcome }).inc();
        self.call_duration.observe(duration.as_secs_f64());
    }

    pub(crate) fn record_refusal(&self, reason: &'static str) {
        self.refusals.get_or_create(&RefusalLabels { reason }).inc();
    }

    pub(crate) fn render(&self, catalog: &Catalog, connections: usize) -> String {
        let toolkits = Family::<ToolkitLabels, Gauge>::default();
        for state in [State::Ready, State::Stale, State::Parked, State::Failed] {
            let count = catalog.statuses().iter().filter(|status| status.state == state).count();
            toolkits.get_or_create(&ToolkitLabels { state: state.to_string() }).set(count as i64);
        }

        // A clone of a metric shares its value. The encoder adds `_total` to the name of a counter.
        let mut registry = Registry::with_prefix("toolbay");
        registry.register("calls", "Calls that have ended", self.calls.clone());
        registry.register("call_duration_seconds", "How long calls took", self.call_duration.clone());
        registry.register("http_refusals", "Requests that a guard or a cap refused", self.refusals.clone());
        registry.register("calls_running", "Calls under way", self.calls_running.clone());
        registry.register("http_connections", "Open connections", ConstGauge::new(connections));
        registry.register("tools", "Tools on offer", ConstGauge::new(catalog.tools().len()));
        registry.register("toolkits", "Toolkits in each state", toolkits);

        let mut text = String::new();
        // Writing to a `String` cannot fail.
        let _ = prometheus_text::encode(&mut text, &registry);
        text
    }
}

#[cfg(test)]
mod tests {
    use toolbay::ToolResult;

    use super::*;

    #[test]
    fn each_series_has_the_name_and_labels_that_scrapers_expect() {
        let metrics = Metrics::new();
        let _running = metrics.start_call();
        metrics.record_call(&CallResult::new("add", None, ToolResult::text("3")), Duration::from_millis(500));
        metrics.record_refusal("token");
        let text = metrics.render(&Catalog::default(), 2);
        for expected in [
            "# HELP toolbay_calls_total Calls that have ended.",
            "# TYPE toolbay_calls_total counter",
            r#"toolbay_calls_total{tool="add",outcome="ok"} 1"#,
            r#"toolbay_call_duration_seconds_bucket{le="0.0001"} 0"#,
            r#"toolbay_call_duration_seconds_bucket{le="1"} 1"#,
            r#"toolbay_call_duration_seconds_bucket{le="60"} 1"#,
            r#"toolbay_call_duration_seconds_bucket{le="+Inf"} 1"#,
            "toolbay_call_duration_seconds_sum 0.5",
            "toolbay_call_duration_seconds_count 1",
            r#"toolbay_http_refusals_total{reason="token"} 1"#,
            "toolbay_calls_running 1",
            "toolbay_http_connections 2",
            "toolbay_tools 0",
            r#"toolbay_toolkits{state="parked"} 0"#,
        ] {
            assert!(text.lines().any(|line| line == expected), "no `{expected}` in:\n{text}");
        }
    }
}
