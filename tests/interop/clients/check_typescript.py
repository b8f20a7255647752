"""Both generations of the TypeScript SDK. The first speaks a handshake revision."""

import os
from pathlib import Path

from harness import check_snippet, output


def run(source):
    Path("node_modules").symlink_to(Path(os.environ["NPM_FOLDER"], "node_modules"))
    Path("client.mjs").write_text(source)
    return output("node", "client.mjs")


def with_first_sdk(snippet):
    source = snippet.read_text().replace('/client"', '/sdk/client/index.js"')
    return run(source.replace('/client/stdio"', '/sdk/client/stdio.js"'))


check_snippet("typescript_sdk.mjs", lambda snippet: run(snippet.read_text()))
check_snippet("typescript_sdk.mjs", with_first_sdk)
