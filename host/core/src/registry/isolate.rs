//! Opens a plugin where its isolation says: in this process, or in a worker.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use toolbay_abi::Permissions;

use super::instance::Recipe;
use super::{Registry, Sources};
use crate::Isolation;
use crate::backend::Factory;
use crate::backend::native::NativeCode;
use crate::host::Shared;
use crate::load::copies::{COPIES, PARKED, PROBED};
use crate::load::{Code, PluginFile, library};
use crate::sandbox::Grants;
use crate::worker::probe::{Probe, Probed};
use crate::worker::{Launch, supervise};

impl Registry {
    pub(super) fn open(&self, host: &Shared, recipe: &Recipe, timeout: Duration) -> Result<Box<dyn Factory>, String> {
        match (&recipe.plugin.code, recipe.isolation) {
            (Code::Builtin(builtin), Isolation::None) => Ok(Box::new(NativeCode::Builtin(Box::new(builtin.clone())))),
            (Code::Builtin(_), mode) => Err(format!(
                "it is compiled into the app, so it cannot have isolation = \"{mode}\"; load it from a file"
            )),
            (Code::File(file), Isolation::None) if !self.sources.probe => open_here(recipe, file),
            (Code::File(file), _) => self.open_with_worker(host, recipe, file, timeout),
        }
    }

    fn open_with_worker(
        &self,
        host: &Shared,
        recipe: &Recipe,
        file: &PluginFile,
        timeout: Duration,
    ) -> Result<Box<dyn Factory>, String> {
        let (sources, cache, allow) = (Arc::clone(&self.sources), self.plugins.cache_folder()?, recipe.allow.clone());
        let (marks, own, audit) =
            (cache.join(PROBED).join(file.copy.hash()), file.copy.folder().to_owned(), self.settings.audit.clone());
        let grants = move || {
            let (folders, files) = sources.own_paths(&cache, audit.as_deref());
            Grants::new(&allow, sources.root.path(), &own, &folders, &files)
        };
        let launch = Launch {
            program: self.sources.worker_program.clone(),
            library: file.library.clone(),
            plugin: recipe.plugin.manifest.name.clone(),
            max_memory: if recipe.isolation == Isolation::None { usize::MAX } else { recipe.max_memory },
            sandbox: (recipe.isolation == Isolation::Sandbox).then(|| Box::new(grants) as _),
            patience: timeout.clamp(Duration::from_secs(5), Duration::from_secs(600)),
            secrets: host.secrets.clone(),
        };
        if recipe.isolation != Isolation::None {
            let host = host.itself.clone();
            // A reload brings the new state into the catalog.
            let on_parked =
                move || drop(host.upgrade().map(|host| crate::runtime::RUNTIME.spawn_blocking(move || host.reload())));
            return Ok(Box::new(supervise::Opened::start(launch, Box::new(on_parked))?));
        }
        let probe = Probe { launch, marks };
        probe.run(None)?;
        Ok(Box::new(Probed(probe, open_here(recipe, file)?)))
    }
}

fn open_here(recipe: &Recipe, file: &PluginFile) -> Result<Box<dyn Factory>, String> {
    file.copy.keep_while_mapped();
    Ok(Box::new(NativeCode::Library(library::open_plugin(&file.library, &recipe.plugin.manifest.name)?)))
}

impl Sources {
    /// The folders and the files through which a toolkit could run code unconfined, or learn secrets.
    fn own_paths(&self, cache: &Path, audit: Option<&Path>) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let data = crate::root::data_folder().ok();
        let in_data = |name: &str| data.as_ref().map(|data| data.join(name));
        let mut folders = self.folders.clone();
        folders.extend([COPIES, PROBED, PARKED].map(|name| cache.join(name)));
        folders.extend(
            [
                in_data("trusted"),
                in_data("consent"),
                in_data("keys"),
                in_data("chat"),
                in_data("root/.toolbay"),
                Some(self.root.private()),
            ]
            .into_iter()
            .flatten(),
        );
        folders.extend(crate::Root::all_trusted().iter().map(crate::Root::private));
        let mut files = vec![self.root.settings(), self.root.variables(), crate::installed::Paths::of(&self.root).lock];
        files
            .extend([audit.map(|file| self.root.path().join(file)), self.worker_program.clone()].into_iter().flatten());
        files.extend(std::env::current_exe().ok().filter(|program| program.exists()));
        (folders, files)
    }
}

/// Puts the toolkit's settings in place of each `{config.KEY}`. An entry whose key is not set grants nothing.
pub(super) fn fill_in(asked: &Permissions, config: &serde_json::Map<String, serde_json::Value>) -> Permissions {
    let fill = |entry: &String| {
        let filled = config.iter().fold(entry.clone(), |entry, (key, value)| {
            match value.as_str().filter(|text| !text.is_empty()) {
                Some(text) => entry.replace(&format!("{{config.{key}}}"), text),
                None => entry,
            }
        });
        Some(filled).filter(|filled| !filled.contains("{config."))
    };
    let mut filled = asked.clone();
    for list in [&mut filled.read, &mut filled.write, &mut filled.env, &mut filled.net] {
        *list = list.iter().filter_map(fill).collect();
    }
    filled
}

impl Recipe {
    /// What its manifest asks for and `allow` does not name, as the keys of that table.
    pub(super) fn missing_grants(&self) -> Vec<String> {
        let (asked, allow) = (fill_in(&self.plugin.manifest.permissions, &self.config), &self.allow);
        let readable = [&allow.read[..], &allow.write].concat();
        let lists = [
            ("read", &asked.read, &readable),
            ("write", &asked.write, &allow.write),
            ("env", &asked.env, &allow.env),
            ("net", &asked.net, &allow.net),
        ];
        let lists = lists.into_iter().filter_map(|(key, asked, granted)| {
            let missing: Vec<_> = asked.iter().filter(|entry| !granted.contains(entry)).collect();
            (!missing.is_empty()).then(|| format!("{key} = {missing:?}"))
        });
        let flags = [("run", asked.run && !allow.run), ("sockets", asked.sockets && !allow.sockets)];
        lists
            .chain(flags.into_iter().filter(|(_, is_missing)| *is_missing).map(|(key, _)| format!("{key} = true")))
            .collect()
    }

    /// Names the grant that a sandboxed toolkit's error points to. A denial is only an error code to
    /// the plugin, so this goes by the system's words for it.
    pub(crate) fn explain_denial(&self, toolkit: &str, error: &str) -> Option<String> {
        if self.isolation != Isolation::Sandbox {
            return None;
        }
        let error = error.to_lowercase();
        let says = |words: &str| error.contains(words);
        let lacks = match () {
            () if says("address family not supported") && !self.allow.sockets => "`sockets = true`",
            () if says("operation not permitted") && !self.allow.run => "`run = true`",
            () if says("read-only file system") => "this path in `write`",
            () if says("permission denied") => "this path in `read` or `write`",
            () if says("environment variable") => "this variable in `env`",
            () => return None,
        };
        let asked = Some(self.missing_grants().join(", "))
            .filter(|asked| !asked.is_empty())
            .map(|asked| format!(" The plugin asks for {asked}."));
        Some(format!(
            "The toolkit is sandboxed, and may lack {lacks} of `allow` under [toolkits.{toolkit}].{}",
            asked.unwrap_or_default()
        ))
    }
}
