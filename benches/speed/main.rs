//! `cargo bench` prints the tables of docs/performance.md, which also gives the method.
//!
//! Arguments pick the parts: `compare` and `scale` by default, or `soak`.

#[cfg(target_os = "linux")]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/it/support/mod.rs"]
mod support;

#[cfg(target_os = "linux")]
mod compare;
#[cfg(target_os = "linux")]
mod measure;
#[cfg(target_os = "linux")]
mod rig;
#[cfg(target_os = "linux")]
mod scale;
#[cfg(target_os = "linux")]
mod soak;

#[cfg(target_os = "linux")]
fn main() {
    let parts: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for (name, is_default, run) in
        [("compare", true, compare::run as fn()), ("scale", true, scale::run), ("soak", false, soak::run)]
    {
        if parts.iter().any(|part| part == name) || (parts.is_empty() && is_default) {
            run();
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn main() {
    eprintln!("The benchmark reads /proc, and so runs on Linux only.");
}
