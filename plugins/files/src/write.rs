//! `write_file` and `move_file`.

use std::io::{ErrorKind, Read};

use toolbay_plugin::files::{self, Replacement};
use toolbay_plugin::prelude::*;

use crate::folder::{Folder, PRIVATE};
use crate::read::has_invalid_bytes;

const BYTE_ORDER_MARK: &str = "\u{feff}";

pub fn write(ctx: &Context, folder: &Folder, given: &str, content: &str) -> Result<String> {
    let path = folder.resolve(given)?;
    ctx.check_write(&folder.real(&path))?;
    ensure!(!given.ends_with('/'), "`{given}` names a folder; give the path of a file, and its folders are made");
    let replacement = begin(folder, &path, given)?;
    let is_new = replacement.old().is_none();
    let mut text = content.to_owned();
    let mut note = "";
    if let Some(old) = replacement.old() {
        let mut start = Vec::new();
        old.take(64 * 1024).read_to_end(&mut start)?;
        if let Some(end) = memchr::memchr(b'\n', &start) {
            text = with_line_ends(content, start[..end].ends_with(b"\r") || start[..end].ends_with(b"\r\0"));
        }
        if has_invalid_bytes(&start) {
            note = " It had another charset, and is UTF-8 now.";
        }
        if start.starts_with(BYTE_ORDER_MARK.as_bytes()) && !text.starts_with(BYTE_ORDER_MARK) {
            text.insert_str(0, BYTE_ORDER_MARK);
        }
    }
    replacement.commit(&[text.as_bytes()]).with_context(|| format!("cannot write `{given}`"))?;
    Ok(format!("{} {given} ({} bytes).{note}", if is_new { "Created" } else { "Replaced" }, text.len()))
}

/// Models write `\n`, whatever the file has. A `\r\n` is one that they meant.
pub fn with_line_ends(text: &str, is_crlf: bool) -> String {
    if is_crlf { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text.to_owned() }
}

/// Waits for the sole right to change the file.
pub fn begin(folder: &Folder, path: &Path, given: &str) -> Result<Replacement> {
    ensure!(!folder.dir.is_dir(path), "`{given}` is a folder, not a file");
    files::make_parents(&folder.dir, path)
        .and_then(|()| Replacement::within(&folder.dir, path))
        .with_context(|| format!("cannot write `{given}`"))
}

pub fn rename(ctx: &Context, folder: &Folder, source: &str, destination: &str) -> Result<String> {
    let from = folder.resolve_entry(source)?;
    ensure!(
        !destination.ends_with('/') || folder.dir.is_dir(&from),
        "`{destination}` names a folder; give the whole new path, with the file's name"
    );
    let to = folder.resolve_entry(destination)?;
    ctx.check_move(&folder.real(&from), &folder.real(&to))?;
    match folder.dir.symlink_metadata(&from) {
        Err(error) if error.kind() == ErrorKind::NotFound => bail!("there is no `{source}`"),
        _ => ensure!(!folder.dir.exists(from.join(PRIVATE)), "`{source}` holds {PRIVATE}/, which tools may not touch"),
    }
    ensure!(from == to || !to.starts_with(&from), "`{source}` cannot be moved into itself");
    match files::make_parents(&folder.dir, &to).and_then(|()| files::rename(&folder.dir, &from, &to)) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!("`{destination}` exists already; give a new path, with its name")
        }
        moved => moved.with_context(|| format!("cannot move `{source}` to `{destination}`"))?,
    }
    Ok(format!("Moved {source} to {destination}."))
}
