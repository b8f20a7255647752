name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

defaults:
  run:
    shell: bash

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          # `cargo xtask released` needs the last release's commit.
          fetch-depth: 0
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - name: Install what needs root
        run: |
          sudo apt-get update
          sudo apt-get install --yes apache2-utils docker-registry fonts-dejavu-core minisign nginx-light
          # Ubuntu withholds the user namespaces that the sandbox uses.
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  archive:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo xtask dist
      - name: Use the archive
        run: |
          cd target/dist/toolbay-*/
          bin/toolbay --root . --plugins plugins list
          test "$(bin/toolbay --root . --plugins plugins call add a=2 b=40)" = 42
          bin/toolbay check plugins/*toolbay_math.* --call
          bin/toolbay --root . install plugins/*toolbay_math.* --yes --isolation process
          test "$(bin/toolbay --root . call add a=2 b=40)" = 42
          bin/toolbay new "$RUNNER_TEMP/first"
          cargo test --manifest-path "$RUNNER_TEMP/first/Cargo.toml"
      - uses: actions/upload-artifact@v4
        with:
          name: toolbay-${{ matrix.os }}
          path: |
            target/dist/*.tar.gz
            target/dist/wheel/*.whl
