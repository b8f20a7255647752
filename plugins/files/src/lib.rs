//! Reads, edits and searches the files of one folder.
//!
//! Every file is opened through a `folder`, which no path leads out of. `read`, `write`, `edit` and `search` do the
//! tools' work.
//!
//! An image may have 10 MiB, and a file to edit 64 MiB. `find_files` gives up to 1,000 files, and `grep` 200 lines. A
//! binary file that matches is named, and so is a file in another charset than UTF-8.

mod edit;
mod folder;
mod read;
mod search;
mod write;

use parking_lot::Mutex;
use toolbay_plugin::prelude::*;

use crate::folder::Folder;

#[derive(Deserialize, JsonSchema)]
struct Config {
    /// The folder that the tools work in, from the root.
    #[serde(default = "the_root")]
    folder: PathBuf,
    /// Offer only the tools that read.
    #[serde(default)]
    read_only: bool,
}

fn the_root() -> PathBuf {
    ".".into()
}

struct Files {
    path: PathBuf,
    read_only: bool,
    /// Models send several edits of one file at once, and each must see the one before.
    changing: Mutex<()>,
}

/// Reads, edits and searches the files of one folder.
#[toolkit(name = "files", permissions(write = ["{config.folder}"]))]
impl Files {
    fn new(root: &Path, config: Config) -> Result<Self> {
        let path = root.join(config.folder);
        Folder::open(&path)?;
        Ok(Self { path, read_only: config.read_only, changing: Mutex::new(()) })
    }

    /// Read a text file, look at an image, or list a folder. A long file comes in parts.
    ///
    /// Args:
    ///     path: From the working folder, such as "src/main.py".
    ///     offset: The line to start at. The first is 1.
    ///     limit: The most lines to read.
    ///     column: The byte of the first line to start at, for a line too long to come whole.
    #[tool(read_only)]
    fn read_file(
        &self,
        ctx: &Context,
        path: &str,
        #[arg(default = 1)] offset: u64,
        #[arg(default = 2000, min = 1)] limit: u64,
        #[arg(default)] column: u64,
    ) -> Result<ToolResult> {
        read::read(
            ctx,
            &Folder::open(&self.path)?,
            path,
            read::Part { first_line: offset.max(1), lines: limit, column },
        )
    }

    /// Create a text file, or replace all of one. Missing folders are made. To change a part, use edit_file.
    ///
    /// Args:
    ///     path: From the working folder.
    ///     content: The whole text.
    #[tool(destructive, idempotent, when = |files| !files.read_only)]
    fn write_file(&self, ctx: &Context, path: &str, content: &str) -> Result<String> {
        let _changing = self.changing.lock();
        write::write(ctx, &Folder::open(&self.path)?, path, content)
    }

    /// Replace one passage of a text file, and get the diff.
    ///
    /// Args:
    ///     path: From the working folder.
    ///     old: The exact text to replace, with enough around it to occur only once.
    ///     new: What takes its place, exactly as written.
    #[tool(destructive, when = |files| !files.read_only)]
    fn edit_file(&self, ctx: &Context, path: &str, old: &str, new: &str) -> Result<String> {
        let _changing = self.changing.lock();
        edit::edit(ctx, &Folder::open(&self.path)?, path, old, new)
    }

    /// Move or rename a file or a folder. It never replaces another.
    ///
    /// Args:
    ///     source: Its path now.
    ///     destination: Its whole new path, with its name.
    #[tool(read_only = false, destructive = false, when = |files| !files.read_only)]
    fn move_file(&self, ctx: &Context, source: &str, destination: &str) -> Result<String> {
        let _changing = self.changing.lock();
        write::rename(ctx, &Folder::open(&self.path)?, source, destination)
    }

    /// Find files by name.
    ///
    /// Args:
    ///     glob: Such as "*.py" for any depth, or "src/**/test_*.{js,ts}" from the working folder.
    ///     ignored: Also look at what .gitignore leaves out.
    #[tool(read_only)]
    fn find_files(&self, ctx: &Context, glob: &str, #[arg(default)] ignored: bool) -> Result<String> {
        search::Search::new(ctx, &Folder::open(&self.path)?, glob, ignored)?.find()
    }

    /// Find the lines of text files that match a regular expression.
    ///
    /// Args:
    ///     pattern: Such as "fn [a-z]+_test". Start it with (?i) to ignore case.
    ///     glob: Look only in these files, such as "*.py" or "src/**".
    ///     ignored: Also look at what .gitignore leaves out.
    #[tool(read_only)]
    fn grep(
        &self,
        ctx: &Context,
        pattern: &str,
        glob: Option<String>,
        #[arg(default)] ignored: bool,
    ) -> Result<String> {
        search::Search::new(ctx, &Folder::open(&self.path)?, glob.as_deref().unwrap_or("*"), ignored)?.grep(pattern)
    }
}

export!(Files);
