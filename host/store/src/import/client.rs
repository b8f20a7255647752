//! Turns the servers in an MCP client's settings into toolkits.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use toolbay_root::read_text;
use toolbay_root::settings::{expand, variables_in_file};
use toolbay_system::expand_home;

use super::Mount;
use super::claude_code::Precautions;
use super::needs::Needs;
use super::values::Values;
use crate::Setting;
use crate::clients::entries;
use crate::error::{Error, Result, io};
use crate::formats::Format;
use crate::servers::Package;

/// Claude Code's file holds its history too, and can grow large.
const LARGEST_FILE: u64 = 64 << 20;
/// The keys of a server that are carried over, or that mean nothing outside their client.
const KNOWN_KEYS: [&str; 22] = [
    "includeTools",
    "confirmTools",
    "name",
    "source",
    "bundled",
    "command",
    "args",
    "env",
    "envFile",
    "cwd",
    "url",
    "serverUrl",
    "httpUrl",
    "headers",
    "type",
    "transport",
    "disabled",
    "enabled",
    "disabledTools",
    "description",
    "gallery",
    "version",
];

#[derive(Default)]
pub(crate) struct ClientFile {
    /// By their names in the file.
    pub(crate) servers: Map<String, Value>,
    /// The folders of Claude Code's other projects that have servers.
    pub(crate) other_projects: Vec<String>,
    precautions: Precautions,
    /// Whether VS Code's sandbox keeps its servers from some files.
    denies_files: bool,
    /// VS Code's questions, for `${input:ID}`.
    inputs: Vec<Value>,
    /// Where its client starts servers.
    workspace: PathBuf,
    root: PathBuf,
}

impl ClientFile {
    pub(crate) fn read(file: &Path, root: &Path) -> Result<Self> {
        let shown = file.display();
        if file.metadata().map_err(io("read", file))?.len() > LARGEST_FILE {
            return Err(Error::Invalid(format!(
                "{shown} has more than 64 MiB; copy its servers to a file of their own"
            )));
        }
        let settings = Format::of(file).read(file, &read_text(file)?)?;
        let mut lists = vec![&settings["mcp"]["servers"], &settings["mcp.servers"]];
        let mut other_projects = Vec::new();
        let workspace = workspace_of(file).unwrap_or_else(|| root.to_owned());
        let precautions = Precautions::read(file, &settings, &workspace)?;
        for (folder, project) in settings["projects"].as_object().into_iter().flatten() {
            if dunce::canonicalize(folder).is_ok_and(|real| real == root) {
                lists.push(&project["mcpServers"]);
            } else if project["mcpServers"].as_object().is_some_and(|servers| !servers.is_empty()) {
                other_projects.push(folder.clone());
            }
        }
        let mut servers = entries::servers_in(&settings);
        servers.extend(lists.into_iter().filter_map(Value::as_object).flatten().map(owned));
        if servers.is_empty() && other_projects.is_empty() {
            return Err(Error::Invalid(format!(
                "{shown} names no server under `mcpServers`, or another client's key for them; give an MCP client's settings, or a .py file"
            )));
        }
        let inputs = [&settings["inputs"], &settings["mcp"]["inputs"]].into_iter().filter_map(Value::as_array);
        Ok(Self {
            servers,
            other_projects,
            inputs: inputs.flatten().cloned().collect(),
            precautions,
            denies_files: denies_files(&settings),
            workspace,
            root: root.to_owned(),
        })
    }

    /// As if a client in `root` had only this server.
    pub(crate) fn with_one(name: &str, entry: Value, root: &Path) -> Self {
        let servers = Map::from_iter([(name.to_owned(), entry)]);
        Self { servers, workspace: root.to_owned(), root: root.to_owned(), ..Self::default() }
    }

    /// The toolkit `name` for the server `given`, or why there is none. Its secrets are added to `variables`.
    pub(crate) fn mount(
        &self,
        given: &str,
        name: &str,
        entry: &Value,
        variables: &mut String,
        ask: &dyn Fn(&Setting) -> Option<String>,
    ) -> Result<Mount, String> {
        let fields = entry.as_object().ok_or("it is not an object with a `command` or a `url`")?;
        let mut mount = Mount { name: name.to_owned(), ..Mount::default() };
        mount.is_disabled = entry["disabled"] == true || entry["disabled"] == "true";
        mount.is_disabled |= entry["enabled"] == false || entry["enabled"] == "false";
        if self.denies_files || denies_files(entry) {
            mount.is_disabled = true;
            mount.notes.push("its client denies it some files, which a grant cannot say; see that its grants leave them out, and then remove `enabled = false`".to_owned());
        }
        mount.exclude = list(entry, "disabledTools")?;
        mount.confirm = list(entry, "confirmTools")?;
        self.precautions.apply(given, &mut mount);
        if !entry["includeTools"].is_null() {
            mount.include = Some(list(entry, "includeTools")?);
        }
        let unknown: Vec<_> = fields.keys().map(String::as_str).filter(|key| !KNOWN_KEYS.contains(key)).collect();
        if !unknown.is_empty() {
            mount.notes.push(format!("not carried over: {}", unknown.join(", ")));
        }

        let env = table(entry, "env")?;
        let own = env.keys().cloned().collect();
        let mut values = Values::new(name, &self.workspace, &self.inputs, own, variables, ask);
        if let Some(url) = url_of(entry) {
            if entry["type"] == "sse" || entry["transport"] == "sse" {
                return Err("it speaks the old SSE transport; give the URL of its Streamable HTTP endpoint, which \
                            often ends in /mcp, with \"type\": \"http\""
                    .to_owned());
            }
            mount.config.url = Some(values.rewrite("url", url)?);
            for (header, value) in table(entry, "headers")? {
                mount.config.headers.insert(header.clone(), values.rewrite(&header, &value)?);
            }
            mount.notes.append(&mut values.notes);
            return Ok(mount);
        }

        let mut words = command(entry)?;
        if let Some((package, count)) = Package::run_by(&words) {
            if let Some(variable) = env.keys().find(|variable| names_a_registry(variable)) {
                return Err(format!(
                    "its {variable} names a registry, and an install uses only those of your own npm or uv; add it to \
                     their settings, and take it out of the entry"
                ));
            }
            words.drain(..count);
            mount.package = Some(package);
        }
        let rewritten = if mount.package.is_some() { &mut mount.config.args } else { &mut mount.config.command };
        for (position, word) in words.iter().enumerate() {
            let before = position.checked_sub(1).map_or("", |before| words[before].as_str());
            rewritten.push(values.rewrite_argument(before, word)?);
        }
        if let Some(file) = entry["envFile"].as_str() {
            let file = self.workspace.join(expand_home(values.rewrite("envFile", file)?.into()));
            let read = read_text(&file).ok().map(|text| variables_in_file(&text)).filter(|read| !read.is_empty());
            let read = read.ok_or_else(|| format!("its `envFile` {} is not lines of NAME=value", file.display()))?;
            for (variable, value) in read.into_iter().collect::<BTreeMap<_, _>>() {
                mount.config.env.insert(variable.clone(), values.secret(&variable, &value));
            }
        }
        for (variable, value) in env {
            mount.config.env.insert(variable.clone(), values.rewrite(&variable, &value)?);
        }
        let cwd = entry["cwd"].as_str().map(|cwd| values.rewrite("cwd", cwd)).transpose()?;
        mount.notes.append(&mut values.notes);
        super::command::add_grants(Needs::new(&self.root, variables), &mut mount, &self.workspace, cwd.as_deref());
        Ok(mount)
    }
}

fn url_of(entry: &Value) -> Option<&str> {
    ["url", "serverUrl", "httpUrl"].iter().find_map(|key| entry[key].as_str())
}

fn names_a_registry(variable: &str) -> bool {
    let name = variable.to_lowercase();
    (name.starts_with("npm_config_") && name.ends_with("registry"))
        || (name.starts_with("uv_") && name.contains("index"))
}

fn denies_files(table: &Value) -> bool {
    let rules = &table["sandbox"]["filesystem"];
    ["denyRead", "denyWrite"].iter().any(|key| rules[key].as_array().is_some_and(|paths| !paths.is_empty()))
}

fn owned((name, entry): (&String, &Value)) -> (String, Value) {
    (name.clone(), entry.clone())
}

/// The project that a file of project settings belongs to.
fn workspace_of(file: &Path) -> Option<PathBuf> {
    let file = dunce::canonicalize(file).ok()?;
    let folder = file.parent()?;
    let project = match folder.file_name()?.to_str()? {
        ".vscode" | ".cursor" | ".gemini" | ".codex" | ".zed" => folder.parent()?,
        _ if file.ends_with(".mcp.json") => folder,
        _ => return None,
    };
    // `~/.cursor/mcp.json` is for every project.
    (Some(project) != dirs::home_dir().as_deref()).then(|| project.to_owned())
}

/// Whether `entry` reaches the same address as `table`, or runs the same package or program.
pub(crate) fn is_the_same_server(entry: &Value, table: &Value, package: Option<Package>, variables: &str) -> bool {
    if let Some(url) = url_of(entry) {
        let ours = table["config"]["url"].as_str();
        return ours == Some(url) || ours.and_then(|ours| expand(variables, ours)).is_some_and(|ours| ours == url);
    }
    let theirs = command(entry).unwrap_or_default();
    if let Some(ours) = package {
        return Package::run_by(&theirs).is_some_and(|(it, _)| (it.registry, it.name) == (ours.registry, ours.name));
    }
    let ours = list(&table["config"], "command").unwrap_or_default();
    // An import gives paths in another form, and moves secrets out.
    let is_the_same = |(ours, theirs): (&String, &String)| {
        [ours, theirs].iter().any(|word| word.contains("${"))
            || Path::new(ours).file_stem() == Path::new(theirs).file_stem()
    };
    !ours.is_empty() && ours.len() == theirs.len() && ours.iter().zip(&theirs).all(is_the_same)
}

/// Whether the entry starts Toolbay, or reaches it, which would then mount itself without end.
pub(crate) fn is_toolbay(name: &str, entry: &Value) -> bool {
    let Ok(words) = command(entry) else { return name.eq_ignore_ascii_case("toolbay") };
    // A shell's `-c` has the whole command in one word.
    let words: Vec<&str> = words.iter().flat_map(|word| word.split_whitespace()).collect();
    let is_program =
        |word: &&str| word.rsplit(['/', '\\']).next().is_some_and(|file| ["toolbay", "toolbay.exe"].contains(&file));
    words.iter().position(is_program).is_some_and(|at| words[at..].contains(&"serve"))
}

fn command(entry: &Value) -> Result<Vec<String>, String> {
    let mut words = list(entry, "command")?;
    let arguments = list(entry, "args")?;
    // Cursor takes a whole command line as `command`.
    if let [line] = &words[..]
        && line.contains(' ')
        && !Path::new(line).is_absolute()
        && !line.starts_with("${")
    {
        words = shlex::split(&line.replace('\\', "\\\\")).ok_or("its `command` has a quote that is not closed")?;
    }
    if words.first().is_none_or(String::is_empty) {
        return Err("it has neither a `command` nor a `url`".to_owned());
    }
    words.extend(arguments);
    // On Windows, that is how a client starts `npx`.
    if words.len() > 2
        && ["cmd", "cmd.exe"].contains(&words[0].to_lowercase().as_str())
        && words[1].eq_ignore_ascii_case("/c")
    {
        words.drain(..2);
    }
    Ok(words)
}

fn list(entry: &Value, key: &str) -> Result<Vec<String>, String> {
    match &entry[key] {
        Value::Null => Ok(Vec::new()),
        Value::Array(items) => items.iter().map(|item| text(key, item)).collect(),
        Value::String(one) if key == "command" => Ok(vec![one.trim().to_owned()]),
        _ => Err(format!("its `{key}` is not a list, as in [\"one\", \"two\"]")),
    }
}

fn table(entry: &Value, key: &str) -> Result<BTreeMap<String, String>, String> {
    match &entry[key] {
        Value::Null => Ok(BTreeMap::new()),
        Value::Object(fields) => {
            let set = fields.iter().filter(|(_, value)| !value.is_null());
            set.map(|(name, value)| Ok((name.clone(), text(key, value)?))).collect()
        }
        _ => Err(format!("its `{key}` is not an object, as in {{\"NAME\": \"value\"}}")),
    }
}

/// People write a port or a switch without quotes. Other numbers would not keep their digits, as `3.10` shows.
fn text(key: &str, value: &Value) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Bool(_) => Ok(value.to_string()),
        Value::Number(number) if !number.is_f64() => Ok(number.to_string()),
        _ => Err(format!("its `{key}` holds a value that is no text; put it in quotes")),
    }
}
