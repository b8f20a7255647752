//! A system call, with a copy of all that its arguments point to.
#![allow(non_upper_case_globals, clippy::wildcard_imports, reason = "the constants for system calls")]

use std::ffi::OsString;
use std::net::{IpAddr, SocketAddr, SocketAddrV6};
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStringExt;

use libc::*;
use rustix::fs::{AtFlags, Mode, OFlags, RenameFlags, ResolveFlags, Timespec, Timestamps, XattrFlags};
use rustix::io::Errno;

use super::task::Task;

#[cfg(not(target_arch = "aarch64"))]
pub(in crate::linux) const RENAMEAT: c_long = SYS_renameat;
/// The libc crate does not name it here.
#[cfg(target_arch = "aarch64")]
pub(in crate::linux) const RENAMEAT: c_long = 38;
const LARGEST_ATTRIBUTE: u64 = 1 << 16;

/// How a call names a file.
pub(super) struct Name {
    /// The folder that a relative path starts from.
    pub(super) at: RawFd,
    /// `None` stands for what `at` itself has open.
    pub(super) path: Option<Vec<u8>>,
    /// Whether a link at its end is followed.
    pub(super) follows: bool,
}

#[derive(Clone, Copy)]
pub(super) struct How {
    pub(super) flags: OFlags,
    pub(super) mode: Mode,
    pub(super) resolve: ResolveFlags,
}

pub(super) enum New {
    Folder(Mode),
    /// With its type in the mode.
    Node(u32),
    Link(OsString),
}

pub(super) enum Property {
    Mode(Mode),
    Owner(u32, u32),
    Times(Timestamps),
    Length(u64),
    Attribute(Vec<u8>, Vec<u8>, XattrFlags),
    NoAttribute(Vec<u8>),
}

pub(super) enum Address {
    Internet(SocketAddr),
    Path(Vec<u8>),
    /// A Unix socket's name that is no file's.
    Abstract(Vec<u8>),
    /// It asks the kernel about the network.
    Netlink,
    /// It ends a datagram socket's connection.
    None,
}

pub(super) enum Request {
    Open(Name, How),
    Run(Name),
    Watch(Name),
    /// With where its answer goes.
    Stat(Name, u64),
    Make(Name, New),
    Remove(Name, AtFlags),
    Move(Name, Name, RenameFlags),
    Link(Name, Name),
    Set(Name, Property),
    Connect(RawFd, Address),
    Bind(RawFd, Address),
    Listen(RawFd, i32),
    /// These two come only from a process that may not.
    Fork,
    Socket,
}

impl How {
    pub(super) fn writes(self) -> bool {
        self.flags.intersects(OFlags::ACCMODE | OFlags::TRUNC)
    }
}

impl Request {
    pub(super) fn only_reads(&self) -> bool {
        matches!(self, Self::Open(_, how) if !how.writes() && !how.flags.contains(OFlags::CREATE))
    }

    pub(super) fn read(task: Task, number: c_long, [a, b, c, d, e, _]: [u64; 6]) -> Result<Self, Errno> {
        const HERE: u64 = AT_FDCWD as u64;
        let named = |at: u64, path: u64, flags: u64| {
            let flags = flags as c_int;
            if flags & !(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) != 0 {
                return Err(Errno::INVAL);
            }
            let path = Some(task.text(path)?).filter(|path| !path.is_empty() || flags & AT_EMPTY_PATH == 0);
            Ok(Name { at: at as RawFd, path, follows: flags & AT_SYMLINK_NOFOLLOW == 0 })
        };
        let followed = |at, path| named(at, path, 0);
        let entry = |at, path| named(at, path, AT_SYMLINK_NOFOLLOW as u64);
        let opened = |descriptor: u64| match descriptor as RawFd {
            ..0 => Err(Errno::BADF),
            at => Ok(Name { at, path: None, follows: true }),
        };
        let mode = |bits: u64| Mode::from_raw_mode(bits as u32 & 0o7777);
        let open = |at, path, flags: u64, bits, resolve| {
            let flags = OFlags::from_bits_retain(flags as u32);
            let follows = !flags.contains(OFlags::NOFOLLOW) && !flags.contains(OFlags::CREATE | OFlags::EXCL);
            let how = How { flags, mode: mode(bits), resolve: ResolveFlags::from_bits_retain(resolve) };
            Ok(Self::Open(Name { follows, ..followed(at, path)? }, how))
        };
        let symlink = |target| task.text(target).map(|target| New::Link(OsString::from_vec(target)));
        let attribute = || match d {
            0..=LARGEST_ATTRIBUTE => Ok(Property::Attribute(
                task.text(b)?,
                task.bytes(c, d as usize)?,
                XattrFlags::from_bits_retain(e as u32),
            )),
            _ => Err(Errno::TOOBIG),
        };

        Ok(match number {
            SYS_openat => return open(a, b, c, d, 0),
            SYS_openat2 => match task.numbers(c)? {
                // A caller of this call has a way to do without it.
                [_, _, resolve] if d != 24 || resolve & RESOLVE_IN_ROOT != 0 => return Err(Errno::NOSYS),
                [flags, bits, resolve] => return open(a, b, flags, bits, resolve),
            },
            SYS_execve => Self::Run(followed(HERE, a)?),
            SYS_execveat => Self::Run(named(a, b, e)?),
            SYS_inotify_add_watch => {
                Self::Watch(if c as u32 & IN_DONT_FOLLOW == 0 { followed(HERE, b)? } else { entry(HERE, b)? })
            }
            SYS_newfstatat => Self::Stat(entry(a, b)?, c),
            SYS_mkdirat => Self::Make(entry(a, b)?, New::Folder(mode(c))),
            SYS_mknodat => Self::Make(entry(a, b)?, New::Node(c as u32)),
            SYS_symlinkat => Self::Make(entry(b, c)?, symlink(a)?),
            SYS_unlinkat => Self::Remove(entry(a, b)?, AtFlags::from_bits_retain(c as u32)),
            RENAMEAT => Self::Move(entry(a, b)?, entry(c, d)?, RenameFlags::empty()),
            SYS_renameat2 => Self::Move(entry(a, b)?, entry(c, d)?, RenameFlags::from_bits_retain(e as u32)),
            SYS_linkat => {
                let follows = e as c_int & AT_SYMLINK_FOLLOW != 0;
                Self::Link(Name { follows, ..named(a, b, e & !(AT_SYMLINK_FOLLOW as u64))? }, entry(c, d)?)
            }
            SYS_truncate => Self::Set(followed(HERE, a)?, Property::Length(b)),
            SYS_fchmod => Self::Set(opened(a)?, Property::Mode(mode(b))),
            SYS_fchmodat => Self::Set(followed(a, b)?, Property::Mode(mode(c))),
            SYS_fchown => Self::Set(opened(a)?, Property::Owner(b as u32, c as u32)),
            SYS_fchownat => Self::Set(named(a, b, e)?, Property::Owner(c as u32, d as u32)),
            SYS_utimensat => Self::Set(if b == 0 { opened(a)? } else { named(a, b, d)? }, times(task, c)?),
            SYS_setxattr => Self::Set(followed(HERE, a)?, attribute()?),
            SYS_lsetxattr => Self::Set(entry(HERE, a)?, attribute()?),
            SYS_fsetxattr => Self::Set(opened(a)?, attribute()?),
            SYS_removexattr => Self::Set(followed(HERE, a)?, Property::NoAttribute(task.text(b)?)),
            SYS_lremovexattr => Self::Set(entry(HERE, a)?, Property::NoAttribute(task.text(b)?)),
            SYS_fremovexattr => Self::Set(opened(a)?, Property::NoAttribute(task.text(b)?)),
            SYS_connect => Self::Connect(a as RawFd, address(task, b, c)?),
            SYS_bind => Self::Bind(a as RawFd, address(task, b, c)?),
            SYS_listen => Self::Listen(a as RawFd, b as i32),
            SYS_socket => Self::Socket,
            SYS_clone => Self::Fork,
            #[cfg(target_arch = "x86_64")]
            older => match older {
                SYS_open => return open(HERE, a, b, c, 0),
                SYS_creat => return open(HERE, a, (O_CREAT | O_WRONLY | O_TRUNC) as u64, b, 0),
                SYS_lstat => Self::Stat(entry(HERE, a)?, b),
                SYS_mkdir => Self::Make(entry(HERE, a)?, New::Folder(mode(b))),
                SYS_symlink => Self::Make(entry(HERE, b)?, symlink(a)?),
                SYS_unlink => Self::Remove(entry(HERE, a)?, AtFlags::empty()),
                SYS_rmdir => Self::Remove(entry(HERE, a)?, AtFlags::REMOVEDIR),
                SYS_rename => Self::Move(entry(HERE, a)?, entry(HERE, b)?, RenameFlags::empty()),
                SYS_link => Self::Link(entry(HERE, a)?, entry(HERE, b)?),
                SYS_chmod => Self::Set(followed(HERE, a)?, Property::Mode(mode(b))),
                SYS_chown => Self::Set(followed(HERE, a)?, Property::Owner(b as u32, c as u32)),
                SYS_lchown => Self::Set(entry(HERE, a)?, Property::Owner(b as u32, c as u32)),
                SYS_fork | SYS_vfork => Self::Fork,
                _ => return Err(Errno::NOSYS),
            },
            #[cfg(not(target_arch = "x86_64"))]
            _ => return Err(Errno::NOSYS),
        })
    }
}

fn times(task: Task, address: u64) -> Result<Property, Errno> {
    let now = UTIME_NOW as u64;
    let [a, b, c, d] = if address == 0 { [0, now, 0, now] } else { task.numbers(address)? };
    let time = |seconds: u64, nanoseconds: u64| Timespec { tv_sec: seconds as _, tv_nsec: nanoseconds as _ };
    Ok(Property::Times(Timestamps { last_access: time(a, b), last_modification: time(c, d) }))
}

fn address(task: Task, address: u64, length: u64) -> Result<Address, Errno> {
    let length = length as u32 as usize;
    if length > size_of::<sockaddr_storage>() {
        return Err(Errno::INVAL);
    }
    let bytes = task.bytes(address, length)?;
    let (family, rest) = bytes.split_first_chunk().ok_or(Errno::INVAL)?;
    let port = || part(rest, 0).map(u16::from_be_bytes);
    Ok(match (c_int::from(u16::from_ne_bytes(*family)), rest) {
        (AF_UNSPEC, _) => Address::None,
        (AF_NETLINK, _) => Address::Netlink,
        (AF_INET, _) => Address::Internet(SocketAddr::new(IpAddr::from(part::<4>(rest, 2)?), port()?)),
        (AF_INET6, _) => {
            let scope = part(rest, 22).map_or(0, u32::from_ne_bytes);
            Address::Internet(SocketAddrV6::new(part::<16>(rest, 6)?.into(), port()?, 0, scope).into())
        }
        (AF_UNIX, []) => return Err(Errno::INVAL),
        (AF_UNIX, [0, name @ ..]) => Address::Abstract(name.to_vec()),
        (AF_UNIX, path) => Address::Path(path.iter().copied().take_while(|byte| *byte != 0).collect()),
        _ => return Err(Errno::AFNOSUPPORT),
    })
}

fn part<const N: usize>(bytes: &[u8], start: usize) -> Result<[u8; N], Errno> {
    bytes.get(start..).and_then(<[u8]>::first_chunk).copied().ok_or(Errno::INVAL)
}
