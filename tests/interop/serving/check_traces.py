"""Traces by OTLP, read with OpenTelemetry's own protobuf definitions."""

import http.server
import os
import threading
from pathlib import Path

from harness import Session, output, root
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
TRACEPARENT = f"00-{TRACE}-{PARENT}-01"
exports = []


class Collector(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def do_POST(self):
        assert (self.path, self.headers["x-key"]) == ("/v1/traces", "1")
        exports.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.do_GET()

    def log_message(self, *_):
        pass


def attributes(holder):
    return {it.key: getattr(it.value, it.value.WhichOneof("value")) for it in holder.attributes}


def take_spans():
    assert not any(b"hunter2" in export for export in exports)
    groups = [group for export in exports for group in ExportTraceServiceRequest.FromString(export).resource_spans]
    exports.clear()
    assert all(attributes(group.resource)["service.name"] == "shop" for group in groups)
    return {span.name: span for group in groups for scope in group.scope_spans for span in scope.spans}


def check_chain(spans, names):
    parent = PARENT
    for name in names:
        assert (spans[name].trace_id.hex(), spans[name].parent_span_id.hex()) == (TRACE, parent), name
        parent = spans[name].span_id.hex()


collector = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Collector)
threading.Thread(target=collector.serve_forever, daemon=True).start()
HOST = f"127.0.0.1:{collector.server_port}"
os.environ.update(
    OTEL_EXPORTER_OTLP_ENDPOINT=f"http://{HOST}", OTEL_EXPORTER_OTLP_HEADERS="x-key=1", OTEL_SERVICE_NAME="shop"
)
os.environ["OTEL_TRACES_EXPORTER"] = "OTLP"

for isolation in ["none", "sandbox"]:
    with root("fixture_extension"):
        table = f"[toolkits.extension]\nisolation = '{isolation}'\nallow = {{ tools = ['*'], net = ['{HOST}'] }}"
        Path(".toolbay/config.toml").write_text(table)
        session = Session("toolbay", "--root", ".", "serve")
        inner = {"name": "measure", "arguments": {"url": f"http://{HOST}/page?key=hunter2"}}
        answer = session.request(
            "tools/call", {"name": "relay", "arguments": inner, "_meta": {"traceparent": TRACEPARENT}}
        )
        assert answer["result"]["content"][0]["text"] == "200 0", answer
        session.call("pry", file="hunter2")
        session.close()
        spans = take_spans()
        check_chain(spans, ["tools/call relay", "execute_tool relay", "execute_tool measure", "GET"])
        request, failed, get = spans["tools/call relay"], spans["tools/call pry"], spans["GET"]
        expected = {"mcp.method.name": "tools/call", "gen_ai.tool.name": "relay", "mcp.protocol.version": "2025-11-25"}
        assert request.kind == Span.SPAN_KIND_SERVER and expected.items() <= attributes(request).items()
        assert get.kind == Span.SPAN_KIND_CLIENT and attributes(get)["http.response.status_code"] == 200
        assert failed.status.code == Status.STATUS_CODE_ERROR and attributes(failed)["error.type"] == "tool_error"
        assert failed.trace_id.hex() != TRACE and not failed.parent_span_id

with root("math"):
    command = ["toolbay", "--root", ".", "call", "add", "a=1", "b=2"]
    output(*command, env=os.environ | {"TRACEPARENT": TRACEPARENT})
    check_chain(take_spans(), ["execute_tool add"])
    output(*command, env=os.environ | {"OTEL_SDK_DISABLED": "true"})
    assert not exports
    collector.shutdown()
    collector.server_close()
    assert output(*command) == "3\n"
