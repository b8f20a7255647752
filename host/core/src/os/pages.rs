//! A loaded library's pages, on Linux.
#![allow(unsafe_code, reason = "asks the loader where a library is, and gives its pages back")]

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

/// Takes the read-only pages of the library that holds `address` out of this process's memory. Most are
/// used once, to start, or belong to a replaced build. One that is used again comes back from its file.
pub(crate) fn release_pages(address: usize) {
    let Ok(map) = File::open("/proc/self/pagemap") else { return };
    // SAFETY: this only reads a number. rustix finds it in a way that crashes under valgrind.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    for segment in read_only_segments(address) {
        let pages = segment.start.div_ceil(page)..segment.end / page;
        if is_as_in_its_file(&map, pages.clone()) {
            // SAFETY: nothing can write to these pages, and the file has the same bytes.
            unsafe { libc::madvise((pages.start * page) as *mut _, pages.len() * page, libc::MADV_DONTNEED) };
        }
    }
}

/// False if a page has been patched, as by a relocation or for a debugger's breakpoint.
fn is_as_in_its_file(map: &File, pages: Range<usize>) -> bool {
    // The top three bits of an entry say: present, swapped out, from a file.
    let is_clean = |entry: &[u8; 8]| matches!(u64::from_ne_bytes(*entry) >> 61, 0b000 | 0b101);
    let mut entries = vec![[0; 8]; pages.len()];
    map.read_exact_at(entries.as_flattened_mut(), pages.start as u64 * 8).is_ok() && entries.iter().all(is_clean)
}

/// What [`visit`] is given, and what it finds.
struct Search {
    library_base: usize,
    segments: Vec<Range<usize>>,
}

fn read_only_segments(address: usize) -> Vec<Range<usize>> {
    // SAFETY: zeroes are a valid `Dl_info`.
    let mut library: libc::Dl_info = unsafe { std::mem::zeroed() };
    // SAFETY: `library` outlives the call that fills it.
    if unsafe { libc::dladdr(address as *const _, &mut library) } == 0 {
        return Vec::new();
    }
    let mut search = Search { library_base: library.dli_fbase as usize, segments: Vec::new() };
    // SAFETY: `visit` takes a `Search`, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.segments
}

/// The loader calls this for each library, until it returns 1.
unsafe extern "C" fn visit(library: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
    // SAFETY: the loader lends a library's description.
    let library = unsafe { &*library };
    // SAFETY: it is the one that `read_only_segments` passed.
    let search = unsafe { &mut *search.cast::<Search>() };
    // Looking at another library's headers would bring its pages back.
    if library.dlpi_addr as usize != search.library_base {
        return 0;
    }
    // SAFETY: the loader lends these too.
    let headers = unsafe { std::slice::from_raw_parts(library.dlpi_phdr, library.dlpi_phnum.into()) };
    for header in headers {
        if header.p_type == libc::PT_LOAD && header.p_flags & libc::PF_W == 0 {
            let start = search.library_base + header.p_vaddr as usize;
            search.segments.push(start..start + header.p_filesz as usize);
        }
    }
    1
}
