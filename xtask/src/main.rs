//! The project's own tasks: `cargo xtask TASK`.
//!
//! `shell` runs programs for them, `places` knows the folders, and `tools` installs the outside ones under `target/tools/`.

mod demo;
mod dist;
mod interop;
mod layers;
mod measure;
mod places;
mod platforms;
mod python;
mod released;
mod shell;
mod tools;

use std::process::ExitCode;

use self::shell::{Result, cargo, run};

const USAGE: &str = "Usage: cargo xtask TASK

  demo                 build the host and the plugins, and call some tools in a scratch root
  test [FILTER]        run the tests: of Rust, and without a filter of Python too
  pytest [FILTER]      run only those of the Python package
  lint                 check format, lints and docs, of Rust, Python, shell and the workflow; and `layers`
  layers               check that no modules import each other in a circle, and the host's layers
  interop [NAME]...    check against other people's software, which it installs
  released             run the last release's examples and plugin binaries with today's code
  bench [NAME]...      measure Toolbay beside its peers, which it installs
  soak [NAME]...       endurance: a million calls, overload, valgrind
  fuzz [NAME]...       run the fuzz targets, each for FUZZ_SECONDS (default 120)
  platforms [NAME]...  Windows under wine, a check for macOS, the release archive, cargo package
  dist                 build the release archive and the wheel in target/dist/";

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let done = match args.split_first().map(|(task, rest)| (task.as_str(), rest)) {
        Some(("demo", [])) => demo::run(),
        Some(("test", filter)) => test(filter),
        Some(("pytest", filter)) => python::test(filter),
        Some(("lint", [])) => lint(),
        Some(("layers", [])) => layers::check(),
        Some(("interop", names)) => interop::run(names),
        Some(("bench", names)) => measure::bench(names),
        Some(("soak", names)) => measure::soak(names),
        Some(("fuzz", names)) => measure::fuzz(names),
        Some(("platforms", names)) => shell::run_each(&platforms::CHECKS, names, |_, check| check()),
        Some(("released", [])) => released::check(),
        Some(("dist", [])) => dist(),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    if let Err(error) = done {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn test(filter: &[String]) -> Result {
    tools::system(&[
        ("cc", "gcc"),
        ("make", "make"),
        ("nm", "binutils"),
        ("python3", "python3"),
        ("git", "git"),
        ("curl", "curl"),
        ("unshare", "util-linux"),
    ])?;
    tools::system_python()?;
    // Most tests wait for a process or a file, so more of them run at once than there are cores.
    run(cargo().args(["test", "--workspace", "--no-fail-fast", "--", "--test-threads", "6"]).args(filter))?;
    if filter.is_empty() { python::test(&[]) } else { Ok(()) }
}

fn dist() -> Result {
    println!("{}\n{}", dist::build(false)?.display(), python::wheel()?.display());
    Ok(())
}

fn lint() -> Result {
    layers::check()?;
    run(cargo().args(["fmt", "--all", "--check"]))?;
    run(cargo().args(["clippy", "--workspace", "--all-targets", "--keep-going", "--", "--deny", "warnings"]))?;
    // The workspace switches on every feature of the SDK, which a small plugin does not.
    run(cargo().args(["clippy", "--package", "toolbay-plugin", "--no-default-features", "--", "--deny", "warnings"]))?;
    run(cargo().args(["doc", "--workspace", "--no-deps"]).env("RUSTDOCFLAGS", "--deny warnings"))?;
    let linters = tools::python("lint")?;
    let python_folders = ["tests", "host/python", "plugins/mcp/python"];
    run(shell::command(linters.join("ruff")).args(["check", "--no-cache"]).args(python_folders))?;
    run(shell::command(linters.join("ruff")).args(["format", "--no-cache", "--check"]).args(python_folders))?;
    python::check_types(&linters)?;
    run(shell::command(linters.join("shellcheck")).arg(".ci/run"))?;
    run(shell::command(tools::conda("actionlint", "actionlint=1.7")?.join("actionlint"))
        .arg("-shellcheck")
        .arg(linters.join("shellcheck"))
        .arg(".github/workflows/ci.yml"))
}
