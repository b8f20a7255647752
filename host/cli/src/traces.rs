//! Exports the spans of requests, calls and HTTP by OTLP, under OpenTelemetry's names for them.
//!
//! No span holds a call's arguments or its result.
//!
//! The spans are `tools/call NAME` for an MCP request, `execute_tool NAME` for each call, nested ones too, and `GET`,
//! `POST` and so on for each request that the host sends for a tool.

use std::collections::HashMap;

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{SpanKind, Status, TraceContextExt, Tracer, TracerProvider};
use opentelemetry::{Context, KeyValue};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::{Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::{Layer, layer};

const REQUEST: &str = "toolbay::mcp";
const CALL: &str = "toolbay::call";
const HTTP: &str = "toolbay::http";

/// Each field of those spans, and its attribute.
const ATTRIBUTES: [(&str, &str, &str); 13] = [
    (REQUEST, "tool", "gen_ai.tool.name"),
    (REQUEST, "id", "jsonrpc.request.id"),
    (REQUEST, "revision", "mcp.protocol.version"),
    (REQUEST, "transport", "network.transport"),
    (CALL, "tool", "gen_ai.tool.name"),
    (CALL, "id", "gen_ai.tool.call.id"),
    (CALL, "user", "user.id"),
    (CALL, "toolkit", "toolbay.toolkit"),
    (HTTP, "method", "http.request.method"),
    (HTTP, "url", "url.full"),
    (HTTP, "host", "server.address"),
    (HTTP, "port", "server.port"),
    (HTTP, "status", "http.response.status_code"),
];

/// Dropping it sends the spans that are left.
pub struct Exporter(SdkTracerProvider);

impl Drop for Exporter {
    fn drop(&mut self) {
        // A failure has been logged, and does not change how the command went.
        let _ = self.0.shutdown();
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl Exporter {
    /// `None` unless the `OTEL_*` variables ask for traces.
    pub fn from_environment() -> Option<Result<Self, String>> {
        let has_endpoint =
            variable("OTEL_EXPORTER_OTLP_ENDPOINT").or(variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")).is_some();
        let is_wanted = variable("OTEL_TRACES_EXPORTER")
            .map_or(has_endpoint, |all| all.split(',').any(|one| one.trim().eq_ignore_ascii_case("otlp")));
        if !is_wanted || variable("OTEL_SDK_DISABLED").is_some_and(|flag| flag.eq_ignore_ascii_case("true")) {
            return None;
        }
        Some(Self::start())
    }

    fn start() -> Result<Self, String> {
        let protocol = variable("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL").or(variable("OTEL_EXPORTER_OTLP_PROTOCOL"));
        let protocol = match protocol.map(|name| name.trim().to_lowercase()).as_deref() {
            None | Some("http/protobuf") => opentelemetry_otlp::Protocol::HttpBinary,
            Some("http/json") => opentelemetry_otlp::Protocol::HttpJson,
            Some(other) => {
                return Err(format!("the protocol is {other}; use http/protobuf, which collectors take on port 4318"));
            }
        };
        let exporter = opentelemetry_otlp::SpanExporter::builder().with_http();
        let exporter = opentelemetry_otlp::WithExportConfig::with_protocol(exporter, protocol).build();
        let mut resource = Resource::builder();
        let is_named = variable("OTEL_SERVICE_NAME").is_some()
            || variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|all| all.contains("service.name="));
        if !is_named {
            resource = resource.with_service_name("toolbay");
        }
        let provider = SdkTracerProvider::builder().with_resource(resource.build());
        Ok(Self(provider.with_batch_exporter(exporter.map_err(|error| error.to_string())?).build()))
    }

    pub fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(&self) -> impl Layer<S> + use<S> {
        let targets = Targets::new().with_targets([REQUEST, CALL, HTTP].map(|target| (target, Level::TRACE)));
        Spans(self.0.tracer("toolbay")).with_filter(targets)
    }
}

struct Spans(SdkTracer);

#[derive(Default)]
struct Fields(HashMap<String, String>);

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name().to_owned(), value.to_owned());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn std::fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}

impl Fields {
    fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    /// Adds them to a span of `target`.
    fn add_to(&self, context: &Context, target: &str) {
        let span = context.span();
        for (_, field, attribute) in ATTRIBUTES.iter().filter(|(of, ..)| *of == target) {
            let Some(value) = self.0.get(*field) else { continue };
            span.set_attribute(match value.parse::<i64>() {
                Ok(number) if ["port", "status"].contains(field) => KeyValue::new(*attribute, number),
                _ => KeyValue::new(*attribute, value.clone()),
            });
        }
        let error = match (self.get("outcome"), self.get("status")) {
            ("" | "ok" | "pending", status) if status < "400" => return,
            ("", status) => status,
            ("tool", _) => "tool_error",
            (outcome, _) => outcome,
        };
        span.set_attribute(KeyValue::new("error.type", error.to_owned()));
        span.set_status(Status::error(""));
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Spans {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, spans: layer::Context<'_, S>) {
        let Some(span) = spans.span(id) else { return };
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        let outer = span.parent().and_then(|parent| parent.extensions().get::<Context>().cloned());
        let parent = outer.unwrap_or_else(|| continued(&fields));

        let target = attributes.metadata().target();
        let runs_a_tool = KeyValue::new("gen_ai.operation.name", "execute_tool");
        let (name, kind, fixed) = match target {
            REQUEST => {
                let method = KeyValue::new("mcp.method.name", "tools/call");
                (format!("tools/call {}", fields.get("tool")), SpanKind::Server, vec![method, runs_a_tool])
            }
            CALL => (format!("execute_tool {}", fields.get("tool")), SpanKind::Internal, vec![runs_a_tool]),
            _ => (fields.get("method").to_owned(), SpanKind::Client, Vec::new()),
        };
        let started =
            self.0.span_builder(name).with_kind(kind).with_attributes(fixed).start_with_context(&self.0, &parent);
        let context = parent.with_span(started);
        fields.add_to(&context, target);
        span.extensions_mut().insert(context);
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, spans: layer::Context<'_, S>) {
        let mut fields = Fields::default();
        values.record(&mut fields);
        if let Some(span) = spans.span(id)
            && let Some(context) = span.extensions().get::<Context>()
        {
            fields.add_to(context, span.metadata().target());
        }
    }

    /// A call's outcome is in the event at its end.
    fn on_event(&self, event: &tracing::Event<'_>, spans: layer::Context<'_, S>) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        if let Some(span) = spans.event_span(event)
            && let Some(context) = span.extensions().get::<Context>()
        {
            fields.add_to(context, CALL);
        }
    }

    fn on_close(&self, id: Id, spans: layer::Context<'_, S>) {
        if let Some(context) = spans.span(&id).and_then(|span| span.extensions_mut().remove::<Context>()) {
            context.span().end();
        }
    }
}

/// The trace of the request's caller, or else of the program that started this one.
fn continued(fields: &Fields) -> Context {
    let from_environment = || {
        let set = ["traceparent", "tracestate"].map(|name| Some((name.to_owned(), variable(&name.to_uppercase())?)));
        set.into_iter().flatten().collect()
    };
    let carrier = if fields.0.contains_key("traceparent") { fields.0.clone() } else { from_environment() };
    TraceContextPropagator::new().extract_with_context(&Context::new(), &carrier)
}
