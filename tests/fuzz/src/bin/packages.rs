//! See [`toolbay_fuzz::packages`].
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| toolbay_fuzz::packages(input));
