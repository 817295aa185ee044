//! How smoothly a slow phone scrolls a long diff.

use crate::{
    browser::*,
    checkout::Checkout,
    measure::{median, millis, percentile},
};

const LINES: usize = 5000;
const SLOWDOWN: u32 = 4;
/// A gap this long means that two frames at 60 Hz have gone by.
const LATE_MS: f64 = 30.0;
/// Scrolls to the end at the speed of a fast swipe, and leaves the times between frames in `gaps`.
const SCROLL: &str = "void (async () => {
    const view = $('#view');
    const times = [];
    while (view.scrollTop + view.clientHeight < view.scrollHeight - 1) {
        view.scrollTop += 60;
        times.push(await new Promise(requestAnimationFrame));
    }
    window.gaps = times.slice(1).map((time, at) => time - times[at]);
})()";

/// Two lines in three differ between versions, so each three give five lines of diff. Those two wrap on a phone.
fn source(version: usize) -> String {
    let group = |n: usize| {
        format!(
            "fn step_{n}() {{\n    let total = compute(&items[{n}], {version}).unwrap_or_default();\n    report(total, \"step {n}\", Level::V{version}); }}\n"
        )
    };
    (0..LINES / 5).map(group).collect()
}

pub fn run() {
    let (lab, _agents) = lab_with(&[(FIRST, "Review")]);
    let lab = lab.with("PATH", "/usr/bin:/bin");
    let checkout = Checkout::new(&lab, &[("steps.rs", &source(1))]);
    checkout.write("steps.rs", source(2));
    checkout.assign(&lab, FIRST, "Review");
    lab.configure(device::DEVICES_CONFIG);
    let _sidecar = lab.serve();
    let (code, listener) = lab.invite(&["--control"]);
    let browser = Browser::new(PHONE);
    browser.go(&format!("http://{}/#pair={code}", listener.address));
    browser.click("#pairing .primary");
    browser.click(".row");
    browser.click("#tab-changes");
    browser.sees(".toggle", "steps.rs");

    browser.devtools("Emulation.setCPUThrottlingRate", json!({ "rate": SLOWDOWN }));
    let open = millis(|| {
        browser.click(".toggle");
        browser.wait("document.querySelectorAll('[data-number]').length", LINES);
        browser.wait_for_frames();
    });
    browser.devtools("Performance.enable", json!({ "timeDomain": "threadTicks" }));
    browser.eval(SCROLL);
    let gaps: Vec<f64> = loop {
        std::thread::sleep(std::time::Duration::from_secs(2));
        if let Ok(gaps) = serde_json::from_value(browser.eval("window.gaps")) {
            break gaps;
        }
    };
    let metrics = browser.devtools("Performance.getMetrics", json!({}));
    let tasks = metrics["metrics"].as_array().unwrap().iter().find(|metric| metric["name"] == "TaskDuration").unwrap();
    let cpu = tasks["value"].as_f64().unwrap() * 1000.0 / gaps.len() as f64;
    let late = gaps.iter().filter(|gap| **gap > LATE_MS).count();

    println!("\n| A diff of {LINES} lines, with the CPU slowed {SLOWDOWN} times | Result |\n|---|---|");
    println!("| From the tap until it is drawn (ms) | {open:.0} |");
    println!("| Between frames while scrolling, median (ms) | {:.1} |", median(gaps.iter().copied()));
    println!("| The same, 95th percentile (ms) | {:.1} |", percentile(&gaps, 95));
    println!("| The main thread's CPU time for a frame, mean (ms) | {cpu:.1} |");
    println!("| Late frames | {late} of {} |", gaps.len());
}
