//! Checks against software that this project did not write. Each is a script in `tests/interop/`.

use std::process::Command;

use crate::shell::{self, Result, built, command};
use crate::tools;

type Prepare = fn() -> Result<Command>;

const CHECKS: [(&str, Prepare); 11] = [
    ("providers", || python("providers")),
    ("conformance", with_node),
    ("typescript", with_node),
    ("python", || python("agno")),
    ("agno", || python("agno")),
    ("langchain", || python("langchain")),
    ("minisign", || tools::system(&[("minisign", "minisign")]).map(|()| command("python3"))),
    ("registry", || {
        tools::system(&[("docker-registry", "docker-registry"), ("htpasswd", "apache2-utils")])
            .map(|()| command("python3"))
    }),
    ("tls", || tools::system(&[("openssl", "openssl")]).map(|()| command("python3"))),
    ("llama", with_llama),
    ("nginx", || tools::system(&[("nginx", "nginx-light")]).and_then(|()| python("agno"))),
];

pub fn run(names: &[String]) -> Result {
    if let Some(unknown) = names.iter().find(|name| !CHECKS.iter().any(|(known, _)| known == name)) {
        return Err(
            format!("there is no check `{unknown}`; there are {}", CHECKS.map(|(name, _)| name).join(", ")).into()
        );
    }
    shell::build()?;
    let (mut passed, mut failed) = (0, Vec::new());
    for (name, prepare) in
        CHECKS.iter().filter(|(name, _)| names.is_empty() || names.iter().any(|wanted| wanted == name))
    {
        println!("== {name}");
        let script = format!("tests/interop/check_{name}.py");
        match prepare().and_then(|mut python| shell::run(python.arg("-B").arg(script).env("TOOLBAY_BUILT", built()?))) {
            Ok(()) => passed += 1,
            Err(error) => failed.push(format!("{name}: {error}")),
        }
    }
    println!("interop: {passed} passed, {} failed", failed.len());
    if failed.is_empty() { Ok(()) } else { Err(failed.join("\n").into()) }
}

fn python(environment: &str) -> Result<Command> {
    Ok(command(tools::python(environment)?.join("python")))
}

fn with_llama() -> Result<Command> {
    let mut python = python("llama")?;
    python.env("LLAMA_SERVER", tools::conda("llama.cpp", "llama.cpp=*=cpu*")?.join("llama-server"));
    python.env("MODEL_FILE", shell::target("tools")?.join("SmolLM2-135M-Instruct.gguf"));
    Ok(python)
}

/// The conformance suite needs Node.js 22.
fn with_node() -> Result<Command> {
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths(
        std::iter::once(tools::conda("node", "nodejs=22")?).chain(std::env::split_paths(&inherited)),
    )?;
    let mut python = command("python3");
    python.env("NPM_FOLDER", tools::npm(&path)?).env("PATH", path);
    Ok(python)
}
