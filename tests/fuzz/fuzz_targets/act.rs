#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| herdr_spyglass::internals::fuzz_act(bytes));
