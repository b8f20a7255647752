//! `new`: writes a toolkit's project from a template.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use toolbay::ToolDefinition;

use crate::Usage;
use crate::cli::Language;

/// The toolkit's name in every template.
const PLACEHOLDER: &str = "greeter";
/// The SDK's sources, which the build script embeds. Like each template, it lists a path and a text for each file.
const SDK: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sdk.rs"));

const RUST: &[(&str, &str)] = &[
    (".gitignore", "/target\n/greeter-*.toolbay\n/.toolbay/plugins/*.dev.*\n"),
    ("Cargo.toml", include_str!("../../templates/rust/manifest.toml")),
    ("src/lib.rs", include_str!("../../templates/rust/lib.rs")),
];
const C: &[(&str, &str)] = &[
    (".gitignore", "/libgreeter.*\n/run-test*\n/examples/\n/greeter-*.toolbay\n/.toolbay/plugins/*.dev.*\n"),
    ("Makefile", include_str!("../../templates/c/Makefile")),
    ("examples.c", include_str!("../../templates/c/examples.c")),
    ("test.c", include_str!("../../templates/c/test.c")),
    ("toolbay.h", toolbay_abi::HEADER),
    ("toolkit.c", include_str!("../../templates/c/toolkit.c")),
];
const GO: &[(&str, &str)] = &[
    (".gitignore", "/libgreeter.*\n/greeter-*.toolbay\n/.toolbay/plugins/*.dev.*\n"),
    ("Makefile", include_str!("../../../../plugins/go/Makefile")),
    ("abi.go", include_str!("../../../../plugins/go/abi.go")),
    ("exports.c", include_str!("../../../../plugins/go/exports.c")),
    ("go.mod", include_str!("../../../../plugins/go/go.mod")),
    ("host.go", include_str!("../../../../plugins/go/host.go")),
    ("http.go", include_str!("../../../../plugins/go/http.go")),
    ("toolbay.h", toolbay_abi::HEADER),
    ("toolkit.go", include_str!("../../../../plugins/go/toolkit.go")),
    ("tools.go", include_str!("../../../../plugins/go/tools.go")),
    ("tools_test.go", include_str!("../../../../plugins/go/tools_test.go")),
];

const PYTHON: &[(&str, &str)] = &[
    (".gitignore", "__pycache__/\n/.venv/\n/greeter-*.toolbay\n/.toolbay/plugins/*.dev.*\n"),
    ("pyproject.toml", include_str!("../../templates/python/manifest.toml")),
    ("tests/__init__.py", ""),
    ("tests/test_tools.py", include_str!("../../templates/python/test_tools.py")),
    ("tools.py", include_str!("../../templates/python/tools.py")),
];
const TYPESCRIPT: &[(&str, &str)] = &[
    (".gitignore", "/node_modules/\n/greeter-*.toolbay\n/.toolbay/plugins/*.dev.*\n"),
    ("package.json", include_str!("../../templates/typescript/manifest.json")),
    ("src/server.ts", include_str!("../../templates/typescript/server.ts")),
    ("src/tools.ts", include_str!("../../templates/typescript/tools.ts")),
    ("tests/tools.test.ts", include_str!("../../templates/typescript/tools.test.ts")),
];

struct ProjectFile {
    path: PathBuf,
    text: String,
}

pub fn run(folder: &Path, language: Language) -> Result<()> {
    let name = name_of(folder)?;
    let mut files = project_files(folder, &name, language);
    for file in &mut files {
        // A new repository often has a `.gitignore` already, to which the project's lines are added.
        if file.path == folder.join(".gitignore")
            && let Ok(existing) = fs::read_to_string(&file.path)
        {
            file.text = format!("{existing}\n{}", file.text);
        } else if file.path.symlink_metadata().is_ok() {
            let taken = file.path.display();
            return Err(Usage(format!("{taken} exists, so nothing was written; name a new folder")).into());
        }
    }
    for file in &files {
        file.write().with_context(|| format!("cannot write {}", file.path.display()))?;
    }
    let test = test_command(language);
    eprintln!("Made the toolkit `{name}` in {}. In that folder:", folder.display());
    eprintln!("  {test:<18} runs its test");
    eprintln!("  toolbay init       makes it the root that its tools work in");
    eprintln!("  toolbay dev        builds it on each save, and offers its tools");
    eprintln!("  toolbay pack       builds, checks and signs it for your users");
    Ok(())
}

fn test_command(language: Language) -> &'static str {
    match language {
        Language::Rust => "cargo test",
        Language::C | Language::Go => "make test",
        Language::Python => "uv run -m unittest",
        Language::Typescript => "npm install-test",
    }
}

fn release_workflow(language: Language) -> String {
    let set_up = match language {
        Language::Rust => {
            "      - run: rustup target add x86_64-unknown-linux-gnu aarch64-unknown-linux-gnu x86_64-pc-windows-gnu\n"
        }
        _ => "",
    };
    let get_tools = match language {
        Language::Go => "      - uses: actions/setup-go@v6\n        with:\n          go-version-file: go.mod\n",
        Language::Python => "      - uses: astral-sh/setup-uv@v7\n",
        _ => "",
    };
    let checkout = "      - uses: actions/checkout@v5\n";
    include_str!("../../templates/release.yml")
        .replace("TEST_COMMAND", test_command(language))
        .replace("      - run: SET_UP_COMPILER\n", set_up)
        .replace(checkout, &format!("{checkout}{get_tools}"))
}

fn project_files(folder: &Path, name: &str, language: Language) -> Vec<ProjectFile> {
    let template = match language {
        Language::Rust => RUST,
        Language::C => C,
        Language::Go => GO,
        Language::Python => PYTHON,
        Language::Typescript => TYPESCRIPT,
    };
    let workflow = ProjectFile { path: folder.join(".github/workflows/release.yml"), text: release_workflow(language) };
    // A repository may have one of its own.
    let mut files = if workflow.path.exists() { Vec::new() } else { vec![workflow] };
    for (path, text) in template {
        // The example in Go finds the header in this repository; a project has its own.
        let text = text.replace(PLACEHOLDER, name).replace("../../plugin-api/abi/include", ".");
        files.push(ProjectFile { path: folder.join(path), text });
    }
    if let Language::Rust = language {
        for (path, text) in SDK {
            files.push(ProjectFile { path: folder.join("toolbay-sdk").join(path), text: (*text).to_owned() });
        }
    }
    files
}

impl ProjectFile {
    fn write(&self) -> std::io::Result<()> {
        if let Some(folder) = self.path.parent() {
            fs::create_dir_all(folder)?;
        }
        fs::write(&self.path, &self.text)
    }
}

fn name_of(folder: &Path) -> Result<String> {
    let absolute = dunce::canonicalize(folder).or_else(|_| std::path::absolute(folder))?;
    let name = absolute.file_name().unwrap_or_default().to_string_lossy().into_owned();
    if ToolDefinition::is_valid_name(&name) {
        return Ok(name);
    }
    let rule = ToolDefinition::NAME_RULE;
    Err(Usage(format!("`{name}` cannot name a toolkit: {rule}; choose another folder")).into())
}
