//! The page while the sidecar is down behind a proxy that answers 502, and after an upgrade.

use super::paired_browser::*;

on_a_phone!(
    screens_that_are_first_opened_during_an_outage_work_afterwards,
    an_app_that_is_opened_during_an_outage_recovers_by_itself,
    a_readers_page_that_is_opened_during_an_outage_recovers_by_itself,
    an_upgrade_replaces_the_open_page_and_the_cached_one,
);

/// This gives the path of every cached file.
const CACHED_PATHS: &str = "caches.keys()
    .then((names) => Promise.all(names.map(async (name) => (await caches.open(name)).keys())))
    .then((lists) => lists.flat().map((request) => new URL(request.url).pathname))";

fn devices_address(lab: &Lab) -> String {
    lab.invite(&[]).1.address
}

fn open_readers_page(browser: &Browser, lab: &Lab) -> Proxy {
    let proxy = Proxy::to(lab.http().address);
    browser.go(&format!("{}#token={}", proxy.url, lab.token()));
    browser.sees(".row", "Fix the login");
    browser.wait_until_cached();
    proxy
}

fn screens_that_are_first_opened_during_an_outage_work_afterwards(browser: &Browser) {
    let (lab, sidecar, _bridge) = bridged_lab("[[managed.profiles]]\nname = 'api'\nagent = 'cat'\ncwd = '~'");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    phone.sees(".row", "Fix the login");
    phone.proxy.set_backend(None);
    drop(sidecar);
    phone.sees("#banner", "Not connected");

    phone.click("[aria-label=Settings]");
    phone.sees(".sheet", "Spyglass cannot be reached");
    phone.click("[aria-label=Close]");
    phone.click(".row");
    phone.sees(".composer", "Not connected");
    phone.click("#back");
    phone.click("[aria-label='Start an agent']");
    phone.sees(".sheet", "Spyglass cannot be reached");

    let _sidecar = lab.serve();
    phone.proxy.set_backend(Some(devices_address(&lab)));
    phone.sees(".sheet .option", "cat in ");
    phone.click("[aria-label=Close]");
    phone.click(".row");
    phone.sees(".message", "Ready");
    phone.sees_only("#banner, .toast", &["", ""]);
}

fn an_app_that_is_opened_during_an_outage_recovers_by_itself(browser: &Browser) {
    let (lab, sidecar, _bridge) = bridged_lab("");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    phone.open(lab.row(NATIVE, json!({}))["id"].as_str().unwrap());
    phone.sees(".message", "Ready");
    phone.wait_until_cached();
    phone.wait(&format!("{CACHED_PATHS}.then((paths) => paths.filter((path) => path.includes('/v1/')))"), json!([]));

    for status in [503, 504] {
        phone.proxy.intercept("GET /", status, "Try later");
        phone.reload();
        phone.sees("#banner", "Not connected");
    }
    phone.proxy.stop_intercepting();
    phone.proxy.set_backend(None);
    drop(sidecar);
    phone.reload();
    phone.sees("#banner", "Not connected");
    phone.sees_only(".row, .message", &[]);

    let _sidecar = lab.serve();
    phone.proxy.set_backend(Some(devices_address(&lab)));
    phone.sees(".message", "Ready");
}

fn a_readers_page_that_is_opened_during_an_outage_recovers_by_itself(browser: &Browser) {
    let (lab, _sidecar, _bridge) = bridged_lab("");
    let proxy = open_readers_page(browser, &lab);
    proxy.set_backend(None);
    browser.reload();
    browser.sees("#banner", "Not connected");
    proxy.set_backend(Some(lab.http().address));
    browser.sees(".row", "Fix the login");
}

/// The two listeners serve two versions of the page, so switching between them looks like an upgrade.
fn an_upgrade_replaces_the_open_page_and_the_cached_one(browser: &Browser) {
    let (lab, _sidecar, _bridge) = bridged_lab("");
    let proxy = open_readers_page(browser, &lab);
    let version = || browser.eval("$('script').getAttribute('src').split('/')[0]");
    let old = version();

    proxy.set_backend(Some(devices_address(&lab)));
    browser.sees("#pairing", "Pair with Spyglass");
    let new = version();
    assert_ne!(new, old);
    let versions = "(paths) => [...new Set(paths.flatMap((path) => path.match(/page-\\w+/) ?? []))]";
    browser.wait(&format!("({versions})(performance.getEntriesByType('resource').map((it) => it.name))"), json!([new]));
    browser.wait(&format!("{CACHED_PATHS}.then({versions})"), json!([new]));

    proxy.set_backend(None);
    browser.reload();
    browser.sees("#banner", "Not connected");
    assert_eq!(version(), new);
}
