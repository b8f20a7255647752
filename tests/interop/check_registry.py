"""Push, install and restore through a real OCI registry, open and with credentials."""

import base64
import contextlib
import json
import os
import shutil
from pathlib import Path

from harness import BUILT, eventually, free_port, is_listening, output, refusal, root, started

TOOLBAY = ["toolbay", "--root", "."]


@contextlib.contextmanager
def registry(**more):
    port = free_port()
    settings = {"version": "0.1", "storage": {"inmemory": {}}, "http": {"addr": f"127.0.0.1:{port}"}, **more}
    Path("registry.yml").write_text(json.dumps(settings))
    with started("docker-registry", "serve", "registry.yml"):
        eventually("the registry listens", lambda: is_listening(port))
        yield f"127.0.0.1:{port}"


def pack(plugin):
    return output("toolbay", "pack", BUILT / f"libtoolbay_{plugin}.so", "--key", "author.key").strip()


with root() as folder:
    os.environ["DOCKER_CONFIG"] = os.fspath(folder)
    signer = output("toolbay", "keygen", "author.key").strip()
    with registry() as address:
        name = f"oci://{address}/tools/math"
        pinned = output("toolbay", "push", pack("math"), name).strip()
        assert "--signer" in refusal(*TOOLBAY, "install", name, "--yes")
        assert "the tag" in refusal(*TOOLBAY, "install", f"{name}:9", "--yes")
        output(*TOOLBAY, "install", pinned, "--yes")
        output(*TOOLBAY, "remove", "math")
        output(*TOOLBAY, "install", f"{name}:0.1.0", "--signer", signer, "--yes")
        # A restore goes by the digest, wherever the tag has moved.
        output("toolbay", "push", pack("search"), f"{name}:0.1.0")
        shutil.rmtree(".toolbay/installed")
        output(*TOOLBAY, "install", "--yes")
        assert output(*TOOLBAY, "call", "add", "a=2", "b=40") == "42\n"

    Path("users").write_text(output("htpasswd", "-Bbn", "author", "word"))
    with registry(auth={"htpasswd": {"realm": "tests", "path": "users"}}) as address:
        name, package = f"oci://{address}/journal:1", pack("journal")
        login = {**os.environ, "TOOLBAY_REGISTRY_USER": "author", "TOOLBAY_REGISTRY_PASSWORD": "word"}
        assert "docker login" in refusal("toolbay", "push", package, name, env={**login, "TOOLBAY_REGISTRY": "other"})
        output("toolbay", "push", package, name, env={**login, "TOOLBAY_REGISTRY": address})
        assert "docker login" in refusal(*TOOLBAY, "install", name, "--yes")
        Path("config.json").write_text(
            json.dumps({"auths": {address: {"auth": base64.b64encode(b"author:word").decode()}}})
        )
        output(*TOOLBAY, "install", name, "--yes")
        assert "Added" in output(*TOOLBAY, "call", "add_journal_entry", "content=Pulled.")
