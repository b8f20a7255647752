//! What a library that is never unloaded costs once it is out of use.
#![allow(unsafe_code, reason = "calls the C library")]

/// Fails when one more library could end the process. Each Rust library that starts a thread takes one
/// of a process's few keys for thread-local data, never gives it back, and aborts if there is none.
#[cfg(unix)]
pub(super) fn check_room() -> Result<(), String> {
    // Libraries that are loaded already may yet take theirs.
    const RESERVE: usize = 12;
    let take = || {
        let mut key = 0;
        // SAFETY: `key` outlives the call, and there is no destructor.
        (unsafe { libc::pthread_key_create(&mut key, None) } == 0).then_some(key)
    };
    let keys: Vec<_> = std::iter::from_fn(take).take(RESERVE).collect();
    // SAFETY: the keys are ours alone, and were never used.
    keys.iter().for_each(|key| _ = unsafe { libc::pthread_key_delete(*key) });
    if keys.len() == RESERVE {
        return Ok(());
    }
    Err("this process has loaded as many builds as the system has thread keys for; \
         restart the host, or set isolation = \"process\""
        .to_owned())
}

#[cfg(not(unix))]
pub(super) fn check_room() -> Result<(), String> {
    Ok(())
}

/// Hands back the pages of the library that holds `address`. They return from its file if they are used again.
#[cfg(target_os = "linux")]
pub(crate) fn page_out(mut address: usize) {
    use std::ffi::{c_int, c_void};

    unsafe extern "C" fn visit(library: *mut libc::dl_phdr_info, _: usize, address: *mut c_void) -> c_int {
        // SAFETY: the loader lends a library's description and its headers, and `address` is the one below.
        let (base, headers, address) = unsafe {
            let library = &*library;
            (
                library.dlpi_addr,
                std::slice::from_raw_parts(library.dlpi_phdr, library.dlpi_phnum.into()),
                *address.cast(),
            )
        };
        let loaded = headers.iter().filter(|header| header.p_type == libc::PT_LOAD);
        let spans = loaded.map(|header| ((base + header.p_vaddr) as usize, header.p_memsz as usize));
        let is_the_one = spans.clone().any(|(start, size)| (start..start + size).contains(&address));
        for (start, size) in spans.filter(|_| is_the_one) {
            let before = start % rustix::param::page_size();
            // SAFETY: this advice changes no byte that a program can see.
            unsafe { libc::madvise((start - before) as *mut c_void, size + before, libc::MADV_PAGEOUT) };
        }
        is_the_one.into()
    }

    // SAFETY: `address` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut address).cast()) };
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn page_out(_: usize) {}
