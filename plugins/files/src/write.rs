//! `write_file` and `move_file`, and how a file is replaced.

use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::time::{SystemTime, UNIX_EPOCH};

use cap_std::fs::{File, Metadata, OpenOptions};
use toolbay_plugin::prelude::*;

use crate::folder::{Folder, PRIVATE, has_part};
use crate::read::has_invalid_bytes;

const BYTE_ORDER_MARK: &str = "\u{feff}";

pub fn write(folder: &Folder, given: &str, content: &str) -> Result<String> {
    let path = folder.resolve(given)?;
    let is_new = !folder.dir.exists(&path);
    ensure!(!given.ends_with('/'), "`{given}` names a folder; give the path of a file, and its folders are made");
    let mut text = content.to_owned();
    let mut note = "";
    if !is_new {
        let mut start = Vec::new();
        folder.open_file(&path, given)?.take(64 * 1024).read_to_end(&mut start)?;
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
    replace(folder, &path, given, &[text.as_bytes()])?;
    Ok(format!("{} {given} ({} bytes).{note}", if is_new { "Created" } else { "Replaced" }, text.len()))
}

/// Models write `\n`, whatever the file has. A `\r\n` is one that they meant.
pub fn with_line_ends(text: &str, is_crlf: bool) -> String {
    if is_crlf { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text.to_owned() }
}

/// Writes a draft beside the file and renames it, so that no reader sees half of it, and a full disk loses nothing.
pub fn replace(folder: &Folder, path: &Path, given: &str, parts: &[&[u8]]) -> Result<()> {
    check_not_gits(path, given)?;
    let old = folder.dir.metadata(path).ok();
    ensure!(old.as_ref().is_none_or(|old| !old.permissions().readonly()), "`{given}` is read-only");
    let moment = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
    let draft = path.with_file_name(format!(".draft-{}-{moment}", std::process::id()));
    let write = || {
        if old.is_none() {
            make_parents(folder, path)?;
        }
        let file = folder.dir.open_with(&draft, OpenOptions::new().write(true).create_new(true))?;
        if let Some(old) = &old {
            let new = file.metadata()?;
            copy_owner(old, &new, &file);
            if new.permissions() != old.permissions() {
                file.set_permissions(old.permissions())?;
            }
        }
        let mut file = BufWriter::with_capacity(64 * 1024, file);
        parts.iter().try_for_each(|part| file.write_all(part))?;
        drop(file.into_inner()?);
        folder.dir.rename(&draft, &folder.dir, path)
    };
    write().inspect_err(|_| drop(folder.dir.remove_file(&draft))).with_context(|| format!("cannot write `{given}`"))
}

/// Only root may give a file away. For anyone else the file becomes their own, as in an editor.
#[cfg(unix)]
fn copy_owner(old: &Metadata, new: &Metadata, file: &File) {
    use cap_std::fs::MetadataExt;

    if (new.uid(), new.gid()) != (old.uid(), old.gid()) {
        let _ = std::os::unix::fs::fchown(file, Some(old.uid()), Some(old.gid()));
    }
}

#[cfg(not(unix))]
fn copy_owner(_: &Metadata, _: &Metadata, _: &File) {}

fn make_parents(folder: &Folder, path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), |parent| folder.dir.create_dir_all(parent))
}

/// A hook there would run at the user's next git command. The sandbox forbids it too, and guards much more.
fn check_not_gits(path: &Path, given: &str) -> Result<()> {
    ensure!(!has_part(path, ".git"), "`{given}` belongs to git, and these tools do not change it");
    Ok(())
}

pub fn rename(folder: &Folder, source: &str, destination: &str) -> Result<String> {
    let from = folder.resolve_entry(source)?;
    ensure!(
        !destination.ends_with('/') || folder.dir.is_dir(&from),
        "`{destination}` names a folder; give the whole new path, with the file's name"
    );
    let to = folder.resolve_entry(destination)?;
    check_not_gits(&from, source)?;
    check_not_gits(&to, destination)?;
    match folder.dir.symlink_metadata(&from) {
        Err(error) if error.kind() == ErrorKind::NotFound => bail!("there is no `{source}`"),
        _ => ensure!(!folder.dir.exists(from.join(PRIVATE)), "`{source}` holds {PRIVATE}/, which tools may not touch"),
    }
    ensure!(
        folder.dir.symlink_metadata(&to).is_err(),
        "`{destination}` exists already; give a new path, with its name"
    );
    ensure!(!to.starts_with(&from), "`{source}` cannot be moved into itself");
    make_parents(folder, &to)
        .and_then(|()| folder.dir.rename(&from, &folder.dir, &to))
        .with_context(|| format!("cannot move `{source}` to `{destination}`"))?;
    Ok(format!("Moved {source} to {destination}."))
}
