"""The official MCP conformance suite, on both revisions. A listed failure that passes fails too."""

import os
from pathlib import Path

from harness import HERE, http_server, output, root

suite = Path(os.environ["NPM_FOLDER"], "node_modules/.bin/conformance")
for revision in ["2025-11-25", "2026-07-28"]:
    with root("fixture_conformance", "math"), http_server() as (_, url):
        expected = HERE / f"clients/expected-failures-{revision}.yml"
        options = ["--suite", "all", "--spec-version", revision, "--expected-failures", expected]
        report = output(suite, "server", "--url", url, *options)
        print(revision, *[line for line in report.splitlines() if line.startswith("Total")])
