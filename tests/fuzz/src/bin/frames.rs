//! See [`toolbay_fuzz::frames`].
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| toolbay_fuzz::frames(input));
