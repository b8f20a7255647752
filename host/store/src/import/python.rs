//! A file or a package of Python tools, and the interpreter that runs it.
//!
//! Dependencies come from inline script metadata, `pyproject.toml` or `requirements.txt`. A file in the home folder is
//! granted alone, and not with its folder.

use std::path::{Path, PathBuf};

use super::needs::{Needs, is_too_wide};
use super::values::literal;
use super::{Mount, toolkit_name};
use crate::error::{Error, Result, io};
use crate::project::requirements_beside;

/// Prints the program, the user's own packages if it has any, and then where it imports from.
const DESCRIBE: &str = "\
import sys; del sys.path[0]; import site
print(sys.executable, site.USER_BASE if site.USER_SITE in sys.path else '', sep='\\n')
print(sys.prefix, sys.base_prefix, sys.base_exec_prefix, *sys.path, sep='\\n')";

pub(crate) fn is_python(path: &Path) -> bool {
    path.is_dir() || path.extension().is_some_and(|end| end.eq_ignore_ascii_case("py"))
}

pub(crate) fn mount(given: &Path, root: &Path) -> Result<Mount> {
    let mut target = dunce::canonicalize(given).map_err(io("read", given))?;
    if target.ends_with("__init__.py") {
        target.pop();
    }
    if target.is_dir() && !target.join("__init__.py").is_file() {
        let shown = given.display();
        return Err(Error::Invalid(format!("{shown} has no __init__.py, so it is no package; name one file in it")));
    }
    let folder = if target.is_dir() { &target } else { target.parent().unwrap_or(root) };
    if folder.starts_with(root.join(".toolbay")) {
        return Err(Error::Invalid(
            "no sandbox can read .toolbay/; move the file out of it, and import it then".into(),
        ));
    }
    let name = toolkit_name(&target.file_stem().unwrap_or_default().to_string_lossy());
    let mut mount = Mount { name, ..Mount::default() };
    let mut needs = Needs::new(root, "");
    needs.add_read(if is_too_wide(folder) { &target } else { folder });

    let is_activated = ["VIRTUAL_ENV", "CONDA_PREFIX"].iter().any(|name| std::env::var_os(name).is_some());
    let near = environment_near(&target, root);
    mount.config.python = Some(needs.path_text(&target));
    mount.notes.push("for its tools to write files or reach hosts, add `write` or `net` to its `also_allow`".into());
    if near.is_none() && !is_activated {
        mount.requirements = requirements_beside(&target)?;
    }
    if !mount.requirements.is_empty() && which::which("uv").is_err() {
        let listed = std::mem::take(&mut mount.requirements).join(", ");
        mount.notes.push(format!("it needs {listed}; with `uv` on your PATH, those are installed for it"));
    }
    if !mount.requirements.is_empty() {
        needs.finish(&mut mount);
        return Ok(mount);
    }
    let program = match near {
        Some(program) if !is_activated => program,
        _ => {
            let found = ["python3", "python"].iter().find_map(|name| Interpreter::on_path(name.as_ref()));
            let fix = "activate the environment that these tools run in, and import them again";
            found
                .ok_or_else(|| Error::Unfit(format!("there is no `python3` here; {fix}")))?
                .grant(&mut needs, &mut mount)
        }
    };
    needs.add_program(&program);
    let is_in_root = program.starts_with(root);
    mount.config.command =
        vec![if is_in_root { needs.path_text(&program) } else { literal(&program.to_string_lossy()) }];
    needs.finish(&mut mount);
    Ok(mount)
}

/// The interpreter of a virtual environment in the file's project. It may be a stranger's, so it is not asked anything.
fn environment_near(target: &Path, root: &Path) -> Option<PathBuf> {
    let above = target.ancestors().skip(1).enumerate().take_while(|(steps, it)| *steps == 0 || it.starts_with(root));
    let environments = above.flat_map(|(_, folder)| [folder.join(".venv"), folder.join("venv")]);
    let program = if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" };
    environments.filter(|it| it.join("pyvenv.cfg").is_file()).map(|it| it.join(program)).find(|it| it.is_file())
}

/// One on the user's `PATH`, as it describes itself.
pub(super) struct Interpreter {
    program: PathBuf,
    user_base: Option<String>,
    folders: Vec<PathBuf>,
}

impl Interpreter {
    /// `None` unless `name` is one such as `python3.12`, with no folder.
    pub(super) fn on_path(name: &Path) -> Option<Self> {
        let name = name.to_str()?;
        if !name.strip_prefix("python")?.chars().all(|c| c.is_ascii_digit() || c == '.') {
            return None;
        }
        let output = crate::servers::ask(name, &["-c", DESCRIBE], "").ok()?;
        let mut lines = output.lines();
        Some(Self {
            program: lines.next()?.into(),
            user_base: lines.next().filter(|base| !base.is_empty()).map(str::to_owned),
            folders: lines.map(PathBuf::from).collect(),
        })
    }

    /// Lets it find in the sandbox what it finds here. Returns its real program, which a shim would hide.
    pub(super) fn grant(self, needs: &mut Needs<'_>, mount: &mut Mount) -> PathBuf {
        for folder in self.folders.iter().filter(|folder| !is_too_wide(folder)) {
            needs.add_read(folder);
        }
        let variables = [("PYTHONUSERBASE", self.user_base), ("PYTHONPATH", std::env::var("PYTHONPATH").ok())];
        for (name, value) in variables {
            if let Some(value) = value {
                mount.config.env.entry(name.to_owned()).or_insert(literal(&value));
            }
        }
        self.program
    }
}
