//! All the processes below a keeper. As it is their subreaper, none can slip out from under it.

use std::fs;

use rustix::process::{Pid, Signal, WaitOptions, WaitStatus, kill_process, wait};

fn descendants() -> Vec<i32> {
    let mut found = children(std::process::id() as i32);
    let mut next = 0;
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

/// The process that holds the plugin: the keeper's first child, or its child if that is the first of a PID namespace.
pub(super) fn worker_of(keeper: i32) -> Option<i32> {
    let child = *children(keeper).first()?;
    let status = fs::read_to_string(format!("/proc/{child}/status")).ok()?;
    let is_a_namespaces_first = status.lines().any(|line| line.starts_with("NSpid:") && line.ends_with("\t1"));
    if is_a_namespaces_first { children(child).first().copied() } else { Some(child) }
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

/// Reaps the children that have ended. Returns the status of `worker`, if it is among them.
pub(super) fn reap(worker: Pid) -> Option<WaitStatus> {
    while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
        if pid == worker {
            return Some(status);
        }
    }
    None
}

/// Kills and reaps them all. Returns the status of `worker`, if it is among them.
pub(super) fn kill_all(worker: Pid) -> Option<WaitStatus> {
    let mut worker_status = None;
    // A dying process hands its children up, so this repeats until there is no child.
    loop {
        for pid in descendants().into_iter().filter_map(Pid::from_raw) {
            let _ = kill_process(pid, Signal::KILL);
        }
        match wait(WaitOptions::NOHANG) {
            Ok(Some((pid, status))) if pid == worker => worker_status = Some(status),
            Ok(Some(_)) => {}
            Ok(None) => std::thread::sleep(std::time::Duration::from_micros(200)),
            Err(_) => return worker_status,
        }
    }
}
