//! How smoothly a slow phone scrolls a long list while its rows change.

use std::time::Duration;

use crate::{
    browser::*,
    measure::{median, millis, percentile},
};

const ROWS: usize = 200;
const SLOWDOWN: u32 = 4;
const CHANGE_INTERVAL: Duration = Duration::from_millis(250);
/// A gap this long means that two frames at 60 Hz have gone by.
const LATE_MS: f64 = 30.0;
/// Scrolls to the end at the speed of a swipe, and leaves the times between frames in `gaps`.
const SCROLL: &str = "void (async () => {
    const list = $('#overview-scroll');
    const frame = () => new Promise(requestAnimationFrame);
    const times = [];
    while (list.scrollTop + list.clientHeight < list.scrollHeight - 1) {
        list.scrollTop += 30;
        times.push(await frame());
    }
    window.gaps = times.slice(1).map((time, at) => time - times[at]);
})()";

pub fn run() {
    let ids: Vec<String> = (0..ROWS).map(|number| format!("c{number}")).collect();
    let conversations: Vec<(&str, &str)> = ids.iter().map(|id| (id.as_str(), "Fix the login test")).collect();
    let (lab, _agents) = lab_with(&conversations);
    lab.herdr.state().forgets_requests = true;
    lab.configure(device::DEVICES_CONFIG);
    let _sidecar = lab.serve();
    let (code, listener) = lab.invite(&["--control"]);
    let browser = Browser::new(PHONE);
    let wait_for_rows = || browser.wait("document.querySelectorAll('.row').length", ROWS);
    browser.go(&format!("http://{}/#pair={code}", listener.address));
    browser.click("#pairing .primary");
    wait_for_rows();

    browser.devtools("Emulation.setCPUThrottlingRate", json!({ "rate": SLOWDOWN }));
    let load = millis(|| {
        browser.reload();
        wait_for_rows();
    });
    browser.eval(SCROLL);
    let mut changes = 0;
    let gaps: Vec<f64> = loop {
        lab.prompt(&ids[changes % ROWS], "Go on");
        changes += 1;
        std::thread::sleep(CHANGE_INTERVAL);
        if let Ok(gaps) = serde_json::from_value(browser.eval("window.gaps")) {
            break gaps;
        }
    };
    let late = gaps.iter().filter(|gap| **gap > LATE_MS).count();

    println!("\n| {ROWS} rows, with the CPU slowed {SLOWDOWN} times | Result |\n|---|---|");
    println!("| A reload, until every row is listed (ms) | {load:.0} |");
    println!("| Between frames while scrolling, median (ms) | {:.1} |", median(gaps.iter().copied()));
    println!("| The same, 95th percentile (ms) | {:.1} |", percentile(&gaps, 95));
    println!("| Late frames, during {changes} changes of status | {late} of {} |", gaps.len());
}
