//! See [`toolbay_fuzz::manifests`].
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| toolbay_fuzz::manifests(input));
