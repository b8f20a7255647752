//! Checks that no modules import each other in a circle, in any crate or in the Python package; and that those of
//! `host/core` import only from the layers below their own.

mod imports;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use self::imports::{Imports, ModulePath};
use crate::places::workspace;
use crate::shell::Result;

/// From the top down. Two modules in one row may not import each other.
const LAYERS: [&[&str]; 13] = [
    &["internal"],
    &["builder"],
    &["host"],
    &["running"],
    &["watch", "offers"],
    &["registry"],
    &["call"],
    &["events"],
    &["toolkit"],
    &["service", "runner"],
    &["load"],
    &["model"],
    &["executor", "os"],
];

pub fn check() -> Result {
    let mut faults = Vec::new();
    for parent in ["host", "plugin-api", "plugins"] {
        for entry in fs::read_dir(workspace().join(parent))? {
            let folder = entry?.path();
            if !folder.join("src").exists() {
                continue;
            }
            let mut sources = BTreeMap::new();
            read_sources(&folder.join("src"), &[], &mut sources)?;
            let imports = Imports::read(&sources)?;
            let is_core = folder.ends_with("host/core");
            let mut found = circles(&graph_of(&imports, is_core));
            if is_core {
                found.extend(faults_of_layers(&imports));
            }
            faults.extend(
                found
                    .iter()
                    .map(|fault| format!("{parent}/{}: {fault}", folder.file_name().unwrap_or_default().display())),
            );
        }
    }
    faults.extend(circles(&python_graph(&workspace().join("host/python/package/toolbay"))?));
    if faults.is_empty() { Ok(()) } else { Err(faults.join("\n").into()) }
}

/// The modules that each module imports.
type Graph = BTreeMap<ModulePath, BTreeSet<ModulePath>>;

/// Unless `counts_parents`, a module may use what the modules around it define.
fn graph_of(imports: &Imports, counts_parents: bool) -> Graph {
    let mut graph = Graph::new();
    for module in imports.modules() {
        let others = imports.used_by(module).into_iter().filter(|used| counts_parents || !module.starts_with(used));
        graph.insert(module.clone(), others.collect());
    }
    graph
}

/// By its lines `from .MODULE import …`.
fn python_graph(package: &Path) -> Result<Graph> {
    let mut graph = Graph::new();
    for entry in fs::read_dir(package)? {
        let path = entry?.path();
        if path.extension().is_some_and(|end| end == "py") {
            let text = fs::read_to_string(&path)?;
            let used = text.lines().filter_map(|line| line.trim().strip_prefix("from .")?.split(' ').next());
            let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            graph.insert(vec![name], used.map(|name| vec![name.to_owned()]).collect());
        }
    }
    Ok(graph)
}

fn read_sources(folder: &Path, module: &[String], sources: &mut BTreeMap<ModulePath, String>) -> Result {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let own =
            if name == "mod" || name == "lib" || name == "main" { module.to_vec() } else { [module, &[name]].concat() };
        if path.is_dir() {
            read_sources(&path, &own, sources)?;
        } else if path.extension().is_some_and(|end| end == "rs") {
            sources.insert(own, fs::read_to_string(path)?);
        }
    }
    Ok(())
}

fn faults_of_layers(imports: &Imports) -> Vec<String> {
    let mut faults = Vec::new();
    for module in imports.modules() {
        // The root only re-exports.
        let Some(layer) = module.first() else { continue };
        let name = module.join("::");
        let Some(row) = row_of(layer) else {
            faults.push(format!("`{name}` is in no layer; move it into one, or add a row in xtask/src/layers/mod.rs"));
            continue;
        };
        for used in imports.used_by(module) {
            let Some(other) = used.first() else { continue };
            if other != layer && row_of(other).is_some_and(|other_row| other_row <= row) {
                faults.push(format!("`{name}` imports `{}`, which is not in a layer below its own", used.join("::")));
            }
        }
    }
    faults
}

fn circles(graph: &Graph) -> Vec<String> {
    let mut circles = Vec::new();
    let mut cleared = BTreeSet::new();
    for module in graph.keys() {
        if let Some(circle) = find_circle(graph, module, &mut Vec::new(), &mut cleared) {
            let names: Vec<String> = circle.iter().map(|module| module.join("::")).collect();
            circles.push(format!("these import each other in a circle: {}", names.join(" -> ")));
            cleared.extend(circle);
        }
    }
    circles
}

fn row_of(layer: &str) -> Option<usize> {
    LAYERS.iter().position(|row| row.contains(&layer))
}

/// `trail` leads to `module`. No circle can be reached from those in `cleared`.
fn find_circle(
    graph: &Graph,
    module: &ModulePath,
    trail: &mut Vec<ModulePath>,
    cleared: &mut BTreeSet<ModulePath>,
) -> Option<Vec<ModulePath>> {
    if let Some(start) = trail.iter().position(|earlier| earlier == module) {
        return Some([&trail[start..], std::slice::from_ref(module)].concat());
    }
    if cleared.contains(module) {
        return None;
    }
    trail.push(module.clone());
    let circle = graph.get(module).into_iter().flatten().find_map(|used| find_circle(graph, used, trail, cleared));
    trail.pop();
    cleared.insert(module.clone());
    circle
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The faults of a small, sound crate in which `module` has this `text`.
    fn faults_with(module: &str, text: &str) -> Vec<String> {
        let sound = [
            ("", "pub use self::host::Host; pub use self::model::{Error, limits};"),
            ("host", "use crate::call::run; use crate::Error;"),
            ("call", "pub(crate) use self::path::{run, Steps as Path};"),
            ("call::path", "use super::hook::Next; use crate::{limits::MOST, model::Error};"),
            ("call::hook", "pub(in crate::call) struct Next; mod tests { use crate::Host; }"),
            ("service", ""),
            ("runner", "use std::{host::X, io};"),
            ("model", "pub mod limits; pub struct Error;"),
            ("model::limits", ""),
        ];
        let path = |name: &str| name.split("::").filter(|part| !part.is_empty()).map(str::to_owned).collect();
        let files = sound.into_iter().chain([(module, text)]);
        let imports = Imports::read(&files.map(|(name, text)| (path(name), text.to_owned())).collect()).unwrap();
        [faults_of_layers(&imports), circles(&graph_of(&imports, true))].concat()
    }

    #[test]
    fn imports_that_point_down_pass() {
        assert_eq!(faults_with("service", "use crate::model::Error;"), [""; 0]);
    }

    #[test]
    fn an_upward_import_fails_however_it_is_written() {
        for text in [
            "use crate::host::Host;",
            "use crate::Host;",
            "use crate::{Error, host::{self}};",
            "use super::host::Host as Other;",
            "pub(crate) use crate::host::Host;",
            "fn f() { println!(\"{:?}\", crate::Host::builder()); }",
        ] {
            assert_eq!(
                faults_with("service", text),
                ["`service` imports `host`, which is not in a layer below its own"]
            );
        }
    }

    #[test]
    fn a_sideways_import_a_circle_and_a_module_in_no_layer_fail() {
        assert!(faults_with("service", "use crate::runner::Job;")[0].contains("`service` imports `runner`"));
        assert!(faults_with("call::hook", "use super::Path;")[0].contains("call::path -> call::hook -> call::path"));
        assert!(faults_with("helpers", "")[0].contains("`helpers` is in no layer"));
    }
}
