"""1,000 customers with a plugin each, called in turn, in one process that may open 1,024 files."""

import os
import resource
import shutil
import tempfile
import time
from pathlib import Path

import toolbay

CUSTOMERS = 1000


def held():
    """Its workers, threads, descriptors, and KiB of PSS."""
    tasks = list(Path("/proc/self/task").iterdir())
    workers = sum(len(file.read_text().split()) for task in tasks for file in task.glob("children"))
    memory = int(Path("/proc/self/smaps_rollup").read_text().split("Pss:")[1].split()[0])
    return workers, len(tasks), len(os.listdir("/proc/self/fd")), memory


resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
with tempfile.TemporaryDirectory() as top:
    os.environ.update(XDG_DATA_HOME=f"{top}/data", TOOLBAY_CACHE_DIR=f"{top}/cache")
    plugin = shutil.copy(Path(os.environ["TOOLBAY_BUILT"], "libtoolbay_math.so"), top)
    before, hosts, changed = held(), [], []
    callbacks = {"services": {"orders.get": lambda caller, given: None}, "on_change": changed.append}
    for number in range(CUSTOMERS):
        Path(top, str(number), ".toolbay/plugins").mkdir(parents=True)
        Path(top, str(number), ".toolbay/plugins/math.so").hardlink_to(plugin)
        hosts.append(toolbay.Host(f"{top}/{number}", max_permissions={}, watch=True, idle_timeout=0.1, **callbacks))
    for number, host in enumerate(hosts):
        assert host.call("add", {"a": number, "b": 1}).text == str(number + 1)
    # A thread with no work ends after ten seconds.
    time.sleep(12)
    workers, threads, descriptors, memory = held()
    each = (memory - before[3]) / CUSTOMERS
    print(f"idle: {workers} workers, {threads} threads, {descriptors} descriptors, {each:.0f} KiB each")
    assert workers == 0 and threads < 20 and descriptors < 50 and each < 1024
    # The last host still follows its files.
    Path(top, str(CUSTOMERS - 1), ".toolbay/plugins/math.so").unlink()
    time.sleep(0.5)
    assert not hosts[-1].tools and hosts[0].tools and changed == [hosts[-1]]
    for host in hosts:
        host.close()
