"""Real curl, git, pip and Node.js in the sandbox reach a server over HTTPS."""

import functools
import http.server
import os
import shutil
import ssl
import threading
import zipfile
from pathlib import Path

from harness import output, root, sandboxed

# Each program is told of the test's own authority, which these would override.
for name in ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"]:
    os.environ.pop(name, None)

with root("shell") as folder:
    subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
    output("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", "key", "-out", "cert", *subject)
    Path("site/simple/tiny").mkdir(parents=True)
    Path("site/hello").write_text("hello\n")
    with zipfile.ZipFile("site/simple/tiny/tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "print('hello')")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    commit = "git -c user.name=t -c user.email=t@t.invalid commit -qm x"
    output("sh", "-ec", f"git init -q; git add hello; {commit}; git update-server-info", cwd="site")

    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder / "site")
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain("cert", "key")
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address = f"localhost:{server.server_port}"

    read = ["cert", str(Path(shutil.which("node")).resolve().parents[1])]
    pip = (
        f"out/v/bin/pip install -q --retries 0 --disable-pip-version-check --cert cert -i https://{address}/simple tiny"
    )
    fetch = f"fetch('https://{address}/hello').then(got => got.text()).then(console.log)"
    assert sandboxed("/usr/bin/python3 -m venv out/v")[0] is False
    for script in [
        f"curl -sS --cacert cert https://{address}/hello",
        f"GIT_SSL_CAINFO=$PWD/cert git clone -q https://{address}/.git $TMPDIR/clone; cat $TMPDIR/clone/hello",
        f"{pip}; out/v/bin/python -m tiny",
        f'NODE_EXTRA_CA_CERTS=cert node -e "{fetch}"',
    ]:
        failed, text = sandboxed(script, read=read, net=["https://other.invalid"])
        assert failed and f"--net tcp://{address}`" in text, text
        failed, text = sandboxed(script, read=read, net=[address])
        assert not failed and text.startswith("hello\n"), text
