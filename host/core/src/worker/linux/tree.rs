//! All the processes below this one. As it is their subreaper, none can slip out from under it.

use std::fs;

use rustix::process::{Pid, Signal, WaitOptions, kill_process, wait};

pub(super) fn descendants() -> Vec<i32> {
    let (mut found, mut next) = (children(std::process::id() as i32), 0);
    while let Some(&pid) = found.get(next) {
        found.extend(children(pid));
        next += 1;
    }
    found
}

fn children(parent: i32) -> Vec<i32> {
    let listed = |folder: &str| fs::read_dir(folder).into_iter().flatten().flatten();
    if fs::exists("/proc/thread-self/children").unwrap_or(false) {
        let lists: String = listed(&format!("/proc/{parent}/task"))
            .filter_map(|task| fs::read_to_string(task.path().join("children")).ok())
            .collect();
        return lists.split_whitespace().filter_map(|pid| pid.parse().ok()).collect();
    }
    // Some kernels are built without those lists.
    listed("/proc")
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .filter(|pid| status(*pid, &["PPid:"]) == parent as usize)
        .collect()
}

/// The sum of some fields of a process's status.
fn status(pid: i32, fields: &[&str]) -> usize {
    let text = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let value = |line: &str| {
        fields.iter().find_map(|field| line.strip_prefix(field))?.split_whitespace().next()?.parse::<usize>().ok()
    };
    text.lines().filter_map(value).sum()
}

/// The bytes in use. Reserved address space, and files that are only mapped, do not count.
pub(super) fn memory() -> usize {
    descendants().into_iter().map(|pid| status(pid, &["RssAnon:", "RssShmem:", "VmSwap:"]) << 10).sum()
}

/// Kills them all, and tells `reaped` of each child. A dying process hands its children up, so it repeats.
pub(super) fn kill_all(mut reaped: impl FnMut(Pid, rustix::process::WaitStatus)) {
    loop {
        descendants().into_iter().filter_map(Pid::from_raw).for_each(|pid| _ = kill_process(pid, Signal::KILL));
        match wait(WaitOptions::NOHANG) {
            Ok(Some((pid, status))) => reaped(pid, status),
            Ok(None) => std::thread::sleep(std::time::Duration::from_micros(200)),
            Err(_) => return,
        }
    }
}
