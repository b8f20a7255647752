//! The benchmark, the soak test and the fuzzers. The first two are the program in `tests/bench/`.

use std::process::Command;

use crate::places::{PLUGINS, empty, target, workspace};
use crate::shell::{self, Result, cargo, command, packages, run};
use crate::tools;

/// The same command each time, as another set of packages would have other features, and be built again.
fn build_for_release() -> Result {
    let others = packages(["cli", "bench", "fixture-adders", "fixture-extension"]);
    run(cargo().args(["build", "--release", "--package=peer-rmcp"]).args(others).args(packages(PLUGINS)))
}

/// The program, with all that it drives.
fn driver(task: &str) -> Result<Command> {
    build_for_release()?;
    let path = tools::node()?;
    let mut driver = command(target("release")?.join("toolbay-bench"));
    // With backtraces on, Extism's calls take two to three times as long.
    driver.arg(task).env("RUST_BACKTRACE", "0").env("NPM_FOLDER", tools::npm(&path)?).env("PATH", path);
    Ok(driver)
}

pub fn bench(names: &[String]) -> Result {
    let is_wanted = |wanted: &str| names.is_empty() || names.iter().any(|name| name == wanted);
    if is_wanted("sandbox") {
        script("sandbox", "pytest")?;
    }
    if is_wanted("mount") {
        script("servers", "servers")?;
    }
    let others: Vec<&String> = names.iter().filter(|name| *name != "sandbox").collect();
    if others.is_empty() && !names.is_empty() {
        return Ok(());
    }
    let python = tools::python("bench")?;
    if is_wanted("python") {
        tools::install_in(&python, &crate::python::wheel()?)?;
    }
    let mut driver = driver("bench")?;
    if is_wanted("toolkits") {
        driver.env("OLDER_PEERS", tools::python("bench-older")?);
    }
    run(driver.args(others).env("PYTHON", python.join("python")))
}

fn script(name: &str, environment: &str) -> Result {
    build_for_release()?;
    let path = tools::node()?;
    let mut python = command(tools::python(environment)?.join("python"));
    python.env("TOOLBAY_BUILT", target("release")?).env("NPM_FOLDER", tools::npm(&path)?).env("PATH", path);
    run(python.args(["-B", &format!("tests/bench/{name}.py")]))
}

pub fn soak(names: &[String]) -> Result {
    let parts = [
        "calls",
        "messages",
        "retired",
        "stalled",
        "overload",
        "bytes",
        "sandboxes",
        "growth",
        "customers",
        "valgrind",
    ];
    shell::run_each(&parts.map(|name| (name, ())), names, |name, ()| match name {
        "valgrind" => valgrind(),
        "growth" => growth(),
        "customers" => shell::build()
            .and_then(|()| run(crate::python::with_package("pytest")?.args(["-B", "tests/bench/customers.py"]))),
        _ => run(driver("soak")?.arg(name).env("XDG_DATA_HOME", empty(target("soak")?)?)),
    })
}

fn growth() -> Result {
    tools::system(&[("time", "time")])?;
    build_for_release()?;
    let mut python = command(tools::python("documents")?.join("python"));
    run(python.args(["-B", "tests/bench/growth.py"]).env("TOOLBAY_BUILT", target("release")?))
}

/// The tests in which a plugin runs in the test's own process.
fn valgrind() -> Result {
    tools::system(&[("valgrind", "valgrind")])?;
    let flags =
        "--quiet --error-exitcode=9 --leak-check=full --show-leak-kinds=definite --errors-for-leak-kinds=definite";
    let runner = format!("target.'cfg(unix)'.runner = 'valgrind {flags} --fair-sched=yes'");
    let tests = [
        "authoring::abi::",
        "authoring::sdk::",
        "calling::calls::",
        "hosting::loading::",
        "extending::messages::",
        "extending::nested_calls::",
        "hosting::reloading::",
        "new_projects::the_test_kit",
    ];
    let mut cargo = cargo();
    cargo.args(["test", "--workspace", "--test", "e2e", "--config", &runner, "--"]).args(tests);
    run(cargo.args(["--skip", "in_a_worker", "--skip", "sandboxed", "--skip", "compile", "--test-threads", "2"]))
}

pub fn fuzz(names: &[String]) -> Result {
    let tool = tools::cargo_fuzz()?;
    let seconds = std::env::var("FUZZ_SECONDS").unwrap_or("120".to_owned());
    let targets = ["repair", "schemas", "manifests", "frames", "packages", "broker"].map(|name| (name, ()));
    shell::run_each(&targets, names, |name, ()| {
        let corpus = target("fuzz")?.join("corpus").join(name);
        std::fs::create_dir_all(&corpus)?;
        if name == "manifests" {
            run(command("make").args(["--silent", "-C", "plugins/c"]).env("OUT", &corpus))?;
        }
        // What these targets reach is safe Rust, so a sanitizer would only slow them.
        let mut fuzz = command(&tool);
        fuzz.args([
            "fuzz",
            "run",
            "--sanitizer",
            "none",
            "--codegen-units",
            "16",
            "--fuzz-dir",
            "tests/fuzz",
            "--target-dir",
        ]);
        fuzz.arg(target("fuzz")?).args(["--features", "fuzzer", name]).env("RUSTC_BOOTSTRAP", "1");
        fuzz.arg(corpus).arg(workspace().join("tests/fuzz/seeds").join(name));
        run(fuzz
            .args([
                "--",
                "-dict=tests/fuzz/json.dict",
                "-timeout=10",
                "-rss_limit_mb=512",
                "-verbosity=0",
                "-print_final_stats=1",
            ])
            .arg(format!("-max_total_time={seconds}")))
    })
}
