//! Prints where a worker was when the processor stopped it, for the author of its plugin.
#![allow(unsafe_code, reason = "a signal handler")]

use std::ffi::{CStr, c_int, c_void};
use std::io::Write;
use std::sync::OnceLock;

const FAULTS: [c_int; 4] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE];

/// The handlers that were there before, such as Rust's own for a stack overflow.
static EARLIER: OnceLock<[libc::sigaction; 4]> = OnceLock::new();

pub(super) fn report_faults() {
    EARLIER.get_or_init(|| {
        FAULTS.map(|signal| {
            // SAFETY: all zeroes is an action with no flags, and `on_fault` has the type that `SA_SIGINFO` asks for.
            unsafe {
                let (mut action, mut earlier): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
                action.sa_sigaction = on_fault as *const () as usize;
                action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
                libc::sigaction(signal, &action, &mut earlier);
                earlier
            }
        })
    });
}

/// On its return the instruction runs again, and then meets the earlier handler.
extern "C" fn on_fault(signal: c_int, facts: *mut libc::siginfo_t, context: *mut c_void) {
    for (fault, earlier) in FAULTS.iter().zip(EARLIER.get().into_iter().flatten()) {
        // SAFETY: the system gave us this action.
        unsafe { libc::sigaction(*fault, earlier, std::ptr::null_mut()) };
    }
    // SAFETY: the system passes both to a handler with `SA_SIGINFO`.
    let (facts, context) = unsafe { (&*facts, &*context.cast::<libc::ucontext_t>()) };
    if facts.si_code <= 0 {
        // SAFETY: these take numbers. A process has sent this signal, so it would not come again by itself.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
        return;
    }
    #[cfg(target_arch = "x86_64")]
    print_place(context.uc_mcontext.gregs[libc::REG_RIP as usize] as usize);
    #[cfg(target_arch = "aarch64")]
    print_place(context.uc_mcontext.pc as usize);
}

/// It does not allocate, as the fault may be in the allocator.
fn print_place(address: usize) {
    // SAFETY: all zeroes is a valid `Dl_info`. Once it is filled, its name is a C string of the loader's.
    let (library, start) = unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(address as *const c_void, &mut found) == 0 || found.dli_fname.is_null() {
            return;
        }
        (CStr::from_ptr(found.dli_fname).to_bytes(), found.dli_fbase as usize)
    };
    let name = library.rsplit(|byte| *byte == b'/').next().unwrap_or_default();
    let mut line = std::io::Cursor::new([0; 400]);
    let _ = writeln!(line, "\nthe fault is at {}+{:#x}", name.escape_ascii(), address - start);
    let _ = rustix::io::write(rustix::stdio::stderr(), &line.get_ref()[..line.position() as usize]);
}
