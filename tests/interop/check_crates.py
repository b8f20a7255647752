"""Each library crate packs, and builds from its package alone."""

from harness import REPOSITORY, output

crates = ["toolbay", *(f"toolbay-{name}" for name in ["abi", "macros", "plugin", "mcp", "agent", "store"])]
# A package has none of the workspace's profiles. With them, its dependencies are built already.
profile = ['package."*".debug=false', 'debug="line-tables-only"']
profile += [f"package.{name}.opt-level=3" for name in ["sha2", "miniz_oxide"]]
flags = [f"--config=profile.dev.{setting}" for setting in profile] + [f"--package={name}" for name in crates]
output("cargo", "package", "--locked", "--allow-dirty", *flags, cwd=REPOSITORY)
