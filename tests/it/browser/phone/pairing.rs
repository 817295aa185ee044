//! Getting a key, what each role sees, and losing the key.

use super::paired_browser::*;

on_a_phone!(
    a_link_spends_nothing_until_a_tap_and_a_code_can_be_typed,
    a_view_device_reads_a_request_and_has_no_way_to_act,
    a_revoked_device_keeps_nothing,
    a_proxys_401_does_not_unpair,
    a_device_hears_of_another_and_can_leave,
    pairing_again_replaces_the_old_key,
    the_first_load_is_small,
);

fn devices(lab: &Lab) -> Value {
    lab.ok(&["devices"])["devices"].clone()
}

fn a_link_spends_nothing_until_a_tap_and_a_code_can_be_typed(browser: &Browser) {
    let (lab, _sidecar, _bridge) = bridged_lab("");
    let (code, anonymous) = lab.invite(CONTROL);
    let base = format!("http://{}/", anonymous.address);
    browser.go(&format!("{base}#pair={code}"));
    browser.wait("$('#pairing .code')?.value.replace('-', '')", code.replace('-', ""));
    browser.wait("[$('#pairing .name').value !== '', location.href.includes('pair')]", json!([true, false]));
    browser.assert_fits();
    assert_eq!(devices(&lab), json!([]));

    browser.reload();
    browser.wait("$('#pairing .code')?.value", code.clone());
    browser.press("#pairing .code", "wrong\n");
    browser.sees("#pairing .failure", "five wrong tries");
    browser.go(&format!("{base}#pair={code}"));
    browser.wait("[$('#pairing .code').value, $('#pairing .failure').textContent]", json!([code, ""]));
    browser.eval("$('#pairing .code').value = $('#pairing .name').value = ''");
    browser.press("#pairing .name", "My phone");
    browser.press("#pairing .code", &format!("{}\n", code.to_lowercase()));
    browser.sees(".row", "Fix the login");
    assert_includes(&devices(&lab), json!([{ "name": "My phone", "role": "control" }]));

    // The read listener's link is nothing to this page.
    browser.go(&format!("{base}#token={}", lab.token()));
    browser.reload();
    browser.sees(".row", "Fix the login");
}

fn a_view_device_reads_a_request_and_has_no_way_to_act(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = PairedBrowser::pair(browser, &lab, &[]);
    bridge.report_approvals(&[("r1", "touch notes.txt")]);
    phone.sees("#list .request", "touch notes.txt");
    phone.sees("#list .reason", "only to view");
    phone.sees_only(".request button, [aria-label='Start an agent']", &[]);
    phone.open(lab.row(NATIVE, json!({}))["id"].as_str().unwrap());
    phone.sees("#footer .reason", "only to view");
    phone.sees_only("#footer :is(button, textarea)", &[]);
}

fn a_revoked_device_keeps_nothing(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    bridge.report_approvals(&[("r1", "touch notes.txt")]);
    phone.open(lab.row(NATIVE, json!({ "status": "blocked" }))["id"].as_str().unwrap());
    phone.press(".composer textarea", "half a thought");

    lab.ok(&["devices", "revoke", devices(&lab)[0]["device_id"].as_str().unwrap()]);
    phone.sees("#pairing", "no longer paired");
    let left = "/notes|thought|login|device.key/.test(document.body.textContent + JSON.stringify(localStorage))";
    phone.wait(left, false);
    phone.reload();
    phone.sees("#pairing", "herdr-spyglass pair");
}

fn a_device_hears_of_another_and_can_leave(browser: &Browser) {
    let (lab, _sidecar, _bridge) = bridged_lab("");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    lab.pair("<b>Tablet</b>", &[]);
    phone.click("[aria-label=Settings]");
    phone.sees(".devices li", "<b>Tablet</b>\nCan only view · seen");
    phone.assert_fits();
    phone.click("[aria-label=Close]");
    phone.sees(".notices", "“<b>Tablet</b>” was paired, and can view");
    phone.click(".notices .dismiss");
    phone.reload();
    phone.wait("$('.notices .tip span')?.textContent.slice(0, 7)", "Be told");

    phone.click("[aria-label=Settings]");
    phone.click(".unpair");
    phone.tap(".confirm");
    phone.sees("#pairing", "no longer paired");
    assert_includes(&devices(&lab), json!([{ "name": "<b>Tablet</b>" }]));
}

fn pairing_again_replaces_the_old_key(browser: &Browser) {
    let (lab, _sidecar, _bridge) = bridged_lab("");
    let phone = PairedBrowser::pair(browser, &lab, &[]);
    phone.go(&format!("{}#pair={}", phone.proxy.url, lab.invite(CONTROL).0));
    phone.sees("#pairing", "Already paired");
    // A name of spaces leaves the device's name as it was.
    phone.eval("$('#pairing .name').value = '  '");
    phone.click("#pairing .primary");
    phone.wait("$('[aria-label=\"Start an agent\"]').checkVisibility()", true);
    until(|| devices(&lab), |devices| includes(devices, &json!([{ "role": "control" }])));
}

fn a_proxys_401_does_not_unpair(browser: &Browser) {
    let (lab, _sidecar, _bridge) = bridged_lab("");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    for body in ["<h1>Sign in</h1>", r#"{"error":{"code":"unauthorized","message":"Sign in"}}"#] {
        phone.proxy.intercept("GET /v1/", 401, body);
        phone.reload();
        phone.sees("body", "cannot be reached");
        phone.proxy.stop_intercepting();
        phone.reload();
        phone.sees(".row", "Fix the login");
    }
}

fn the_first_load_is_small(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    bridge.report_approvals(&[("r1", "touch notes.txt")]);
    phone.sees("#list .approve", "Approve");
    // The worker fetches every file that the page needs.
    phone.wait_until_cached();
    let requests = phone.proxy.take_requests();
    let fetched = requests.iter().filter_map(|request| request.strip_prefix("GET "));
    let files: std::collections::BTreeSet<_> = fetched.filter(|path| !path.starts_with("/v1/")).collect();
    for expected in ["/device/requests/card.js", "/ui/base.css", "/worker.js", "/device/icons/192.png"] {
        assert!(files.iter().any(|path| path.ends_with(expected)), "{files:?}");
    }
    let listener = lab.invite(&[]).1.with("Accept-Encoding", "gzip");
    let size = |path: &&str| std::io::copy(&mut listener.open("GET", path).2, &mut std::io::sink()).unwrap();
    let is_for_acting =
        |path: &&&str| path.contains("/device/") || ["/worker.js", "/manifest.webmanifest"].contains(path);
    let all: u64 = files.iter().map(size).sum();
    let acting: u64 = files.iter().filter(is_for_acting).map(size).sum();
    assert!(all < 150_000 && acting < 64 << 10, "{all} bytes, of which {acting} are for acting");
}
