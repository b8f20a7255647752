"""A download and the HTTP service over TLS, against a server on loopback with its own authority."""

import http.server
import os
import ssl
import sys
import threading
import time
from pathlib import Path

from harness import BUILT, HERE, output, refusal, root


class Slow(http.server.SimpleHTTPRequestHandler):
    """Sends slowly enough for a progress bar to show."""

    def copyfile(self, source, target):
        while chunk := source.read(256 << 10):
            target.write(chunk)
            time.sleep(0.1)

    def log_message(self, *_):
        pass


with root():
    certify = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "1"]
    output(*certify, "-subj", "/CN=tests", "-keyout", "ca.key", "-out", "ca.pem")
    leaf = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE", "-subj", "/CN=server"]
    output(*certify, *leaf, "-CA", "ca.pem", "-CAkey", "ca.key", "-keyout", "server.key", "-out", "server.pem")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("server.pem", "server.key")
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Slow)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    base = f"https://127.0.0.1:{server.server_port}"

    signer = output("toolbay", "keygen", "author.key").strip()
    package = output("toolbay", "pack", BUILT / "libtoolbay_api.so", "--key", "author.key").strip()
    toolbay = [BUILT / "toolbay", "--root", "."]
    install = [*toolbay, "install", f"{base}/{package}", "--signer", signer, "--yes", "--set", f"base_url={base}"]
    trusting = {**os.environ, "SSL_CERT_FILE": "ca.pem", "TERM": "xterm"}
    assert "certificate" in refusal(*install)
    output(sys.executable, HERE / "../src/terminal.py", '[["downloading", ""]]', *install, env=trusting)

    Path("page.txt").write_text("served")
    fetch = [*toolbay, "call", "fetch_data", "endpoint=page.txt"]
    assert "certificate" in refusal(*fetch)
    assert output(*fetch, env=trusting) == "served\n"
