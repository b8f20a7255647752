//! `toolbay._native`, the part of the Python package that is Rust. The API is in `package/toolbay`.
//!
//! No thread of the host's ever runs Python code, or takes the GIL. It leaves a request in a mailbox, and a
//! thread of Python's fetches that. So nothing can deadlock on the GIL, or touch an interpreter that is exiting.
//!
//! | Module | Holds |
//! |---|---|
//! | `host`, `build`, `changes` | a host or a view; how one is made; how its catalog is followed |
//! | `task` | one call, which Python drives step by step |
//! | `mailbox`, `callbacks` | requests for Python's callbacks; the hooks and services that make them |
//! | `signal`, `wakeups` | wake a blocked thread; wake the thread that serves event loops and logs |
//! | `logs` | the host's and the plugins' log lines, for `logging` |
//! | `result`, `describe`, `json` | a call's result; tools and statuses as JSON; arguments as JSON |
//! | `install` | installs and removes plugins |
//! | `exit` | keeps threads out of the module while the interpreter ends |
//! | `errors` | the exceptions, and the check for `fork` |
//!
//! No thread of the host's takes Python's GIL. A call that needs a callback puts a request in its mailbox, and whoever
//! waits for that call runs it. One Python thread hands log lines to `logging`, and wakes event loops. Once the
//! interpreter begins to end, no other thread can return through the native module.

mod build;
mod callbacks;
mod changes;
mod describe;
mod errors;
mod exit;
mod host;
mod install;
mod json;
mod logs;
mod mailbox;
mod result;
mod signal;
mod task;
mod wakeups;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::changes::Changes;
    #[pymodule_export]
    use crate::describe::{calls_in, messages_for};
    #[pymodule_export]
    use crate::exit::AtExit;
    #[pymodule_export]
    use crate::host::NativeHost;
    #[pymodule_export]
    use crate::install::Installer;
    #[pymodule_export]
    use crate::logs::{logs_handled, set_log_level, take_logs};
    #[pymodule_export]
    use crate::mailbox::{Inbox, Request};
    #[pymodule_export]
    use crate::result::CallResult;
    #[pymodule_export]
    use crate::task::Task;
    #[pymodule_export]
    use crate::{after_fork, wakeups::wait_for_wakeups};
}

/// For a child of `fork`, which has only the thread that forked.
#[pyo3::pyfunction]
fn after_fork() {
    errors::note_fork();
    exit::forget_other_threads();
    wakeups::start_afresh();
    logs::start_afresh();
}
