"""An index of 10,000 packages behind nginx, signed again by minisign itself."""

import json
import shutil
from pathlib import Path

from harness import BUILT, eventually, free_port, is_listening, new_user, nginx, output, refusal


def toolbay(*args):
    return output("toolbay", "--root", ".", *args)


with new_user() as home:
    signer = toolbay("keygen", "team.key").strip()
    Path("site/tools").mkdir(parents=True)
    toolbay("pack", BUILT / "libtoolbay_fixture_adders.so", "--key", "team.key", "-o", "site/tools/a b+é.toolbay")
    toolbay("index", "site/tools", "--key", "team.key")
    output("minisign", "-V", "-P", signer, "-m", "site/tools/index.json")
    index = json.loads(Path("site/tools/index.json").read_text())
    [real] = index["packages"]
    index["packages"] += [
        {**real, "name": f"made{number}", "description": f"Number {number}."} for number in range(9999)
    ]
    Path("site/tools/index.json").write_text(json.dumps(index))
    output("minisign", "-G", "-W", "-p", "other.pub", "-s", "other.key")
    output("minisign", "-S", "-s", "other.key", "-m", "site/tools/index.json")

    port = free_port()
    Path(".toolbay").mkdir(exist_ok=True)
    table = f'[indexes.team]\nurl = "http://127.0.0.1:{port}/tools/"\nsigner = "{signer}"\n'
    Path(".toolbay/config.toml").write_text(table)
    with nginx(home, f"gzip on; gzip_types *; server {{ listen 127.0.0.1:{port}; root site; }}"):
        eventually("nginx listens", lambda: is_listening(port))
        assert "did not sign it" in refusal("toolbay", "--root", ".", "search")
        Path(".toolbay/config.toml").write_text(table.replace(signer, Path("other.pub").read_text().split()[-1]))
        assert [found["name"] for found in json.loads(toolbay("search", "number", "9998", "--json"))] == ["made9998"]
        assert "another plugin" in refusal("toolbay", "--root", ".", "install", "made7", "--yes")
        toolbay("install", real["name"], "--yes")
    shutil.rmtree(".toolbay/installed")
    toolbay("install", "--yes")
    assert json.loads(toolbay("status", "--json"))[0]["state"] == "ready"
