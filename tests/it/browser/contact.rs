//! What the page shows when herdr or the sidecar is away.

use super::harness::*;

on_a_phone!(lost_contact_is_never_idle, a_blocked_row_keeps_its_place_when_contact_is_lost);

fn lost_contact_is_never_idle(browser: &Browser) {
    let (mut lab, _agents) = lab_with(&[(FIRST, "First"), (SECOND, "Second")]);
    let sidecar = serve_at_fixed_address(&lab);
    browser.sign_in(&lab);
    let all_are = |state| browser.sees_only(".row .badge", &[state; 2]);
    all_are("Idle");

    lab.herdr.stop();
    all_are("Offline");
    browser.sees(".row", "Status unknown, was idle");
    browser.sees(".gap", "herdr session default is offline");
    browser.wait("getComputedStyle($('.row')).borderStyle", "dashed");
    lab.herdr.start().unwrap();
    all_are("Idle");

    #[cfg(unix)]
    {
        sidecar.signal(rustix::process::Signal::STOP);
        all_are("Stale");
        browser.sees("#banner", "not answering");
        sidecar.signal(rustix::process::Signal::CONT);
        all_are("Idle");
    }

    drop(sidecar);
    all_are("Offline");
    browser.sees("#banner", "Nothing here is current");
    browser.wait("document.title", "(?) Spyglass: not connected");
    browser.assert_fits();
    let _sidecar = lab.serve();
    all_are("Idle");
    browser.wait("$('#banner').textContent", "");

    // After a sleep the wall clock has jumped. The marks may last only until the stream is open again.
    browser.eval(
        "(new MutationObserver(() => window.marked ||= !$('.row.idle')).observe($('#banner'), { childList: true }),
          Date.now = ((now) => () => now() + 3600e3)(Date.now), 0)",
    );
    browser.wait("window.marked", true);
    all_are("Idle");
    browser.sees(".group .age", " s ago");
}

fn a_blocked_row_keeps_its_place_when_contact_is_lost(browser: &Browser) {
    let (mut lab, _agents) = lab_with(&[(FIRST, "First"), (SECOND, "Second")]);
    lab.herdr.state().set_status("w1:p2", "blocked");
    let sidecar = lab.serve();
    browser.sign_in(&lab);
    browser.wait("document.title", "(1) Spyglass");

    lab.herdr.stop();
    browser.wait("document.title", "(1?) Spyglass");
    browser.sees_only(".row.offline .title", &["Second", "First"]);
    browser.sees(".group:first-child", "Status unknown, was blocked");
    browser.click("#toggle-filters");
    browser.sees("#status", "stale or offline");
    browser.click("#status [value=blocked]");
    browser.sees_only(".row .title", &["Second"]);

    drop(sidecar);
    browser.wait("document.title", "(1?) Spyglass: not connected");
    browser.sees_only(".row .title", &["Second"]);

    // It does not claim attention for ever.
    browser.eval("(Date.now = ((now) => () => now() + 7200e3)(Date.now), location.hash = '')");
    browser.sees_only(".row .title", &["First", "Second"]);
}
