"""The archive and the wheel need glibc 2.28 at most, and run on it."""

import os
import zipfile
from pathlib import Path

from harness import new_user, newest_glibc, on_old_glibc, output

with new_user() as home:
    output("tar", "-xzf", os.environ["ARCHIVE"], "--strip-components=1")
    assert "manylinux_2_28" in os.environ["WHEEL"], os.environ["WHEEL"]
    zipfile.ZipFile(os.environ["WHEEL"]).extractall("wheel")
    Path("wheel/toolbay/bin/toolbay").chmod(0o755)
    files = [*home.glob("**/*.so"), *home.glob("**/bin/toolbay")]
    assert len(files) == 27, files
    assert not [file for file in files if newest_glibc(file) > (2, 28)]
    # So a lock file that one of them wrote is restored by the other.
    for plugin in home.glob("plugins/*"):
        [in_wheel] = home.glob(f"wheel/toolbay/plugins/*/{plugin.name}")
        assert plugin.read_bytes() == in_wheel.read_bytes(), plugin

    # A worker would start on this machine's own glibc, so each plugin is loaded into the host itself.
    Path(".toolbay").mkdir()
    Path(".toolbay/config.toml").write_text(
        "defaults.isolation = 'none'\n[toolkits]\nsqlite.config.path = 'a.db'\nscript.config.tools = ['add']"
    )
    Path("a.csv").write_text("tide,7\n")
    script = """
import sys, os, toolbay
assert os.confstr("CS_GNU_LIBC_VERSION") == "glibc 2.28"
with toolbay.Host(".", plugins=["plugins"]) as host:
    assert host.call("run_script", {"code": "return tools.add({a: 2, b: 40})"}).text == "42"
    assert "tide" in host.call("read_document", {"path": "a.csv"}).text
    assert not host.call("execute", {"sql": "create table t (n)"}).is_error
    assert not [status for status in host.statuses if status.state == "failed"]
"""
    python = on_old_glibc(Path(os.environ["OLDEST_PYTHON"], "python3.10"))
    output(*python, "-c", script, env={**os.environ, "PYTHONPATH": "wheel", "PYTHONHOME": str(python[-1].parents[1])})
    # Started through a loader, the command cannot start itself as a worker, so it loads no plugin here.
    assert "sqlite" in output(*on_old_glibc("bin/toolbay"), "--root", ".", "inspect", "plugins/libtoolbay_sqlite.so")
