//! Which system calls the worker may make: seccomp.
//!
//! It is a list of what is allowed, so that a call which a later kernel adds is refused. An unlisted
//! call fails with `ENOSYS`, on which libraries fall back to older ones.
#![allow(clippy::wildcard_imports, reason = "two hundred constants")]

use std::collections::BTreeMap;

use libc::*;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::Grants;

#[rustfmt::skip]
const ALLOWED: &[c_long] = &[
    // Files, which Landlock guards.
    SYS_read, SYS_write, SYS_readv, SYS_writev, SYS_pread64, SYS_pwrite64, SYS_preadv, SYS_pwritev, SYS_preadv2,
    SYS_pwritev2, SYS_openat, SYS_openat2, SYS_close, SYS_close_range, SYS_lseek, SYS_fstat, SYS_newfstatat, SYS_statx,
    SYS_statfs, SYS_fstatfs, SYS_faccessat, SYS_faccessat2, SYS_readlinkat, SYS_getdents64, SYS_getcwd, SYS_chdir,
    SYS_fchdir, SYS_mkdirat, SYS_mknodat, SYS_unlinkat, SYS_renameat2, SYS_linkat, SYS_symlinkat, SYS_truncate,
    SYS_ftruncate, SYS_fallocate, SYS_fsync, SYS_fdatasync, SYS_flock, SYS_fcntl, SYS_ioctl, SYS_dup, SYS_dup3, SYS_pipe2,
    SYS_splice, SYS_tee, SYS_copy_file_range, SYS_umask, SYS_fgetxattr, SYS_flistxattr, SYS_utimensat,
    // Memory.
    SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_msync, SYS_mlock, SYS_munlock, SYS_membarrier,
    // Waiting, and time.
    SYS_futex, SYS_set_robust_list, SYS_ppoll, SYS_pselect6, SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait,
    SYS_epoll_pwait2, SYS_eventfd2, SYS_signalfd4, SYS_timerfd_create, SYS_timerfd_settime, SYS_timerfd_gettime,
    SYS_timer_create, SYS_timer_settime, SYS_timer_gettime, SYS_timer_delete, SYS_setitimer, SYS_getitimer, SYS_nanosleep,
    SYS_clock_nanosleep, SYS_clock_gettime, SYS_clock_getres, SYS_gettimeofday, SYS_times, SYS_sched_yield, SYS_restart_syscall,
    // Its own threads, children and signals.
    SYS_clone, SYS_execve, SYS_execveat, SYS_exit, SYS_exit_group, SYS_wait4, SYS_waitid, SYS_set_tid_address, SYS_rseq,
    SYS_kill, SYS_tkill, SYS_tgkill, SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rt_sigpending,
    SYS_rt_sigsuspend, SYS_rt_sigtimedwait, SYS_sigaltstack, SYS_setsid, SYS_setpgid, SYS_prctl, SYS_prlimit64,
    SYS_setpriority, SYS_sched_setaffinity, SYS_setuid, SYS_setgid, SYS_setresuid, SYS_setresgid,
    // Questions.
    SYS_getpid, SYS_getppid, SYS_gettid, SYS_getpgid, SYS_getsid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid,
    SYS_getgroups, SYS_getresuid, SYS_getresgid, SYS_getpriority, SYS_getrusage, SYS_getrandom, SYS_getcpu, SYS_uname,
    SYS_sysinfo, SYS_capget, SYS_sched_getaffinity, SYS_sched_getparam, SYS_sched_getscheduler,
    // Sockets. Only `socket` can make one that leads anywhere.
    SYS_socket, SYS_socketpair, SYS_sendto, SYS_sendmsg, SYS_sendmmsg, SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg, SYS_shutdown,
    SYS_getsockname, SYS_getpeername, SYS_getsockopt, SYS_setsockopt, SYS_connect, SYS_bind, SYS_listen, SYS_accept, SYS_accept4,
];
/// Landlock does not guard these. Read-only mounts do, where there are namespaces.
#[rustfmt::skip]
const METADATA: &[c_long] = &[
    SYS_fchmod, SYS_fchmodat, SYS_fchown, SYS_fchownat, SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, SYS_removexattr,
    SYS_lremovexattr, SYS_fremovexattr,
    #[cfg(target_arch = "x86_64")] SYS_chmod,
    #[cfg(target_arch = "x86_64")] SYS_chown,
    #[cfg(target_arch = "x86_64")] SYS_lchown,
];
#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const OLDER: &[c_long] = &[
    SYS_open, SYS_creat, SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_getdents, SYS_mkdir, SYS_rmdir, SYS_unlink,
    SYS_rename, SYS_renameat, SYS_link, SYS_symlink, SYS_dup2, SYS_pipe, SYS_poll, SYS_select, SYS_epoll_create, SYS_epoll_wait,
    SYS_eventfd, SYS_alarm, SYS_pause, SYS_time, SYS_getpgrp, SYS_getrlimit, SYS_setrlimit, SYS_arch_prctl, SYS_sendfile, SYS_fadvise64,
];
#[cfg(target_arch = "x86_64")]
const FORKS: &[c_long] = &[SYS_fork, SYS_vfork];
/// `renameat`, which the libc crate does not name here.
#[cfg(target_arch = "aarch64")]
const OLDER: &[c_long] = &[38];
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
const OLDER: &[c_long] = &[];
#[cfg(not(target_arch = "x86_64"))]
const FORKS: &[c_long] = &[];

type Rules = BTreeMap<i64, Vec<SeccompRule>>;
type Result<T> = std::result::Result<T, seccompiler::Error>;

pub(super) fn restrict(grants: &Grants, has_namespaces: bool) -> Result<()> {
    let always = |calls: &[c_long]| calls.iter().map(|call| (*call, Vec::new())).collect::<Rules>();
    let masked =
        |index, mask: c_int, value: c_int| (index, SeccompCmpOp::MaskedEq(mask as u32 as u64), value as u32 as u64);
    let (is, is_not) =
        (|index, value: c_int| masked(index, -1, value), |index, value: c_int| (index, SeccompCmpOp::Ne, value as u64));

    let mut denied = Rules::new();
    let mut deny =
        |call: c_long, conditions: &[_]| rule(conditions).map(|rule| denied.entry(call).or_default().push(rule));
    // A new user namespace would hand its capabilities back.
    deny(SYS_clone, &[masked(0, CLONE_NEWUSER, CLONE_NEWUSER)])?;
    // Requests that pass data in, as these can change a file's flags through a descriptor that is open for reading.
    deny(SYS_ioctl, &[masked(1, 1 << 30, 1 << 30)])?;
    deny(SYS_ioctl, &[is(1, TIOCSTI as c_int)])?;
    // A datagram pair can still send to any socket's path.
    deny(SYS_socketpair, &[masked(1, 0xF, SOCK_DGRAM)])?;
    deny(SYS_socketpair, &[masked(1, 0xF, SOCK_RAW)])?;
    deny(SYS_socketpair, &[is_not(0, AF_UNIX)])?;
    if !grants.run {
        deny(SYS_clone, &[masked(0, CLONE_THREAD, 0)])?;
    }
    if !has_namespaces {
        // These name another process by its number.
        for (call, index) in
            [(SYS_prlimit64, 0), (SYS_sched_setaffinity, 0), (SYS_setpriority, 0), (SYS_setpriority, 1)]
        {
            deny(call, &[is_not(index, 0)])?;
        }
        // With a null path it works on an open file, as `touch` does.
        denied.insert(
            SYS_utimensat,
            vec![SeccompRule::new(vec![SeccompCondition::new(1, SeccompCmpArgLen::Qword, SeccompCmpOp::Ne, 0)?])?],
        );
        denied.extend(always(METADATA));
    }
    if !grants.run {
        denied.extend(always(&[&[SYS_execve, SYS_execveat], FORKS].concat()));
    }
    install(denied, SeccompAction::Errno(EPERM as u32), SeccompAction::Allow)?;

    // These would read any file's attributes. `ls -l` complains of every other error.
    let attributes = always(&[SYS_getxattr, SYS_lgetxattr, SYS_listxattr, SYS_llistxattr]);
    install(attributes.clone(), SeccompAction::Errno(EOPNOTSUPP as u32), SeccompAction::Allow)?;

    // Never a Unix socket: behind those are Docker, D-Bus and the user's agents. The error is one that a denial can be told by.
    let families = if grants.sockets { vec![rule(&[is_not(0, AF_INET), is_not(0, AF_INET6)])?] } else { Vec::new() };
    install([(SYS_socket, families)].into(), SeccompAction::Errno(EAFNOSUPPORT as u32), SeccompAction::Allow)?;
    let mut allowed = always(&[ALLOWED, METADATA, OLDER, FORKS].concat());
    allowed.extend(attributes);
    install(allowed, SeccompAction::Allow, SeccompAction::Errno(ENOSYS as u32))
}

/// Each condition is an argument's index, and a test of its low 32 bits.
fn rule(conditions: &[(u8, SeccompCmpOp, u64)]) -> Result<SeccompRule> {
    let condition = |(index, test, value): &(u8, SeccompCmpOp, u64)| {
        SeccompCondition::new(*index, SeccompCmpArgLen::Dword, test.clone(), *value)
    };
    Ok(SeccompRule::new(conditions.iter().map(condition).collect::<std::result::Result<_, _>>()?)?)
}

fn install(rules: Rules, on_match: SeccompAction, otherwise: SeccompAction) -> Result<()> {
    let filter = SeccompFilter::new(rules, otherwise, on_match, std::env::consts::ARCH.try_into()?)?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}
