"""Each library crate packs, and builds from its package alone."""

import tempfile
from pathlib import Path

from harness import BUILT, REPOSITORY, output

crates = [
    "toolbay",
    *(
        f"toolbay-{name}"
        for name in ["abi", "macros", "plugin", "schema", "sandbox", "system", "root", "mcp", "agent", "store"]
    ),
]
# A package has none of the workspace's profiles. With them, its dependencies are built already.
profile = ['package."*".debug=false', 'debug="line-tables-only"']
profile += [f"package.{name}.opt-level=3" for name in ["sha2", "miniz_oxide", "scrypt", "salsa20"]]
flags = [f"--config=profile.dev.{setting}" for setting in profile] + [f"--package={name}" for name in crates]
with tempfile.TemporaryDirectory() as folder:
    # Cargo serves the packages to each other from a registry in the target folder, and caches what it
    # has seen of a registry at that path. Under a new name, it reads this run's.
    target = Path(folder, "target")
    target.symlink_to(BUILT.parent)
    output("cargo", "package", "--locked", "--allow-dirty", "--target-dir", target, *flags, cwd=REPOSITORY)
