"""After `install shell`, the user's own Node, Java, Chromium and cargo work in the sandbox. A Python, a Node and a Rust
project each install a dependency from a registry on loopback, pass their tests and commit, after two `toolbay allow`.
"""

import base64
import functools
import hashlib
import http.server
import json
import os
import re
import shlex
import shutil
import ssl
import subprocess
import tarfile
import threading
import zipfile
from pathlib import Path

from harness import new_user, output


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text if isinstance(text, str) else json.dumps(text))


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def serve(tls=None):
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Quiet, directory=home / "site"))
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"localhost:{server.server_port}"


def attempt(script):
    command = ["toolbay", "call", "run_shell_command", json.dumps({"args": ["sh", "-ec", script]})]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    return ran.returncode == 0, ran.stdout + ran.stderr


def works(script, expected=""):
    has_worked, said = attempt(script)
    assert has_worked and expected in said and "The sandbox" not in said, f"{script}\n{said}"


def works_after_the_advice(script):
    has_worked, said = attempt(script)
    advice = re.search(r"`(toolbay allow [^`]+)`", said)
    assert not has_worked and advice, f"{script}\n{said}"
    print(advice[1])
    output(*shlex.split(advice[1]))
    works(script)


def project(name, files):
    os.chdir(home)
    write({f"{name}/{file}": text for file, text in {".env": "KEY=private", **files}.items()})
    os.chdir(name)
    write({".gitignore": ".env\n.venv\nnode_modules\ntarget\n__pycache__\n"})
    for command in ["git init -q", "toolbay init", "toolbay install files --yes", "toolbay install shell --yes"]:
        output(*command.split())


def archive(name, folder, files):
    write({f"draft/{file}": text for file, text in files.items()})
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(name, "w:gz") as packed:
        packed.add("draft", folder)
    shutil.rmtree("draft")
    return Path(name).read_bytes()


def publish():
    Path("site/simple/tiny").mkdir(parents=True)
    with zipfile.ZipFile("site/simple/tiny/tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "N = 7")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    # Published packages often hold their authors' editor settings.
    about = {"name": "tiny", "version": "1.0.0"}
    files = {"package.json": about, "index.js": "exports.n = 7", ".vscode/settings.json": {}}
    digest = base64.b64encode(hashlib.sha512(archive("site/tiny.tgz", "package", files)).digest()).decode()
    version = {**about, "dist": {"tarball": f"https://{secure}/tiny.tgz", "integrity": f"sha512-{digest}"}}
    write({"site/npm/tiny": {"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}})
    files = {"Cargo.toml": '[package]\nname = "tiny"\nversion = "1.0.0"', "src/lib.rs": "pub const N: u8 = 7;"}
    crate = archive("site/crates/tiny/1.0.0/download", "tiny-1.0.0", {**files, ".envrc": ""})
    entry = {"name": "tiny", "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(crate).hexdigest()}
    write({"site/index/config.json": {"dl": f"https://{secure}/crates"}, "site/index/ti/ny/tiny": entry})


with new_user() as home:
    home = home.resolve()
    write({".gitconfig": "[user]\nname = Ada\nemail = a@a.invalid\n", "site/hello": "hello", "site/a.html": "<p>shown"})
    subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
    output("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", "key", "-out", "cert", *subject)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain("cert", "key")
    secure, plain = serve(context), serve()
    publish()
    for name in [name for name in os.environ if re.search("CERT|CA_?(BUNDLE|INFO)|^CARGO_HOME$|^RUSTUP_TOOL", name)]:
        del os.environ[name]
    os.environ["SSL_CERT_FILE"] = str(home / "cert")
    commit = "git add -A; git commit -qm first; test $(git log --format=%an) = Ada"

    project("python", {"test_it.py": "import tiny\nassert tiny.N == 7"})
    works("python3 -V", output("python3", "-V").strip())
    works("python3 -m venv .venv")
    pip = ".venv/bin/pip install -q --retries 0 --disable-pip-version-check"
    works_after_the_advice(f"{pip} -i https://{secure}/simple tiny")
    works(".venv/bin/python test_it.py")
    works_after_the_advice(commit)

    settings = f'[source.crates-io]\nreplace-with = "here"\n[source.here]\nregistry = "sparse+https://{secure}/index/"'
    manifest = '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n[dependencies]\ntiny = "1"'
    code = "#[test] fn it() { assert_eq!(tiny::N, 7) }"
    project("rust", {"Cargo.toml": manifest, "src/lib.rs": code, ".cargo/config.toml": f"{settings}\n[net]\nretry = 0"})
    works("cargo -V", output("cargo", "-V").strip())
    works_after_the_advice("cargo fetch")
    works("cargo test", "1 passed")
    works_after_the_advice(commit)

    about = {"scripts": {"test": "node --test"}, "dependencies": {"tiny": "1"}}
    test = "require('node:test')('it', () => require('node:assert').equal(require('tiny').n, 7))"
    settings = f"registry=https://{secure}/npm/\naudit=false\nupdate-notifier=false\nfetch-retries=0"
    project("node", {"package.json": about, "it.test.js": test, ".npmrc": settings})
    works("node -v", output("node", "-v").strip())
    works_after_the_advice("npm install")
    works("npm test", "pass 1")
    works_after_the_advice(commit)

    shutil.copytree(Path(os.environ["PACKAGES"], "node_modules"), "node_modules", symlinks=True, dirs_exist_ok=True)
    output("toolbay", "allow", "shell", "--net", plain)
    fetch = 'new java.net.URI(args[0]).toURL().openStream().transferTo(System.out); java.io.File.createTempFile("abc", null);'
    main = f"class A {{ public static void main(String[] args) throws Exception {{ {fetch} }} }}"
    write({"a.ts": "const n: number = 7; console.log(n * 6)", "A.java": main})
    works("npx tsx a.ts", "42")
    works(
        """node -e "fs.watch('.', (_, name) => { console.log(name); process.exit() }); fs.mkdirSync('new')" """, "new"
    )
    works("node -p 'Object.keys(os.networkInterfaces())'", "lo")
    for url in [f"https://{secure}/hello", f"http://{plain}/hello"]:
        works(f"""NODE_USE_ENV_PROXY=1 node -e "fetch('{url}').then(it => it.text()).then(console.log)" """, "hello")
        works(f"""node -e "require('axios').get('{url}').then(it => console.log(it.data))" """, "hello")
    works(f"java A.java http://{plain}/hello", "hello")
    # With these rules it asks for none of its maker's servers.
    flags = "--headless --no-sandbox --disable-gpu '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost'"
    has_worked, said = attempt(f"chromium {flags} --dump-dom http://{plain}/a.html 2> /dev/null")
    assert has_worked and "<p>shown</p>" in said, said
    os.chdir(home)
