//! See [`toolbay_fuzz::repair`].
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| toolbay_fuzz::repair(input));
