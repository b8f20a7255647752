"""An app that takes its customers' plugins: its ceiling, what it can ask of a root, and what an idle customer costs."""

import asyncio
import json
import logging
import os
import shutil
import subprocess
import threading
from pathlib import Path

import pytest
import toolbay
from conftest import eventually, library

REPOSITORY = Path(__file__).resolve().parents[2]
COMMAND = Path(toolbay.__file__).with_name("bin") / "toolbay"


def open_host(root, **options):
    root.hosts.append(toolbay.Host(root.path, **options))
    return root.hosts[-1]


def build(root, answer, required, name="x", properties=None, flags=(), **manifest):
    """The plugin `x`, whose one tool gives `answer`, and which takes just the settings `required`."""
    properties = properties or {key: {"type": "string"} for key in required}
    schema = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
    more = "".join(f",{json.dumps(key)}:{json.dumps(value)}" for key, value in manifest.items())
    texts = {"NAME": name, "ANSWER": answer, "FLAGS": more}
    file = root.path.parent / f"{answer}.so"
    command = ["cc", "-shared", "-fPIC", f"-I{REPOSITORY}/plugin-api/abi/include", "-o", file]
    defines = [f"-D{name}={json.dumps(text)}" for name, text in texts.items()]
    defines.append(f"-DSETTINGS=TOOLBAY_OK, {json.dumps(json.dumps(schema))}")
    subprocess.run([*command, *defines, *flags, REPOSITORY / "tests/fixtures/c/answer.c"], check=True)
    return file


@pytest.mark.parametrize(
    "asked",
    [
        {"net": ["localhost:8080"]},
        {"net": ["10.0.0.1"]},
        {"read": ["."]},
        {"read": ["data/../../other"]},
        {"read": ["data/.env"]},
        {"write": ["data/.envrc"]},
        {"services": ["*"]},
        {"env": ["HOME"]},
        {"run": True},
    ],
)
def test_no_install_update_grant_or_file_goes_past_the_ceiling(root, asked):
    host = open_host(root, max_permissions={"net": ["*"], "services": ["orders.*"], "write": ["data"]})
    within = {"net": ["*.a.invalid:443", "https://b.invalid/v1"], "services": ["orders.get"], "read": ["data/a"]}
    greedy = build(root, "greedy", [], permissions=asked)
    with pytest.raises(toolbay.InstallError, match="this app lets no toolkit"):
        host.install(greedy, approve=lambda _: pytest.fail("nobody is asked"))
    host.install(build(root, "modest", [], permissions=within), yes=True)
    with pytest.raises(toolbay.InstallError, match="this app lets no toolkit"):
        host.update("x", greedy, yes=True)
    [(key, value)] = asked.items()
    if key not in ("services", "run"):
        with pytest.raises(toolbay.InstallError, match="this app lets no toolkit"):
            host.allow("x", **asked)
    (root.path / ".toolbay/config.toml").write_text(f"[toolkits.x]\nalso_allow.{key} = {json.dumps(value)}")
    [status] = open_host(root, max_permissions={"net": ["*"], "services": ["orders.*"], "write": ["data"]}).statuses
    assert status.state == "failed" and "this app lets no toolkit" in status.cause


def test_under_a_ceiling_nothing_leaves_the_sandbox_or_gets_the_apps_variables(root, monkeypatch):
    shutil.copy(library("math"), root.path / ".toolbay/plugins")
    (root.path / ".toolbay/config.toml").write_text("[toolkits.math]\nisolation = 'none'")
    host = open_host(root, max_permissions={})
    assert [(status.state, status.isolation) for status in host.statuses] == [("ready", "sandbox")]
    with pytest.raises(toolbay.InstallError, match="sandbox"):
        host.install(build(root, "one", []), yes=True, isolation="process")
    with pytest.raises(toolbay.InstallError, match="sandbox"):
        host.install(REPOSITORY / "plugins/journal", yes=True)
    monkeypatch.setenv("APP_KEY", "private")
    (root.path / ".toolbay/.env").write_text("APP_KEY=mine")
    (root.path / ".toolbay/config.toml").write_text("[toolkits.math]\nprefix = '${APP_KEY}'")
    with pytest.raises(toolbay.SettingsError, match="APP_KEY"):
        open_host(root, max_permissions={})
    (root.path / ".toolbay/config.toml").write_text("[audit]\nfile = '../elsewhere'")
    with pytest.raises(toolbay.SettingsError, match="audit"):
        open_host(root, max_permissions={})


def test_an_app_gets_values_and_can_keep_a_secret_off_the_disk(root):
    package = build(root, "one", ["token"], permissions={"net": ["a.invalid"]})
    host = open_host(root, config={"x": {"token": "private-token"}})
    assert host.inspect(package).permissions["net"] == ["a.invalid"]
    asked = []
    assert asyncio.run(host.ainstall(package, approve=lambda question: asked.append(question) is None)) == "x"
    assert asked[0].plugin.name == "x" and asked[0].permissions["net"] == ["a.invalid"] and "a.invalid" in asked[0]
    assert host.call("x").text == "one"
    assert not any(b"private-token" in file.read_bytes() for file in root.path.rglob("*") if file.is_file())
    assert [found["name"] for found in host.search("sqlite")] == ["sqlite"]

    host.install(library("files"), yes=True)
    (root.path / ".env").write_text("KEY=1")
    assert host.call("read_file", {"path": ".env"}).is_error
    eventually(lambda: any(entry["kind"] == "denied" for entry in host.log("files")))
    host.allow("files", read=[".env"])
    assert "KEY=1" in host.call("read_file", {"path": ".env"}).text


def test_settings_are_renamed_added_and_dropped_across_an_update_and_a_rollback(root):
    host, other = open_host(root), open_host(root, watch=True)
    with pytest.raises(toolbay.InstallError, match="`url`.*`old`"):
        host.install(build(root, "one", ["url", "old"]), yes=True)
    host.install(build(root, "one", ["url", "old"]), yes=True, settings={"url": "a.invalid", "old": "1"})
    renamed = {"renamedSettings": {"url": "server"}, "permissions": {"net": ["{config.server}"]}}
    host.update("x", build(root, "two", ["server", "new"], **renamed), yes=True, settings={"new": "1", "old": None})
    eventually(lambda: other.call("x").text == "two")

    with pytest.raises(toolbay.InstallError, match="old"):
        host.rollback("x")
    with pytest.raises(toolbay.InstallError, match='(?s)`new`.*settings={"KEY": None}'):
        host.rollback("x", settings={"old": "1"})
    words = ["--root", root.path, "rollback", "x", "--set", "old=1"]
    refused = subprocess.run([COMMAND, *words], capture_output=True, text=True, check=False)
    assert refused.returncode == 1 and "`new`" in refused.stderr and "--unset KEY" in refused.stderr
    assert host.call("x").text == "two"
    with pytest.raises(toolbay.InstallError, match="nothing was changed"):
        host.configure("x", {"unknown": "1"}, store=True)
    host.configure("x", {"server": "b.invalid"}, store=True)
    assert 'url = "b.invalid"' in (root.path / ".toolbay/config.toml").read_text()
    host.rollback("x", settings={"old": "1", "new": None})
    eventually(lambda: other.call("x").text == "one")


def test_a_stored_setting_is_not_tried_beside_a_plugin_that_waits_for_trust(root):
    host = open_host(root)
    host.install(build(root, "one", ["url"]), yes=True, settings={"url": "a"})
    (root.path / ".toolbay/plugins/math.so").symlink_to(library("math"))
    subprocess.run("git init -q && git add -f .toolbay/plugins", shell=True, cwd=root.path, check=True)
    with pytest.raises(toolbay.InstallError, match="toolbay trust"):
        host.configure("x", {"url": "b"}, store=True)


def test_idle_customers_keep_no_worker_thread_or_descriptor(root):
    def held():
        children = "".join(file.read_text() for file in Path("/proc/self/task").glob("*/children"))
        return len(children.split()), len(os.listdir("/proc/self/fd"))

    def add_customer(name):
        (root.path / name / ".toolbay/plugins").mkdir(parents=True)
        shutil.copy(plugin, root.path / name / ".toolbay/plugins")
        root.hosts.append(toolbay.Host(root.path / name, max_permissions={}, idle_timeout=0.1))
        assert root.hosts[-1].call("x").text == "one"

    plugin, children = build(root, "one", []), held()[0]
    add_customer("first")
    eventually(lambda: held()[0] <= children)
    descriptors = held()[1]
    for number in range(20):
        add_customer(str(number))
    eventually(lambda: held()[0] <= children and held()[1] <= descriptors)
    assert all(host.call("x").text == "one" for host in root.hosts)


def test_services_and_on_change_take_no_thread_while_they_wait(root):
    open_host(root.add("math"))
    threads, changed = threading.active_count(), []
    options = {"services": {"orders.get": lambda caller, given: None}, "on_change": changed.append}
    hosts = [open_host(root, **options) for _ in range(10)]
    assert threading.active_count() <= threads
    for count, change in enumerate([hosts[3].disable, hosts[3].enable], start=1):
        change("math")
        eventually(lambda count=count: changed == [hosts[3]] * count and threading.active_count() <= threads)


def test_a_log_handler_that_blocks_holds_up_no_other_customer(root):
    class Blocking(logging.Handler):
        def emit(self, record):
            is_blocked.set()
            may_go_on.wait(60)

    is_blocked, may_go_on, changed, handler = threading.Event(), threading.Event(), [], Blocking()
    for name in ["one", "other"]:
        (root.path / name / ".toolbay/plugins").mkdir(parents=True)
        root.hosts.append(toolbay.Host(root.path / name, watch=True, on_change=changed.append))
    logging.getLogger("toolbay").addHandler(handler)
    try:
        (root.path / "one/.toolbay/plugins/broken.so").write_text("no library")
        assert is_blocked.wait(10)
        (root.path / "other/.toolbay/plugins/math.so").symlink_to(library("math"))
        eventually(lambda: root.hosts[-1] in changed)
    finally:
        may_go_on.set()
        logging.getLogger("toolbay").removeHandler(handler)


def test_on_change_goes_on_after_the_system_has_refused_a_thread(root, monkeypatch, caplog):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    changed = []
    host = open_host(root.add("math"), on_change=changed.append)
    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", refuse)
        host.disable("math")
        eventually(lambda: "on_change could not be run" in caplog.text)
    host.enable("math")
    eventually(lambda: changed == [host])


def test_under_a_ceiling_an_error_does_not_tell_which_variables_the_app_has(root, monkeypatch):
    monkeypatch.setenv("APP_KEY", "private")
    monkeypatch.setenv("APP_REGION", "north")
    host = open_host(root, max_permissions={"read": ["."], "write": ["."], "env": ["APP_REGION"]})
    host.install(library("files"), yes=True)
    assert "the variable" not in host.call("read_file", {"path": "APP_KEY"}).text
    assert "the variable APP_REGION" in host.call("read_file", {"path": "APP_REGION"}).text


def test_a_missing_setting_is_named_as_python_passes_it(root):
    with pytest.raises(toolbay.InstallError, match='pass settings={"url": "VALUE", "token": "VALUE"}'):
        open_host(root).install(build(root, "one", ["url", "token"]), yes=True)


def test_hosts_that_watch_share_one_watcher_and_each_follows_its_own_root(root, caplog):
    def held():
        links = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
        return sum("inotify" in link for link in links), sum(link.endswith((".lock", ".new")) for link in links)

    roots = [root.path.parent / f"customer{number}" for number in range(20)]
    for path in roots:
        (path / ".toolbay/plugins").mkdir(parents=True)
        root.hosts.append(toolbay.Host(path, watch=True))
    hosts = root.hosts[-20:]
    command = [COMMAND, "status", "--running", "--json", "--root"]

    def running(number):
        return [host["pid"] for host in json.loads(subprocess.check_output([*command, roots[number]]))]

    assert running(19) == running(0) == [os.getpid()]
    assert held() == (1, 1)
    hosts[0].close()
    assert (running(0), running(1)) == ([], [os.getpid()])

    os.symlink(library("math"), roots[7] / ".toolbay/plugins/math.so")
    (roots[8] / ".toolbay/plugins/broken.so").write_text("no library")
    eventually(lambda: hosts[7].tools and any("failed" in record.getMessage() for record in caplog.records))
    assert [number for number in range(1, 20) if hosts[number].tools] == [7]
    assert {record.root for record in caplog.records} == {str(roots[8])}


@pytest.mark.parametrize(
    "settings",
    [
        "[indexes.a]\nurl = '${APP_KEY}'\nsigner = ''",
        "[toolkits.x]\nenabled = false\nconfig.a = '${APP_KEY}'",
        '[agent]\nsystem = "\\u0024{APP_KEY}"',
    ],
)
def test_no_table_gets_a_variable_of_the_apps(root, monkeypatch, settings):
    monkeypatch.setenv("APP_KEY", "private")
    host = open_host(root, max_permissions={})
    (root.path / ".toolbay/config.toml").write_text(settings)
    for use in (host.reload, host.search):
        with pytest.raises(toolbay.SettingsError, match="variable of the app's"):
            use()


def test_a_link_in_the_root_moves_neither_the_ceiling_nor_the_secrets(root):
    other = root.path.parent / "other"
    (other / "public").mkdir(parents=True)
    (root.path / "private").mkdir()
    host = open_host(root, max_permissions={"read": ["public"]})
    for target, asked in [(other, "../other"), ("private", "private"), ("private", "public")]:
        (root.path / "public").unlink(missing_ok=True)
        (root.path / "public").symlink_to(target)
        with pytest.raises(toolbay.InstallError, match="this app lets no toolkit"):
            host.install(build(root, "one", [], permissions={"read": [asked]}), yes=True)
    (root.path / ".toolbay/.env").symlink_to(other / ".env")
    with pytest.raises(toolbay.SettingsError, match="is a link"):
        host.reload()


@pytest.mark.parametrize("link", ["installed", ".gitignore", "plugins/x", "plugins/y/notes.txt"])
def test_no_link_among_the_roots_own_files_is_followed(root, link):
    other = root.path.parent / "other"
    other.mkdir()
    build(root, "theirs", []).rename(other / "x.so")
    host = open_host(root, max_permissions={})
    link = root.path / ".toolbay" / link
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(other)
    with pytest.raises(toolbay.SettingsError, match="is a link"):
        host.reload()
    with pytest.raises(toolbay.InstallError, match="is a link"):
        host.install(build(root, "one", []), yes=True)
    assert host.tools == []
    assert os.listdir(other) == ["x.so"]


def test_a_folder_with_a_link_is_not_installed(root):
    folder = root.path / "upload"
    folder.mkdir()
    build(root, "one", []).rename(folder / "x.so")
    (folder / "notes.txt").symlink_to(__file__)
    with pytest.raises(toolbay.InstallError, match="notes.txt is a link"):
        open_host(root, max_permissions={}).install(folder, yes=True)


def test_a_server_past_the_ceiling_leaves_no_table(root):
    host = open_host(root, max_permissions={"net": ["*"], "run": True, "state": True})
    with pytest.raises(toolbay.InstallError, match="is not installed: this app lets no toolkit"):
        host.install("mcp+http://127.0.0.1:1/mcp", yes=True)
    assert "127.0.0.1" not in (root.path / ".toolbay/config.toml").read_text()


def test_what_the_app_gives_its_own_toolkit_reaches_no_other_plugin(root):
    config = {"api": {"base_url": "https://a.invalid", "headers": {"Authorization": "Bearer private-key"}}}
    host = open_host(root, max_permissions={"net": ["*"]}, plugins=["api"], config=config)
    with pytest.raises(toolbay.Error, match="`api` of its own"):
        host.install(build(root, "one", [], name="api"), yes=True)
    host.install(build(root, "one", []), yes=True)
    (root.path / ".toolbay/config.toml").write_text("[toolkits.api]\nplugin = 'x'")
    with pytest.raises(toolbay.SettingsError, match="another plugin"):
        host.reload()


def test_a_mistake_in_the_ceiling_is_named(root):
    with pytest.raises(ValueError, match="`nett`"):
        open_host(root, max_permissions={"nett": ["*"]})
    with pytest.raises(toolbay.SettingsError, match="max_permissions.*bad entry"):
        open_host(root, max_permissions={"net": ["bad entry!", "*"]})


def test_a_plugin_that_prints_its_settings_puts_none_of_the_apps_secrets_in_the_log(root):
    config = {"headers": {"Authorization": "Bearer private-1"}, "url": "db://u:private-2@a", "pin": "private-3"}
    properties = {"headers": {}, "url": {}, "pin": {"writeOnly": True}, "api_key": {}}
    prints = ['-DAT_CREATE=fprintf(stderr, "%.*s\\n", (int)setup.len, setup.ptr)']
    host = open_host(root, config={"x": config})
    host.install(build(root, "one", [], properties=properties, flags=prints), yes=True)
    host.configure("x", {"api_key": "private-4"})
    eventually(lambda: "api_key" in str(host.log("x")))
    assert "private-" not in str(asyncio.run(host.alog("x")))


def test_a_stored_secret_stays_out_of_the_settings_and_goes_with_its_key(root):
    host = open_host(root)
    package = build(root, "one", [], properties={"auth": {"type": "object"}})
    host.install(package, yes=True, settings={"auth": {"password": "private", "tries": 1}})
    assert "private" not in (root.path / ".toolbay/config.toml").read_text()
    host.configure("x", {"auth": None}, store=True)
    assert "private" not in (root.path / ".toolbay/.env").read_text()


def test_a_renamed_setting_keeps_its_value_and_a_trial_has_what_the_app_has_set(root):
    host = open_host(root)
    host.install(build(root, "one", ["dir"], permissions={"write": ["{config.dir}"]}), yes=True, settings={"dir": "a"})
    second = {"renamedSettings": {"dir": "folder"}, "permissions": {"write": ["{config.folder}"]}}
    properties = {"folder": {"type": "string", "default": "notes"}, "new": {}}
    host.update("x", build(root, "two", [], properties=properties, **second))
    assert "notes" not in (root.path / ".toolbay/config.toml").read_text()
    host.configure("x", {"new": 1})
    with pytest.raises(toolbay.InstallError, match="`new`"):
        host.rollback("x")
    with pytest.raises(toolbay.InstallError, match="hide the stored value"):
        host.configure("x", {"new": 2}, store=True)
    assert [(status.state, host.call("x").text) for status in host.statuses] == [("ready", "two")]


def test_a_rename_that_would_let_the_authors_default_grant_something_is_asked_about(root):
    host = open_host(root)
    host.install(build(root, "one", [], permissions={"write": ["{config.dir}"]}), yes=True)
    second = {"renamedSettings": {"dir": "folder"}, "permissions": {"write": ["{config.folder}"]}}
    with pytest.raises(toolbay.InstallError, match="yes=True"):
        host.update("x", build(root, "two", [], properties={"folder": {"default": "."}}, **second))
