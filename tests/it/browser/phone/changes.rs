//! The changes tab, as a reader gets it.

use super::paired_browser::*;
use crate::browser::checkout::Checkout;

at_both_widths!(a_diff_has_numbers_and_marks_and_stays_text);
on_a_phone!(
    the_branch_is_offered_once_the_agent_has_committed,
    a_change_is_announced_and_unticks_its_file,
    nothing_is_asked_for_while_nobody_looks,
    an_image_is_shown_before_and_after,
    a_folder_that_is_no_repository_says_so,
    the_tab_loads_on_first_use_and_a_failed_load_is_retried,
);

/// Each line of the diffs, after its number and sign.
const LINES: &str = "[...document.querySelectorAll('[data-number]')].map((it) => it.dataset.number + it.textContent)";

fn open_page(browser: &Browser, lab: &Lab) -> Proxy {
    let proxy = Proxy::to(lab.http().address);
    let id = lab.row(NATIVE, json!({}))["id"].take();
    browser.go(&format!("{}#token={}", proxy.url, lab.token()));
    browser.click(&format!(".row[data-id={id}]"));
    browser.sees(".message", "Ready");
    proxy
}

pub fn checkout_in(lab: &Lab, files: &[(&str, &str)]) -> Checkout {
    let checkout = Checkout::new(lab, files);
    checkout.assign(lab, NATIVE, "Fix the login");
    lab.row(NATIVE, json!({ "cwd": checkout.path }));
    checkout
}

fn a_diff_has_numbers_and_marks_and_stays_text(browser: &Browser) {
    let (lab, _sidecar, _bridge) = bridged_lab("");
    let checkout = checkout_in(&lab, &[("src/a.js", "start\nlet limit = 10;\n-- old\nend\n"), ("old.txt", "same\n")]);
    checkout.write("src/a.js", "start\nlet limit = 250;\n++ <img src=x>\u{202e}\u{200b}\u{1b}\nend\n");
    checkout.write("<b>.txt", "x".repeat(2000));
    checkout.git(&["mv", "old.txt", "new.txt"]);
    open_page(browser, &lab);
    browser.click("#tab-changes");

    browser.sees_only(".changed-file .path", &["<b>.txt", "new.txt", "src/a.js"]);
    browser.sees(".totals", "3 files +3 −2");
    browser.sees(".file-facts", "renamed from old.txt");
    checkout.assign(&lab, "other", "Write the docs");
    lab.prompt("other", "Hello");
    lab.herdr.state().open(FakePane::agent("w1:p2", "copilot", "idle", Some("other")));
    browser.sees(".shared-checkout", "Write the docs");
    let added = "3+++ <img src=x><U+202E><U+200B>␛";
    let expected = json!(["1 start", "2−let limit = 10;", "3−-- old", "2+let limit = 250;", added, "4 end"]);
    browser.wait(&format!("{LINES}.slice(1)"), expected);
    browser.wait("[...document.querySelectorAll('.hunks mark')].map((it) => it.textContent)", json!(["10", "250"]));
    browser.wait("$('.changes img')", Value::Null);
    browser.sees(".rest", "Show 1,500 more characters");
    browser.click(".rest");
    browser.wait("$('.added').textContent.length", 2000);
    browser.assert_fits();
    browser.click(".added");
    browser.sees_only(".sheet", &[]);
}

fn the_branch_is_offered_once_the_agent_has_committed(browser: &Browser) {
    let (lab, _sidecar, _bridge) = bridged_lab("");
    let checkout = checkout_in(&lab, &[("a.txt", "one\n")]);
    checkout.git(&["checkout", "-b", "fix"]);
    open_page(browser, &lab);
    browser.click("#tab-changes");
    browser.sees(".totals", "Nothing is uncommitted");
    browser.sees_only(".offer", &[]);

    checkout.write("a.txt", "two\n");
    checkout.commit();
    browser.sees(".offer", "1 commit");
    browser.click(".offer");
    browser.sees(".totals", "on fix · since main");
    browser.reload();
    browser.wait(LINES, json!(["1−one", "1+two"]));
}

fn a_change_is_announced_and_unticks_its_file(browser: &Browser) {
    let (lab, _sidecar, _bridge) = bridged_lab("");
    let checkout = checkout_in(&lab, &[("a.txt", "one\n"), ("b.txt", "one\n")]);
    let ticks = "[...document.querySelectorAll('.changed-file input')].map((it) => it.checked)";
    for name in ["a.txt", "b.txt"] {
        checkout.write(name, "two\n");
    }
    open_page(browser, &lab);
    browser.click("#tab-changes");
    browser.wait(&format!("{LINES}.length"), 4);
    for name in ["a.txt", "b.txt"] {
        browser.click(&format!("[data-path='{name}'] input"));
    }
    browser.reload();
    browser.wait(ticks, json!([true, true]));
    browser.click("[data-path='a.txt'] .toggle");
    browser.wait(LINES, json!(["1−one", "1+two"]));
    let top = browser.eval("$('.added').getBoundingClientRect().top");

    checkout.write("a.txt", "three\n");
    browser.sees(".refresh", "The files have changed");
    browser.wait_until_in_view("$('.refresh')");
    assert_eq!(browser.eval(LINES), json!(["1−one", "1+two"]));
    assert_eq!(browser.eval("$('.added').getBoundingClientRect().top"), top);
    browser.click(".refresh");
    browser.wait(LINES, json!(["1−one", "1+three"]));
    browser.wait(ticks, json!([false, true]));
    browser.sees_only(".refresh", &[]);
}

fn nothing_is_asked_for_while_nobody_looks(browser: &Browser) {
    let (lab, _sidecar, _bridge) = bridged_lab("");
    checkout_in(&lab, &[("a.txt", "one\n")]).write("a.txt", "two\n");
    open_page(browser, &lab);
    // This counts the requests. `wait` makes a check due, and ends after the page's timer has had its turn.
    browser.eval(
        "void (() => {
            const [realFetch, realNow] = [fetch, performance.now.bind(performance)];
            let ahead = 0;
            window.asked = 0;
            window.fetch = (url, options) => (asked += String(url).includes('/changes'), realFetch(url, options));
            performance.now = () => realNow() + ahead;
            window.wait = () => (ahead += 5000, asked = 0, new Promise((done) => setTimeout(() => done(asked), 1500)));
        })()",
    );
    browser.click("#tab-changes");
    browser.sees(".added", "two");
    until(|| browser.eval("wait()"), |asked| *asked != 0);

    browser.eval("void Object.defineProperty(document, 'hidden', { value: true, configurable: true })");
    assert_eq!(browser.eval("wait()"), 0);
    browser.eval("delete document.hidden");
    browser.click("#tab-details");
    assert_eq!(browser.eval("wait()"), 0);
}

fn an_image_is_shown_before_and_after(browser: &Browser) {
    let (lab, _sidecar, _bridge) = bridged_lab("");
    let checkout = checkout_in(&lab, &[("a.txt", "one\n")]);
    checkout.write("logo.png", include_bytes!("../../../../src/web/device/icons/180.png"));
    checkout.commit();
    checkout.write("logo.png", include_bytes!("../../../../src/web/device/icons/192.png"));
    open_page(browser, &lab);
    browser.click("#tab-changes");
    browser.sees("figure.old", "Before · 180 × 180");
    browser.sees("figure.new", "After · 192 × 192");
    browser.assert_fits();
}

fn a_folder_that_is_no_repository_says_so(browser: &Browser) {
    let (lab, _sidecar, _bridge) = bridged_lab("");
    let checkout = checkout_in(&lab, &[("a.txt", "one\n")]);
    std::fs::remove_dir_all(checkout.path.join(".git")).unwrap();
    open_page(browser, &lab);
    browser.click("#tab-changes");
    browser.sees(".changes .edge", "repository");
    browser.sees_only(".scopes", &[]);
    checkout.git(&["init"]);
    browser.sees(".added", "one");
}

fn the_tab_loads_on_first_use_and_a_failed_load_is_retried(browser: &Browser) {
    let (lab, _sidecar, _bridge) = bridged_lab("");
    checkout_in(&lab, &[("a.txt", "one\n")]).write("a.txt", "two\n");
    let proxy = open_page(browser, &lab);
    browser.wait_until_cached();
    assert!(!proxy.take_requests().iter().any(|request| request.contains("/changes")));

    // The banner moves the page as it comes and goes, so a click at that moment would miss.
    proxy.set_backend(None);
    browser.sees("#banner", "Not connected");
    browser.click("#tab-changes");
    browser.sees(".on-demand", "could not be loaded");
    browser.click(".on-demand button");
    browser.sees(".on-demand", "still cannot be reached");
    proxy.set_backend(Some(lab.http().address));
    browser.wait("$('#banner').textContent", "");
    browser.click(".on-demand button");
    browser.sees(".added", "two");

    // From now on the worker has the tab's files.
    proxy.intercept("GET /page-", 502, "");
    browser.reload();
    browser.sees(".added", "two");
}
