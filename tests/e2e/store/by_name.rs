//! Installing by name: the plugins that come with Toolbay, and indexes. `interop index` puts one behind nginx.

use std::fs;
use std::path::PathBuf;

use toolbay_tests::{Ran, Scratch, assert_has, binary, cc};

/// An author's folder of packages, and its key.
struct Shelf {
    author: Scratch,
    folder: PathBuf,
}

impl Shelf {
    fn new() -> Self {
        let author = Scratch::default();
        author.cli(&["keygen"]).exits(0);
        let folder = author.outside("shelf");
        fs::create_dir(&folder).unwrap();
        Self { author, folder }
    }

    fn add(&self, name: &str, version: &str) -> &Self {
        let library = self.author.outside("built.so");
        cc("answer.c", &library, &[&format!("-DNAME=\"{name}\""), &format!("-DVERSION=\"{version}\"")]);
        let package = self.folder.join(format!("{name}-{version}.toolbay"));
        self.author.cli(&["pack", library.to_str().unwrap(), "-o", package.to_str().unwrap()]).exits(0);
        self
    }

    /// Returns the table that names it `name`.
    fn index(&self, name: &str) -> String {
        self.author
            .cli(&["index", self.folder.to_str().unwrap()])
            .exits(0)
            .out
            .replace("indexes.team", &format!("indexes.{name}"))
    }
}

fn installed(s: &Scratch, name: &str) -> String {
    s.cli(&["inspect", name, "--json"]).exits(0).json()["version"].as_str().unwrap().to_owned()
}

/// Another machine's clone of the root.
fn clone_of(s: &Scratch) -> Scratch {
    let clone = Scratch::default();
    for file in [".toolbay/config.toml", ".toolbay/toolbay.lock"] {
        clone.write(file, s.read(file));
    }
    clone
}

#[test]
fn a_first_party_plugin_is_found_installed_and_restored_by_its_name() {
    let s = &Scratch::default();
    assert_eq!(s.cli(&["search", "--json"]).exits(0).json().as_array().unwrap().len(), 12);
    assert_has!(s.cli(&["search", "SQLite"]).exits(0).out, "sqlite", "0.2.0", "MB", "may ", "what you set as \"path\"");
    assert_has!(s.cli(&["install", "fiels"]).exits(1).err, "did you mean `files`?");
    assert_has!(s.cli(&["install", "math@2"]).exits(1).err, "it has 0.2.0");
    // A folder of that name is in the way only if it holds a plugin.
    s.write(s.outside("math/homework.txt"), "");
    assert_has!(s.cli(&["install", "math", "--yes"]).exits(0).err, "isolation: sandbox");
    assert_has!(s.read(".toolbay/toolbay.lock"), r#"source = "toolbay:math""#);
    assert_has!(s.cli(&["update", "--dry-run"]).exits(0).err, "math is up to date");

    let clone = clone_of(s);
    clone.write(
        ".toolbay/toolbay.lock",
        s.read(".toolbay/toolbay.lock").replace(&toolbay_root::lockfile::platform(), "riscv64-haiku"),
    );
    clone.cli(&["install", "--yes"]).exits(0);
    assert_eq!(clone.cli(&["call", "add", "a=2", "b=40"]).exits(0).out, "42\n");
    assert_has!(clone.read(".toolbay/toolbay.lock"), "riscv64-haiku");
    assert_has!(clone.cli(&["update"]).exits(0).err, "math is up to date");

    cc("answer.c", &s.outside("web/mine.so"), &["-DNAME=\"mine\""]);
    assert_has!(s.cli(&["install", "web", "--yes"]).exits(0).err, "Installed mine");
}

#[test]
fn a_missing_first_party_plugin_is_offered_or_the_fix_is_named() {
    let s = &Scratch::default();
    s.settings("[toolkits.sums]\nplugin = 'math'\nprefix = 'my_'\n");
    assert_has!(s.cli(&["status"]).exits(1).out, "`toolbay install math`");
    let alone = s.outside("cargo/bin/toolbay");
    fs::create_dir_all(alone.parent().unwrap()).unwrap();
    fs::hard_link(binary("toolbay"), &alone).or_else(|_| fs::copy(binary("toolbay"), &alone).map(drop)).unwrap();
    let ran = Ran::of(s.program(&alone).arg("--root").arg(&s.root).args(["install", "math"]), "").exits(1);
    assert_has!(ran.err, "`cargo install` brings no plugins", "toolbay install /", "plugins/math`");

    assert_has!(s.cli(&["install", "--yes"]).exits(0).err, "Installed math");
    assert_eq!(s.cli(&["call", "my_add", "a=2", "b=40"]).exits(0).out, "42\n");
}

#[test]
fn an_index_gives_the_newest_version_that_is_wanted_and_not_withdrawn() {
    let shelf = Shelf::new();
    shelf.add("notes", "1.2.0").add("notes", "1.10.0").add("notes", "2.0.0").add("notes", "3.0.0-rc.1");
    let s = &Scratch::default();
    s.settings(shelf.index("team"));
    assert_has!(s.cli(&["search", "notes"]).exits(0).out, "team/notes", "2.0.0");
    assert_has!(s.cli(&["install", "note"]).exits(1).err, "did you mean `notes`?");
    assert_has!(s.cli(&["install", "notes@1.2", "--yes"]).exits(0).err, "your index `team` lists it");
    assert_eq!(installed(s, "notes"), "1.10.0");

    shelf.add("notes", "1.11.0").index("team");
    let lock = s.read(".toolbay/toolbay.lock");
    let dry_run = s.cli(&["update", "--dry-run"]).exits(0);
    assert_eq!(dry_run.out, "notes 1.10.0 -> 1.11.0\n");
    assert_has!(dry_run.err, "notes 2.0.0 is past what you asked for");
    assert_eq!(s.read(".toolbay/toolbay.lock"), lock);
    s.cli(&["update", "--yes"]).exits(0);
    assert_eq!(installed(s, "notes"), "1.11.0");

    fs::write(shelf.folder.join("notes-1.11.0.toolbay.withdrawn"), "It loses notes.\n").unwrap();
    shelf.index("team");
    assert_has!(
        clone_of(s).cli(&["install", "--yes"]).exits(0).err,
        "notes 1.11.0 is withdrawn: It loses notes.",
        "Restored"
    );
    assert_has!(s.cli(&["update", "notes", "notes@=1.11.0", "--yes"]).exits(1).err, "is withdrawn");
    s.cli(&["update", "--yes", "--allow-older"]).exits(0);
    assert_eq!(installed(s, "notes"), "1.10.0");
    assert_has!(s.cli(&["rollback", "notes"]).exits(0).err, "1.11.0 is withdrawn");
    assert_has!(s.cli(&["inspect", "notes"]).exits(0).err, "1.11.0 is withdrawn");
    s.cli(&["rollback", "notes"]).exits(0);
    fs::write(shelf.folder.join("notes-1.10.0.toolbay.withdrawn.txt"), "").unwrap();
    assert_has!(shelf.author.cli(&["index", shelf.folder.to_str().unwrap()]).exits(1).err, "withdraws no package");

    // With the index gone, what was downloaded before is still there.
    fs::remove_dir_all(&shelf.folder).unwrap();
    fs::remove_dir_all(s.root.join(".toolbay/installed")).unwrap();
    assert_has!(s.cli(&["install", "--yes"]).exits(0).err, "Restored notes 1.10.0");
    assert_has!(s.cli(&["search", "notes"]).exits(0).err, "as it was last seen");
}

#[test]
fn a_name_in_two_indexes_must_be_chosen_and_then_stays_with_its_own() {
    let [team, other] = [Shelf::new(), Shelf::new()];
    let s = &Scratch::default();
    s.settings(
        team.add("notes", "1.0.0").index("team") + &other.add("notes", "9.0.0").add("math", "9.0.0").index("other"),
    );
    assert_has!(s.cli(&["install", "notes", "--yes"]).exits(1).err, "choose other/notes or team/notes");
    s.cli(&["install", "team/notes", "--yes"]).exits(0);
    assert_has!(s.cli(&["update", "--yes"]).exits(0).err, "notes is up to date");
    assert_has!(s.cli(&["install", "notes", "--yes"]).exits(0).err, "Installed notes 1.0.0");
    assert_eq!([installed(s, "math"), installed(s, "other/math")], ["0.2.0", "9.0.0"]);
    assert_has!(s.cli(&["install", "tema/notes"]).exits(1).err, "[indexes.tema]");
}

#[test]
fn a_changed_or_older_index_or_package_is_refused() {
    let shelf = Shelf::new();
    let s = &Scratch::default();
    let table = shelf.add("notes", "1.0.0").index("team");
    s.settings(&table);
    let files = ["index.json", "index.json.minisig"].map(|name| shelf.folder.join(name));
    let old = files.clone().map(|file| fs::read_to_string(file).unwrap());
    shelf.add("notes", "1.0.1").index("team");
    s.cli(&["search"]).exits(0);

    fs::copy(shelf.folder.join("notes-1.0.0.toolbay"), shelf.folder.join("notes-1.0.1.toolbay")).unwrap();
    assert_has!(s.cli(&["install", "notes", "--yes"]).exits(1).err, "another hash");
    assert_has!(shelf.author.cli(&["index", shelf.folder.to_str().unwrap()]).exits(1).err, "are both notes 1.0.0");
    fs::write(&files[0], old[0].replace("1.0.0", "1.0.2")).unwrap();
    assert_has!(s.cli(&["install", "notes", "--yes"]).exits(1).err, "changed since it was signed");
    files.iter().zip(&old).for_each(|(file, text)| fs::write(file, text).unwrap());
    assert_has!(s.cli(&["install", "notes", "--yes"]).exits(1).err, "older than one that it served before");
    assert_eq!(s.read(".toolbay/toolbay.lock"), "");

    assert_has!(s.settings(table.replace("signer", "singer")).cli(&["search"]).exits(2).err, "config.toml", "signer");
}

#[test]
fn a_build_for_another_c_library_is_refused_in_plain_words() {
    let s = &Scratch::default();
    for (needs, soname, versions) in [
        ("glibc 2.99", "libm.so.6", "GLIBC_2.99 { global: *; };"),
        ("musl", "libc.musl-x86_64.so.1", "{ global: *; };"),
    ] {
        s.write("versions", versions)
            .write("c.c", "int from_c(void) { return 1; }")
            .write("use.c", "int from_c(void); int use(void) { return from_c(); }");
        s.sh(&format!("cc -shared -fPIC -nostdlib c.c -o c.so -Wl,-soname,{soname} -Wl,--version-script=versions"));
        let linked = ["use.c", "c.so"].map(|file| s.root.join(file).display().to_string());
        cc("answer.c", &s.plugin_path("x.so"), &["-DNAME=\"x\"", "-nostdlib", &linked[0], &linked[1]]);
        let said = format!("it needs {needs}, and this system has glibc 2.");
        assert_has!(s.cli(&["status"]).exits(1).out, said);
        let packed =
            s.cli(&["pack", s.plugin_path("x.so").to_str().unwrap(), "--unsigned", "-o", "x.toolbay"]).exits(0);
        assert_has!(packed.err, format!("({needs})"));
        assert_has!(s.cli(&["install", "x.toolbay", "--yes"]).exits(1).err, "cannot run here", said);
    }
}

#[test]
fn pack_neither_publishes_a_secret_key_nor_overwrites_its_input() {
    let s = &Scratch::default();
    cc("answer.c", &s.outside("project/built.so"), &[]);
    s.write(s.outside("project/Makefile"), "").cli(&["keygen", "project/mine.key"]).exits(0);
    let refused = s.cli(&["pack", "project", "--key", "project/mine.key"]).exits(1);
    assert_has!(refused.err, "mine.key is a secret key", "with no path");
    assert_has!(
        s.cli(&["pack", "project/built.so", "--unsigned", "-o", "project/built.so"]).exits(1).err,
        "another name"
    );
}

#[test]
fn a_file_with_a_plugins_name_does_not_keep_it_from_being_installed() {
    let s = &Scratch::default();
    s.write(s.outside("math"), "homework");
    assert_has!(s.cli(&["install", "math", "--yes"]).exits(1).err, "math@latest");
    s.cli(&["install", "math@latest", "--yes"]).exits(0);
}

#[test]
fn old_downloads_go() {
    let (shelf, s) = (Shelf::new(), &Scratch::default());
    s.settings(shelf.add("words", "1.0.0").index("team")).cli(&["install", "words", "--yes"]).exits(0);
    for minor in 1..7 {
        shelf.add("words", &format!("1.{minor}.0")).index("team");
        s.cli(&["update", "words", "--yes"]).exits(0);
    }
    assert_eq!(installed(s, "words"), "1.6.0");
    assert_eq!(s.sh("ls \"$HOME\"/.local/share/toolbay/downloads | grep -cv json"), "3\n");
}
