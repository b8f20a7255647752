//! See [`toolbay_fuzz::broker`].
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| toolbay_fuzz::broker(input));
