"""A C++ exception and `pthread_exit` work in a plugin that `pack` has built with Zig, in the command that ships."""

import json
import os
import shutil
import tarfile
from pathlib import Path

from harness import REPOSITORY, new_user, output

with new_user(Path(os.environ["TOOLBAY_ARCHIVE"], "bin")):
    output("toolbay", "new", "thrower", "--lang", "c")
    shutil.copy(REPOSITORY / "tests/fixtures/c/unwinds.cpp", "thrower")
    source, makefile = Path("thrower/toolkit.c"), Path("thrower/Makefile")
    answer = "toolbay_send(reply, TOOLBAY_ERROR, unwind());\n        (void)greet;"
    text = source.read_text().replace("greet(call->arguments, reply);", answer)
    source.write_text(f"const char *unwind(void);\n{text}")
    both = "\t$(CXX) -O2 -Wall -Wextra -Werror -fPIC -c unwinds.cpp\n\t$(CC) $(CFLAGS) -shared"
    makefile.write_text(
        "LDLIBS = unwinds.o -lc++\n" + makefile.read_text().replace("\t$(CC) $(CFLAGS) -shared", both, 1)
    )
    package = Path("thrower", output("toolbay", "pack", "--unsigned", cwd="thrower").strip()).resolve()
    with tarfile.open(package) as archive:
        # Only Zig builds for a C library as old as this.
        [needed] = json.load(archive.extractfile("package.json"))["needs"].values()
    assert int(needed.split(".")[1]) <= 28, needed

    for isolation in ["none", "sandbox"]:
        Path(isolation).mkdir()
        output("toolbay", "--root", isolation, "install", package, "--yes", "--isolation", isolation)
        said = output("sh", "-c", f"! toolbay --root {isolation} call greet name=Ada 2>&1")
        assert said.strip() == "caught and ended", said
