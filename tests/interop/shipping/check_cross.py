"""`toolbay pack` for other systems: each build is loaded and called under wine, qemu or an old glibc.

No Rust for Windows can be installed here, so only the C project is packed for that. qemu cannot run the sandbox, so
its list of system calls is only compared with ARM's table.
"""

import json
import os
import re
import shutil
import tarfile
from pathlib import Path

from harness import REPOSITORY, new_user, newest_glibc, on_old_glibc, output, start_wine

ARM, WINDOWS = "aarch64-unknown-linux-gnu", "x86_64-pc-windows-gnu"
# Zig takes minutes to build its own libraries for each target, so they are kept from run to run.
os.environ["ZIG_GLOBAL_CACHE_DIR"] = str(Path.home() / ".cache/zig")


def build_host(target, name):
    include = REPOSITORY / "plugin-api/abi/include"
    source = REPOSITORY / "tests/fixtures/c/tiny_host.c"
    output("zig", "cc", "-Wall", "-Wextra", "-Werror", "-target", target, "-I", include, source, "-o", name)
    return Path(name).resolve()


def pack_and_call(language, *targets):
    output("toolbay", "new", f"in-{language}", "--lang", language)
    flags = [f"--target={target}" for target in targets]
    package = output("toolbay", "pack", *flags, cwd=f"in-{language}").strip()
    with tarfile.open(f"in-{language}/{package}") as archive:
        archive.extractall(language, filter="data")
    index = json.loads(Path(language, "package.json").read_text())
    assert len(index["builds"]) == len(targets) + 1, index["builds"]
    for platform, [file] in index["builds"].items():
        library = Path(language, "builds", platform, file).resolve()
        if platform.endswith("linux"):
            major, minor = newest_glibc(library)
            assert (major, minor) <= (2, 28) and index["needs"][platform] == f"glibc {major}.{minor}"
        print(f"calling the {language} build for {platform}", flush=True)
        assert "Ada" in output(*runners[platform], library, "greet", '{"name":"Ada"}'), platform
    output("toolbay", "--root", f"in-{language}", "install", f"in-{language}/{package}", "--yes")


def check_system_calls():
    table = Path(shutil.which("zig")).resolve().parent / "lib/libc/include/aarch64-linux-any/asm/unistd_64.h"
    numbers = {name: int(number) for name, number in re.findall(r"#define __NR_(\w+) (\d+)", table.read_text())}
    source = (REPOSITORY / "host/sandbox/src/linux/syscalls.rs").read_text()
    lists = re.findall(r"const (\w+): &\[c_long\] = &\[(.*?)\];", source, re.DOTALL)
    everywhere = "".join(text for name, text in lists if name in ("ALLOWED", "METADATA"))
    on_both = set(re.findall(r"SYS_(\w+)", re.sub(r'#\[cfg\(target_arch = "x86_64"\)\] \w+', "", everywhere)))
    assert len(on_both) > 150 and on_both <= set(numbers), on_both - set(numbers)
    on_intel, on_arm, _ = [text for name, text in lists if name == "OLDER"]
    also_on_arm = {numbers[name] for name in re.findall(r"SYS_(\w+)", on_intel) if name in numbers}
    assert set(map(int, re.findall(r"\d+", on_arm))) == also_on_arm, also_on_arm


check_system_calls()
with new_user():
    output("toolbay", "keygen")
    runners = {
        "x86_64-linux": on_old_glibc(build_host("x86_64-linux-gnu.2.28", "host")),
        "aarch64-linux": ["qemu-aarch64", "-L", os.environ["ARM_ROOT"], build_host("aarch64-linux-gnu.2.28", "arm")],
        "x86_64-windows": ["wine", build_host("x86_64-windows-gnu", "host.exe")],
    }
    start_wine()
    pack_and_call("c", ARM, WINDOWS)
    os.environ["PATH"] = f"{os.environ['ARM_RUST']}{os.pathsep}{os.environ['PATH']}"
    os.environ.pop("CARGO", None)
    pack_and_call("rust", ARM)
