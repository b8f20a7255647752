"""Follows docs/tutorial.md in an empty home folder, with a copy of the binary."""

import os
import shutil
from pathlib import Path

from harness import BUILT, new_user, output
from shipping.tutorials import follow

with new_user("bin"):
    Path("bin").mkdir()
    shutil.copy(BUILT / "toolbay", "bin")
    follow("docs/tutorial.md", {"rust": "src/lib.rs"})

    os.chdir("../words")
    library = next(Path("target").glob("**/release/libwords_toolkit.so"))
    # A backtrace needs the names of its functions.
    assert "words_toolkit::" in output("nm", "--demangle", library)
    output("strip", "-o", "stripped.so", library)
    size = Path("stripped.so").stat().st_size
    print(f"the tutorial's plugin has {library.stat().st_size // 1000} kB, and {size // 1000} kB without those names")
    # A guard against growth. `cargo xtask bench authoring` holds it to the aim.
    assert size < 590_000
    output(Path(os.environ["ACTIONLINT"], "actionlint"), ".github/workflows/release.yml")
    output("rustfmt", "--check", "--edition", "2024", "src/lib.rs")
