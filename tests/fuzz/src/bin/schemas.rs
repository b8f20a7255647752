//! See [`toolbay_fuzz::schemas`].
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| toolbay_fuzz::schemas(input));
