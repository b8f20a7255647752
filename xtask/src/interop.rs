//! Checks against software that this project did not write. Each is a script `tests/interop/SUBJECT/check_NAME.py`.

use std::fs::DirEntry;
use std::process::Command;

use crate::places::{built, target, workspace};
use crate::python::{wheel, with_package};
use crate::shell::{self, Result, command};
use crate::tools;

type Prepare = fn() -> Result<Command>;

const CHECKS: [(&str, Prepare); 29] = [
    ("providers", || python("providers")),
    ("conformance", with_node),
    ("typescript", with_node),
    ("python", || python("agno")),
    ("oauth", || python("agno")),
    ("traces", || python("agno")),
    ("agno", || python("agno")),
    ("langchain", || python("langchain")),
    ("in-agno", || with_package("in-agno")),
    ("in-langchain", || with_package("in-langchain")),
    ("in-pydantic-ai", || with_package("in-pydantic-ai")),
    ("in-openai-agents", || with_package("in-openai-agents")),
    ("in-folderbot", || with_package("in-folderbot")),
    ("in-swarms", || with_package("in-swarms")),
    ("minisign", || tools::system(&[("minisign", "minisign")]).map(|()| command("python3"))),
    ("registry", || {
        tools::system(&[("docker-registry", "docker-registry"), ("htpasswd", "apache2-utils")])
            .map(|()| command("python3"))
    }),
    ("tls", || tools::system(&[("openssl", "openssl")]).map(|()| command("python3"))),
    ("programs", with_node),
    ("nginx", || tools::system(&[("nginx", "nginx-light")]).and_then(|()| python("agno"))),
    ("index", || tools::system(&[("nginx", "nginx-light"), ("minisign", "minisign")]).map(|()| command("python3"))),
    ("documents", || tools::fonts().and_then(|()| python("documents"))),
    ("servers", || add_node(python("servers")?)),
    ("packages", || add_node(python("servers")?)),
    ("login", || add_node(command("python3"))),
    ("scripts", || add_node(python("servers")?)),
    ("customers", || with_package("customers")),
    ("python-tools", || python("python-tools")),
    ("tutorial", with_actionlint),
    ("archive", with_archive),
];

/// These take too long for every change: they download a model, compilers or a large program, or build the command again.
const ONLY_BY_NAME: [(&str, Prepare); 11] = [
    ("toolchains", with_toolchains),
    ("popular", with_popular_servers),
    ("finding", with_many_servers),
    ("compilers", with_compilers),
    ("libreoffice", || tools::libreoffice().and_then(|()| python("documents"))),
    ("openapi", || add_node(python("openapi")?)),
    ("llama", with_llama),
    ("ollama", with_ollama),
    ("postgres", with_postgres),
    ("wheel", with_wheel),
    // Last, as it replaces the debug build of the command with the one from git.
    ("install", || Ok(command("python3"))),
];

pub fn run(names: &[String]) -> Result {
    shell::build()?;
    let checks = if names.is_empty() { CHECKS.to_vec() } else { [&CHECKS[..], &ONLY_BY_NAME].concat() };
    shell::run_each(&checks, names, |name, prepare| script(name, &mut prepare()?))
}

pub fn script(name: &str, python: &mut Command) -> Result {
    let folder = workspace().join("tests/interop");
    let has_it = |subject: &DirEntry| subject.path().join(format!("check_{name}.py")).exists();
    let subject = folder.read_dir()?.flatten().find(has_it).ok_or(format!("there is no check_{name}.py"))?;
    let module = format!("{}.check_{name}", subject.file_name().display());
    shell::run(python.current_dir(folder).args(["-B", "-m", &module]).env("TOOLBAY_BUILT", built()?))
}

fn with_toolchains() -> Result<Command> {
    tools::system(&[("openssl", "openssl"), ("javac", "default-jdk-headless"), ("chromium", "chromium")])?;
    let path = tools::node()?;
    let packages = tools::npm_packages("toolchains", "sandbox/toolchains/package.json", &path)?;
    let mut python = command("python3");
    python.env("PACKAGES", packages).env("PATH", path);
    Ok(python)
}

fn with_archive() -> Result<Command> {
    let mut python = command("python3");
    python.env("ARCHIVE", crate::dist::build(true)?);
    Ok(python)
}

fn with_actionlint() -> Result<Command> {
    let mut python = command("python3");
    python.env("ACTIONLINT", tools::conda("actionlint", "actionlint=1.7")?);
    Ok(python)
}

fn with_wheel() -> Result<Command> {
    let mut python = command("python3");
    python.env("WHEEL", wheel()?).env("OLDEST_PYTHON", tools::conda("python-old", "python=3.10")?);
    Ok(python)
}

fn with_compilers() -> Result<Command> {
    let mut python = command("python3");
    python.env("OLDER_RUST", tools::older_rust()?).env("NEWER_RUST", tools::newer_rust()?).env("GO", tools::go()?);
    Ok(python)
}

fn python(environment: &str) -> Result<Command> {
    Ok(command(tools::python(environment)?.join("python")))
}

fn with_model() -> Result<Command> {
    let mut python = python("llama")?;
    python.env("MODEL_FILE", target("tools")?.join("SmolLM2-135M-Instruct.gguf"));
    Ok(python)
}

fn with_llama() -> Result<Command> {
    let mut python = with_model()?;
    python.env("LLAMA_SERVER", tools::conda("llama.cpp", "llama.cpp=*=cpu*")?.join("llama-server"));
    Ok(python)
}

fn with_ollama() -> Result<Command> {
    let mut python = with_model()?;
    python.env("PATH", tools::path_with(tools::conda("ollama", "ollama=*=cpu*")?)?);
    Ok(python)
}

fn with_postgres() -> Result<Command> {
    let mut python = command("python3");
    python.env("POSTGRES", tools::conda("postgres", "postgresql=17")?);
    Ok(python)
}

fn with_popular_servers() -> Result<Command> {
    tools::system(&[("chromium", "chromium")])?;
    let mut python = add_node(python("servers")?)?;
    python.env("POSTGRES", tools::conda("postgres", "postgresql=17")?);
    Ok(python)
}

fn with_many_servers() -> Result<Command> {
    let path = tools::node()?;
    let mut python = python("finding")?;
    python
        .env("NPM_FOLDER", tools::npm_packages("npm-finding", "serving/finding/package.json", &path)?)
        .env("PATH", path);
    Ok(python)
}

fn with_node() -> Result<Command> {
    add_node(command("python3"))
}

fn add_node(mut python: Command) -> Result<Command> {
    let path = tools::node()?;
    python.env("NPM_FOLDER", tools::npm(&path)?).env("PATH", path);
    Ok(python)
}
