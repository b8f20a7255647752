"""Hot reload, settings, resources and installs."""

import queue
import subprocess

import pytest
import toolbay
from conftest import library


def test_a_dropped_plugin_is_announced_and_old_functions_follow_a_swap(each):
    changes = queue.Queue()
    host = each.host(watch=True, on_change=lambda host: changes.put([tool.name for tool in host.tools]))
    placed = each.path / ".toolbay/plugins/libkit.so"

    def place(build):
        (each.path / "next").write_bytes(library("kit").read_bytes().replace(b"BUILD-one", build))
        (each.path / "next").rename(placed)

    place(b"BUILD-one")
    while "build" not in changes.get(timeout=30):
        pass
    build = next(function for function in host.functions() if function.__name__ == "build")
    assert (build(), host.instructions) == ("one", "kit: Use the kit with care.")
    place(b"BUILD-two")
    host.reload()
    assert build() == "two"
    placed.unlink()
    while changes.get(timeout=30):
        pass
    assert build().startswith("Error: ")


def test_toolkits_are_configured_and_switched(root):
    host = root.add("extension").host()
    assert host.settings_schema("extension")["properties"]["label"]["type"] == "string"
    host.configure("extension", {"label": "!"})
    with pytest.raises(toolbay.ToolkitError, match="lable"):
        host.configure("extension", {"lable": "?"})
    assert host.read_resource("test://motto")[0]["text"] == "Onward!"
    assert [one["name"] for one in host.resources() + host.prompts()] == ["motto", "order", "review"]
    assert host.get_prompt("review", {"code": "x"})[0]["content"]["text"].startswith("Review x")
    host.disable("extension")
    assert (host.tools, host.statuses[0].state) == ([], "disabled")
    host.enable("extension")
    assert host.tool("relay").toolkit == "extension"


def test_a_broken_plugin_is_a_status(root):
    (root.path / ".toolbay/plugins/libjunk.so").write_text("junk")
    [status] = root.host().statuses
    assert status.state == "failed" and "libjunk.so" in status.path and status.cause


def test_an_install_needs_consent_and_is_sandboxed(root):
    with toolbay.Host(root.path) as host:
        with pytest.raises(toolbay.InstallError, match="yes=True"):
            host.install("journal")
        asked = []
        with pytest.raises(toolbay.InstallError):
            host.install("journal", approve=asked.append)
        assert "write" in asked[0] and host.statuses == []
        with pytest.raises(toolbay.InstallError, match="nothing.so"):
            host.install(root.path / "nothing.so", yes=True)

        assert host.install("math", yes=True) == "math"
        assert (host.statuses[0].isolation, host.statuses[0].installed) == ("sandbox", True)
        assert host.call("add", {"a": 2, "b": 40}).text == "42"
        assert host.update("math", yes=True) is False
        host.remove("math")
        assert host.tools == []


def test_the_package_has_the_command(root):
    script = "import sys, toolbay.__main__ as command; sys.argv[1:] = ['--version']; command.main()"
    assert root.run(script).startswith("toolbay ")


def test_a_first_party_plugin_is_sandboxed_and_no_file_lowers_the_isolation(root):
    def isolation(host):
        with host:
            return {status.name: status.isolation for status in host.statuses}

    assert isolation(toolbay.Host(root.path, plugins=["shell", "math"])) == {"shell": "sandbox", "math": "none"}
    root.add("kit", "isolation = 'none'")
    assert isolation(toolbay.Host(root.path, isolation="sandbox")) == {"kit": "sandbox"}


def test_a_tracked_plugin_waits_unless_the_app_vouches_for_its_root(root):
    subprocess.run("git init -q && git add -A", shell=True, check=True, cwd=root.add("math").path)
    assert "waits for `toolbay trust`" in root.host().call("add", {"a": 1, "b": 2}).text
    assert root.host(trust=True).call("add", {"a": 1, "b": 2}).text == "3"
