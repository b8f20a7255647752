//! What differs between operating systems, but for loading a library and isolating one.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::Path;

/// Makes a folder, and proves that only this user can write in it or put another in its place.
pub(crate) fn private_folder(path: &Path) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{DirBuilderExt, MetadataExt};

        fs::DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        let (real, user) = (path.canonicalize()?, rustix::process::geteuid().as_raw());
        for folder in real.ancestors() {
            let (metadata, is_above) = (folder.metadata()?, folder != real);
            let owned = metadata.uid() == user || (is_above && metadata.uid() == 0);
            // Above it, a sticky folder such as /tmp is safe, and so is the group that many systems give each user.
            let shared = if is_above { metadata.mode() & 0o1002 == 0o002 } else { metadata.mode() & 0o022 != 0 };
            if !owned || shared {
                return Err(io::Error::other(format!("another user can write to {}", folder.display())));
            }
        }
        Ok(())
    }
    #[cfg(not(unix))]
    fs::create_dir_all(path)
}

/// Opens a file for appending. If it is new, only this user can read it.
pub(crate) fn append_privately(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).append(true).open(path)
}

/// Creates a file that only its owner can change.
pub(crate) fn create_new(path: &Path, executable: bool) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, if executable { 0o755 } else { 0o644 });
    #[cfg(not(unix))]
    let _ = executable;
    options.create_new(true).write(true).open(path)
}

/// What changes whenever a file does, even if a copy keeps its size and its modification time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    size: u64,
    modified: Option<std::time::SystemTime>,
    identity: (u64, i64, i64),
    pub(crate) executable: bool,
}

impl Stamp {
    pub(crate) fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let (identity, executable) = {
            use std::os::unix::fs::MetadataExt;
            ((metadata.ino(), metadata.ctime(), metadata.ctime_nsec()), metadata.mode() & 0o100 != 0)
        };
        #[cfg(not(unix))]
        let (identity, executable) = Default::default();
        Self { size: metadata.len(), modified: metadata.modified().ok(), identity, executable }
    }
}

/// Whether `path` is on a file system that reports no changes made by other machines.
pub(crate) fn lacks_file_events(path: &Path) -> bool {
    #[cfg(target_os = "linux")]
    {
        // NFS, SMB, CIFS, SMB2, 9p, FUSE (virtiofs too), Ceph and VirtualBox's shared folders.
        const REMOTE: [u32; 8] =
            [0x6969, 0x517B, 0xFF53_4D42, 0xFE53_4D42, 0x0102_1997, 0x6573_5546, 0x00C3_6400, 0x786F_4256];
        rustix::fs::statfs(path).is_ok_and(|system| REMOTE.contains(&(system.f_type as u32)))
    }
    #[cfg(not(target_os = "linux"))]
    {
        let _ = path;
        false
    }
}

/// Tells this user's temporary files from another's.
pub(crate) fn user_id() -> u32 {
    #[cfg(unix)]
    return rustix::process::geteuid().as_raw();
    #[cfg(not(unix))]
    0
}
