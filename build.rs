//! Packs the binary's relocations where the C library can read them.
//!
//! Unpacked they are half a megabyte, which every start reads and the sidecar keeps mapped.

use std::{env, process::Command};

const FIRST_GLIBC_WITH_PACKED_RELOCATIONS: (u32, u32) = (2, 36);

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is_for_this_machine =
        env::var("TARGET").is_ok_and(|target| target.ends_with("linux-gnu") && env::var("HOST") == Ok(target));
    if is_for_this_machine && glibc_version() >= Some(FIRST_GLIBC_WITH_PACKED_RELOCATIONS) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn glibc_version() -> Option<(u32, u32)> {
    let output = String::from_utf8(Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout).ok()?;
    let mut numbers = output.trim().strip_prefix("glibc ")?.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}
