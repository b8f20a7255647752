//! Which system calls the process may make: seccomp.
//!
//! It is a list of what is allowed, so that a call which a later kernel adds is refused. An unlisted
//! call fails with `ENOSYS`, on which libraries fall back to older ones.
#![allow(clippy::wildcard_imports, reason = "two hundred constants")]

use std::collections::BTreeMap;

use libc::*;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::broker::RENAMEAT;
use crate::machine::GUARDS_TRUNCATION_FROM;
use crate::{Machine, Policy};

#[rustfmt::skip]
const ALLOWED: &[c_long] = &[
    // Files, which Landlock guards.
    SYS_read, SYS_write, SYS_readv, SYS_writev, SYS_pread64, SYS_pwrite64, SYS_preadv, SYS_pwritev, SYS_preadv2,
    SYS_pwritev2, SYS_openat, SYS_openat2, SYS_close, SYS_close_range, SYS_lseek, SYS_fstat, SYS_newfstatat, SYS_statx,
    SYS_statfs, SYS_fstatfs, SYS_faccessat, SYS_faccessat2, SYS_readlinkat, SYS_getdents64, SYS_getcwd, SYS_chdir,
    SYS_fchdir, SYS_mkdirat, SYS_mknodat, SYS_unlinkat, SYS_renameat2, SYS_linkat, SYS_symlinkat, SYS_truncate,
    SYS_ftruncate, SYS_fallocate, SYS_fsync, SYS_fdatasync, SYS_flock, SYS_fcntl, SYS_ioctl, SYS_dup, SYS_dup3, SYS_pipe2,
    SYS_splice, SYS_tee, SYS_copy_file_range, SYS_umask, SYS_fgetxattr, SYS_flistxattr, SYS_utimensat,
    SYS_syncfs, SYS_readahead, SYS_inotify_init1, SYS_inotify_add_watch, SYS_inotify_rm_watch,
    // Memory.
    SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_msync, SYS_mlock, SYS_munlock, SYS_membarrier,
    SYS_mincore, SYS_memfd_create,
    // Waiting, and time.
    SYS_futex, SYS_set_robust_list, SYS_ppoll, SYS_pselect6, SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait,
    SYS_epoll_pwait2, SYS_eventfd2, SYS_signalfd4, SYS_timerfd_create, SYS_timerfd_settime, SYS_timerfd_gettime,
    SYS_timer_create, SYS_timer_settime, SYS_timer_gettime, SYS_timer_delete, SYS_setitimer, SYS_getitimer, SYS_nanosleep,
    SYS_clock_nanosleep, SYS_clock_gettime, SYS_clock_getres, SYS_gettimeofday, SYS_times, SYS_sched_yield, SYS_restart_syscall,
    // Its own threads, children and signals.
    SYS_clone, SYS_execve, SYS_execveat, SYS_exit, SYS_exit_group, SYS_wait4, SYS_waitid, SYS_set_tid_address, SYS_rseq,
    SYS_kill, SYS_tkill, SYS_tgkill, SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rt_sigpending,
    SYS_rt_sigsuspend, SYS_rt_sigtimedwait, SYS_sigaltstack, SYS_setsid, SYS_setpgid, SYS_prctl, SYS_prlimit64,
    SYS_setpriority, SYS_sched_setaffinity, SYS_setuid, SYS_setgid, SYS_setresuid, SYS_setresgid, SYS_setreuid, SYS_setregid,
    SYS_setgroups, SYS_capset,
    // Questions.
    SYS_getpid, SYS_getppid, SYS_gettid, SYS_getpgid, SYS_getsid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid,
    SYS_getgroups, SYS_getresuid, SYS_getresgid, SYS_getpriority, SYS_getrusage, SYS_getrandom, SYS_getcpu, SYS_uname,
    SYS_sysinfo, SYS_capget, SYS_sched_getaffinity, SYS_sched_getparam, SYS_sched_getscheduler, SYS_sched_get_priority_min,
    SYS_sched_get_priority_max,
    // Sockets. Only `socket` can make one that leads anywhere.
    SYS_socket, SYS_socketpair, SYS_sendto, SYS_sendmsg, SYS_sendmmsg, SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg, SYS_shutdown,
    SYS_getsockname, SYS_getpeername, SYS_getsockopt, SYS_setsockopt, SYS_connect, SYS_bind, SYS_listen, SYS_accept, SYS_accept4,
];
/// What only namespaces keep from other processes.
#[rustfmt::skip]
const IN_NAMESPACES: &[c_long] = &[
    SYS_pidfd_open, SYS_pidfd_send_signal, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo, SYS_sched_setscheduler, SYS_semget,
    SYS_semop, SYS_semtimedop, SYS_semctl, SYS_shmget, SYS_shmat, SYS_shmdt, SYS_shmctl,
];
/// Landlock guards these, and the broker carries them out in a write grant. It only looks at the last three.
#[rustfmt::skip]
const BY_PATH: &[c_long] = &[
    SYS_mkdirat, SYS_mknodat, SYS_unlinkat, SYS_renameat2, SYS_linkat, SYS_symlinkat, SYS_truncate, SYS_openat2,
    #[cfg(target_arch = "x86_64")] SYS_creat,
    #[cfg(target_arch = "x86_64")] SYS_mkdir,
    #[cfg(target_arch = "x86_64")] SYS_rmdir,
    #[cfg(target_arch = "x86_64")] SYS_unlink,
    #[cfg(target_arch = "x86_64")] SYS_rename,
    #[cfg(target_arch = "x86_64")] SYS_link,
    #[cfg(target_arch = "x86_64")] SYS_symlink,
    RENAMEAT, SYS_execve, SYS_execveat, SYS_inotify_add_watch,
];
/// Landlock does not guard these. The broker does, or else read-only mounts.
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
    SYS_inotify_init, SYS_eventfd, SYS_alarm, SYS_pause, SYS_time, SYS_getpgrp, SYS_getrlimit, SYS_setrlimit, SYS_arch_prctl, SYS_sendfile, SYS_fadvise64,
];
#[cfg(target_arch = "x86_64")]
const FORKS: &[c_long] = &[SYS_fork, SYS_vfork];
/// `renameat`, `sendfile`, `getrlimit`, `setrlimit` and `fadvise64`, which the libc crate does not all name here.
#[cfg(target_arch = "aarch64")]
const OLDER: &[c_long] = &[38, 71, 163, 164, 223];
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
const OLDER: &[c_long] = &[];
#[cfg(not(target_arch = "x86_64"))]
const FORKS: &[c_long] = &[];

/// Each call that opens a file, and which of its arguments has the flags.
const OPENS: &[(c_long, u8)] = &[
    (SYS_openat, 2),
    #[cfg(target_arch = "x86_64")]
    (SYS_open, 1),
];
const ACCESS_MODE: c_int = 3;
const SOCKET_TYPE: c_int = 0xF;
/// `F_SETOWN`, `F_SETOWN_EX`, `FIOSETOWN` and `SIOCSPGRP`.
const SET_OWNER: [(c_long, c_int); 4] = [(SYS_fcntl, 8), (SYS_fcntl, 15), (SYS_ioctl, 0x8901), (SYS_ioctl, 0x8902)];

type Rules = BTreeMap<i64, Vec<SeccompRule>>;
type Result<T> = std::result::Result<T, seccompiler::Error>;

/// A test of the low 32 bits of one argument.
#[derive(Clone)]
struct Condition {
    argument: u8,
    test: SeccompCmpOp,
    value: u64,
}

fn has_bits(argument: u8, mask: c_int, value: c_int) -> Condition {
    Condition { argument, test: SeccompCmpOp::MaskedEq(u64::from(mask as u32)), value: u64::from(value as u32) }
}

fn equals(argument: u8, value: c_int) -> Condition {
    has_bits(argument, -1, value)
}

fn differs(argument: u8, value: c_int) -> Condition {
    Condition { argument, test: SeccompCmpOp::Ne, value: u64::from(value as u32) }
}

pub(super) fn is_available() -> bool {
    rustix::thread::secure_computing_mode().is_ok()
}

pub(super) fn restrict(policy: &Policy, machine: &Machine, has_network: bool) -> Result<()> {
    install(denied(policy, machine)?, SeccompAction::Errno(EPERM as u32), SeccompAction::Allow)?;

    // These would read any file's attributes. `ls -l` complains of every other error.
    let attributes = always(&[SYS_getxattr, SYS_lgetxattr, SYS_listxattr, SYS_llistxattr]);
    install(attributes.clone(), SeccompAction::Errno(EOPNOTSUPP as u32), SeccompAction::Allow)?;

    let refused_sockets = Rules::from([(SYS_socket, refused_sockets(policy, machine, has_network)?)]);
    install(refused_sockets, SeccompAction::Errno(EAFNOSUPPORT as u32), SeccompAction::Allow)?;

    if machine.has_broker {
        // The broker could not read the requests of a process that is not dumpable. No other can trace it anyway.
        let stays_dumpable = Rules::from([(SYS_prctl, vec![rule(&[equals(0, PR_SET_DUMPABLE)])?])]);
        install(stays_dumpable, SeccompAction::Errno(0), SeccompAction::Allow)?;
    }

    let mut allowed = always(&[ALLOWED, METADATA, OLDER, FORKS].concat());
    if machine.no_namespaces.is_none() {
        allowed.extend(always(IN_NAMESPACES));
    }
    allowed.extend(attributes);
    if lets_any_file_be_truncated(machine) {
        // A filter cannot see its flags.
        allowed.remove(&SYS_openat2);
    }
    install(allowed, SeccompAction::Allow, SeccompAction::Errno(ENOSYS as u32))
}

/// The filter that hands calls to the broker. A call that another filter refuses does not get there.
pub(super) fn for_the_broker(
    policy: &Policy,
    machine: &Machine,
    has_network: bool,
    answers_stat: bool,
) -> Result<BpfProgram> {
    let mut handed = always(&[BY_PATH, METADATA, &[SYS_utimensat]].concat());
    for &(call, flags) in OPENS {
        // Such a descriptor can neither read nor write.
        handed.insert(call, vec![rule(&[has_bits(flags, O_PATH, 0)])?]);
    }
    if has_unix_sockets(policy, machine)
        || (has_network && !policy.grants.allow.sockets && machine.brokers_connections())
    {
        handed.extend(always(&[SYS_connect, SYS_bind, SYS_listen]));
    }
    if answers_stat {
        handed.insert(SYS_newfstatat, vec![rule(&[equals(0, AT_FDCWD), equals(3, AT_SYMLINK_NOFOLLOW)])?]);
        #[cfg(target_arch = "x86_64")]
        handed.extend(always(&[SYS_lstat]));
    }
    // The broker refuses these, and so can name the missing grant.
    if !has_network {
        handed.insert(SYS_socket, vec![rule(&[equals(0, AF_INET)])?, rule(&[equals(0, AF_INET6)])?]);
    }
    if !policy.grants.allow.run {
        handed.extend(always(FORKS));
        handed.insert(SYS_clone, vec![rule(&[has_bits(0, CLONE_THREAD, 0)])?]);
    }
    // The library has no action for a listener, so another stands in for it.
    let mut program = compile(handed, SeccompAction::Trace(0), SeccompAction::Allow)?;
    let returns = program.iter_mut().filter(|step| u32::from(step.code) == BPF_RET | BPF_K);
    for step in returns.filter(|step| step.k == SECCOMP_RET_TRACE) {
        step.k = SECCOMP_RET_USER_NOTIF;
    }
    Ok(program)
}

/// Behind Unix sockets are Docker, D-Bus and the user's agents, and Landlock does not stop a connection to one. So
/// there are none unless the broker makes every connection.
fn has_unix_sockets(policy: &Policy, machine: &Machine) -> bool {
    policy.grants.allow.run && machine.can_take_sockets
}

fn refused_sockets(policy: &Policy, machine: &Machine, has_network: bool) -> Result<Vec<SeccompRule>> {
    let mut families = Vec::new();
    let mut refused = Vec::new();
    if has_network || machine.has_broker {
        families.extend([AF_INET, AF_INET6]);
    }
    if has_network && !policy.grants.allow.sockets && machine.no_network.is_some() {
        // On the host's own network, only TCP has no way out but `connect`.
        for family in [AF_INET, AF_INET6] {
            refused.push(rule(&[equals(0, family), differs(2, 0), differs(2, IPPROTO_TCP)])?);
            refused.extend(of_other_types(family, &[SOCK_STREAM])?);
        }
    }
    if has_unix_sockets(policy, machine) {
        families.push(AF_UNIX);
        // A datagram can be sent to any socket's path.
        refused.extend(of_other_types(AF_UNIX, &[SOCK_STREAM, SOCK_SEQPACKET])?);
    }
    if policy.grants.allow.run {
        // It lists the network's interfaces.
        families.push(AF_NETLINK);
        refused.push(rule(&[equals(0, AF_NETLINK), differs(2, NETLINK_ROUTE)])?);
    }
    if !families.is_empty() {
        refused.push(rule(&families.into_iter().map(|family| differs(0, family)).collect::<Vec<_>>())?);
    }
    Ok(refused)
}

fn of_other_types(family: c_int, allowed: &[c_int]) -> Result<Vec<SeccompRule>> {
    let others = (0..=SOCKET_TYPE).filter(|kind| !allowed.contains(kind));
    others.map(|kind| rule(&[equals(0, family), has_bits(1, SOCKET_TYPE, kind)])).collect()
}

/// The uses of listed calls that fail with `EPERM`.
fn denied(policy: &Policy, machine: &Machine) -> Result<Rules> {
    let mut conditional = vec![
        // A new user namespace would hand its capabilities back.
        (SYS_clone, has_bits(0, CLONE_NEWUSER, CLONE_NEWUSER)),
        (SYS_ioctl, equals(1, TIOCSTI as c_int)),
        // A datagram pair can still send to any socket's path.
        (SYS_socketpair, has_bits(1, SOCKET_TYPE, SOCK_DGRAM)),
        (SYS_socketpair, has_bits(1, SOCKET_TYPE, SOCK_RAW)),
        (SYS_socketpair, differs(0, AF_UNIX)),
    ];
    let mut denied = Rules::new();
    // Requests that pass data in, as these can change a file's flags through a descriptor that is open for reading.
    denied.insert(SYS_ioctl, vec![rule(&[has_bits(1, 1 << 30, 1 << 30), differs(1, TIOCSPTLCK as c_int)])?]);
    if !policy.grants.allow.sockets {
        // This flag connects with no `connect`.
        let sends = [(SYS_sendto, 3), (SYS_sendmsg, 2), (SYS_sendmmsg, 3)];
        conditional.extend(sends.map(|(call, flags)| (call, has_bits(flags, MSG_FASTOPEN, MSG_FASTOPEN))));
    }
    if !policy.grants.allow.run && !machine.has_broker {
        conditional.push((SYS_clone, has_bits(0, CLONE_THREAD, 0)));
        denied.extend(always(&[SYS_execve, SYS_execveat]));
        denied.extend(always(FORKS));
    }
    if machine.no_namespaces.is_some() {
        // These name another process by its number.
        conditional.extend([
            (SYS_prlimit64, differs(0, 0)),
            (SYS_sched_setaffinity, differs(0, 0)),
            (SYS_setpriority, differs(0, 0)),
            (SYS_setpriority, differs(1, 0)),
        ]);
    }
    if machine.no_namespaces.is_some() && !machine.has_broker {
        // With a null path it works on an open file, as `touch` does.
        let has_path = SeccompCondition::new(1, SeccompCmpArgLen::Qword, SeccompCmpOp::Ne, 0)?;
        denied.insert(SYS_utimensat, vec![SeccompRule::new(vec![has_path])?]);
        denied.extend(always(METADATA));
    }
    if lets_any_file_be_truncated(machine) {
        if !machine.has_broker {
            denied.extend(always(&[SYS_truncate]));
        }
        for &(call, flags) in OPENS {
            // In neither of these modes does Landlock ask for the right to write.
            conditional.push((call, has_bits(flags, O_TRUNC | ACCESS_MODE, O_TRUNC | O_RDONLY)));
            conditional.push((call, has_bits(flags, O_TRUNC | ACCESS_MODE, O_TRUNC | ACCESS_MODE)));
        }
    }
    if machine.lacks_signal_scope() {
        // Only the worker and a process's own group are left. It leads a session, so no stranger is in that group.
        let own = std::process::id() as c_int;
        denied.insert(SYS_kill, vec![rule(&[differs(0, 0), differs(0, own), differs(0, -own)])?]);
        denied.extend(always(&[SYS_tkill]));
        conditional.push((SYS_tgkill, differs(0, own)));
        // These would have the kernel signal another process when a file is ready.
        conditional.extend(SET_OWNER.map(|(call, command)| (call, equals(1, command))));
    }
    for (call, condition) in conditional {
        denied.entry(call).or_default().push(rule(&[condition])?);
    }
    Ok(denied)
}

/// Whether neither a read-only mount nor Landlock would stop that.
fn lets_any_file_be_truncated(machine: &Machine) -> bool {
    (machine.no_namespaces.is_some() || machine.has_broker) && machine.landlock < GUARDS_TRUNCATION_FROM
}

/// Matches `calls` whatever their arguments.
fn always(calls: &[c_long]) -> Rules {
    calls.iter().map(|call| (*call, Vec::new())).collect()
}

/// Matches if all of `conditions` hold.
fn rule(conditions: &[Condition]) -> Result<SeccompRule> {
    let mut all = Vec::new();
    for Condition { argument, test, value } in conditions.iter().cloned() {
        all.push(SeccompCondition::new(argument, SeccompCmpArgLen::Dword, test, value)?);
    }
    Ok(SeccompRule::new(all)?)
}

fn compile(rules: Rules, on_match: SeccompAction, otherwise: SeccompAction) -> Result<BpfProgram> {
    Ok(SeccompFilter::new(rules, otherwise, on_match, std::env::consts::ARCH.try_into()?)?.try_into()?)
}

fn install(rules: Rules, on_match: SeccompAction, otherwise: SeccompAction) -> Result<()> {
    seccompiler::apply_filter(&compile(rules, on_match, otherwise)?)
}
