//! `cargo bench` prints the tables of docs/performance.md. docs/benchmark.md gives the method.
//!
//! Arguments pick the parts: `compare` and `scale` by default, or `busy`, `changes`, `control`, `dialogs`, `races`,
//! `everything`, `managed`, `page`, `diff-page`, `store`, `streaming` or `soak`.

#![allow(clippy::unwrap_used, clippy::expect_used, reason = "a panic is how a test fails")]

#[cfg(target_os = "linux")]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/it/support/mod.rs"]
mod support;

#[cfg(target_os = "linux")]
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/real_agents/harness/mod.rs"]
mod harness;

#[cfg(target_os = "linux")]
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/browser/harness.rs"]
mod browser;

#[cfg(target_os = "linux")]
#[path = "../../tests/it/browser/checkout.rs"]
mod checkout;

#[cfg(target_os = "linux")]
mod busy;
#[cfg(target_os = "linux")]
mod changes;
#[cfg(target_os = "linux")]
mod compare;
#[cfg(target_os = "linux")]
mod control;
#[cfg(target_os = "linux")]
mod dialog_races;
#[cfg(target_os = "linux")]
mod dialogs;
#[cfg(target_os = "linux")]
mod diff_page;
#[cfg(target_os = "linux")]
mod everything;
#[cfg(target_os = "linux")]
mod managed;
#[cfg(target_os = "linux")]
mod measure;
#[cfg(target_os = "linux")]
mod measured_server;
#[cfg(target_os = "linux")]
mod page;
#[cfg(target_os = "linux")]
mod scale;
#[cfg(target_os = "linux")]
mod soak;
#[cfg(target_os = "linux")]
mod store;
#[cfg(target_os = "linux")]
mod streaming;
#[cfg(target_os = "linux")]
mod testbed;

#[cfg(target_os = "linux")]
fn main() {
    let parts: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for (name, is_default, run) in [
        ("compare", true, compare::run as fn()),
        ("scale", true, scale::run),
        ("control", false, control::run),
        ("dialogs", false, dialogs::run),
        ("races", false, dialog_races::run),
        ("everything", false, everything::run),
        ("managed", false, managed::run),
        ("page", false, page::run),
        ("diff-page", false, diff_page::run),
        ("busy", false, busy::run),
        ("changes", false, changes::run),
        ("store", false, store::run),
        ("streaming", false, streaming::run),
        ("soak", false, soak::run),
    ] {
        if parts.iter().any(|part| part == name) || (parts.is_empty() && is_default) {
            run();
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn main() {
    eprintln!("The benchmark reads /proc, and so runs on Linux only.");
}
