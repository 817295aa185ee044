//! The installed app: its worker, its manifest, and the settings for pushes.

use super::paired_browser::*;

on_a_phone!(
    a_push_is_shown_and_a_tap_opens_its_request,
    a_tap_opens_its_request_even_if_the_page_or_the_worker_misses_it,
    every_push_shows_something_until_the_app_is_opened,
    the_settings_reach_the_sidecar_and_show_its_last_refusal,
    the_app_can_be_installed_and_shows_no_old_page,
);

fn a_push_is_shown_and_a_tap_opens_its_request(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("push_after = '0s'");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    let service = phone.subscribe();
    let push = phone.in_background(|| {
        bridge.report_approvals(&[("r1", &"echo first\n".repeat(60)), ("r2", "echo second")]);
        service.push(1);
        service.push(2);
        service.pushes().into_iter().find(|push| push["body"].as_str().unwrap().contains("second")).unwrap()
    });
    let tap = || {
        phone.deliver(&push.to_string());
        until(|| phone.notifications(), |shown| *shown == json!([[push["title"], push["body"], 0]]));
        phone.tap_notification();
    };
    tap();
    phone.wait_until_in_view("$('#view .request:nth-child(2)')");
    phone.sees_only(".sheet", &[]);

    bridge.report_approvals(&[("r3", "echo third")]);
    phone.sees_only("#view .lines", &["echo third"]);
    phone.eval("void new MutationObserver(() => window.said ||= $('.toast').textContent).observe($('.toast'), { childList: true })");
    tap();
    phone.wait("window.said", "That request has already been settled.");
}

fn a_tap_opens_its_request_even_if_the_page_or_the_worker_misses_it(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    phone.subscribe();
    bridge.report_approvals(&[("r1", "echo first")]);
    let row = lab.row(NATIVE, json!({ "requests": [{ "answerable": true }] }));
    let push = json!({ "tag": "a", "conversation_id": row["id"], "request_id": row["requests"][0]["id"] }).to_string();
    let shown = "navigator.serviceWorker.ready.then((it) => it.getNotifications())";
    let come_into_view = || phone.eval("document.dispatchEvent(new Event('visibilitychange'))");

    // The app is opened by its icon while the notification is still there.
    phone.deliver(&push);
    phone.wait(&format!("{shown}.then((all) => all.map((it) => it.renotify))"), json!([true]));
    come_into_view();
    until(|| phone.notifications(), |shown| *shown == json!([]));
    phone.sees_only("#conversation", &[]);

    // The notification goes, and the worker is not told.
    phone.deliver(&push);
    phone.eval(&format!("{shown}.then(([notification]) => notification.close())"));
    until(|| phone.notifications(), |shown| *shown == json!([]));
    come_into_view();
    phone.sees("#conversation .request", "echo first");
    phone.click("#back");
    phone.sees_only("#conversation", &[]);

    // The worker's message is lost. The request has been settled, so only the stored tap can lead there.
    bridge.state(json!({}));
    phone.deliver(&push);
    phone.eval("heard = ''");
    phone.run_in_worker("Client.prototype.postMessage = () => channel.postMessage('lost')");
    phone.tap_notification();
    phone.wait("heard", "lost");
    phone.reload();
    phone.sees("#title", "Fix the login");
}

fn every_push_shows_something_until_the_app_is_opened(browser: &Browser) {
    let (lab, _sidecar, _bridge) = bridged_lab("");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    phone.subscribe();
    for (index, payload) in ["", "not JSON", "null", r#"{"title":7,"body":{},"tag":[]}"#].into_iter().enumerate() {
        phone.deliver(payload);
        let expected = vec![json!(["Spyglass", "Open it to see what is new.", 0]); index + 1];
        until(|| phone.notifications(), |shown| *shown == json!(expected));
    }
    phone.reload();
    until(|| phone.notifications(), |shown| *shown == json!([]));
}

fn the_settings_reach_the_sidecar_and_show_its_last_refusal(browser: &Browser) {
    let (lab, _sidecar, _bridge) = bridged_lab("");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    let service = phone.subscribe();
    service.refuse_with(&[403]);
    let outcome = phone.eval("($('.test').click(), $('.sheet .outcome').textContent)");
    assert_eq!(outcome, "Waiting for the push service…");
    phone.sees(".sheet .failure", "403");
    phone.click(".test");
    assert_eq!(service.push(1)["kind"], "test");
    phone.sees(".sheet .outcome", "A test was sent");
    phone.sees_only(".sheet .failure", &[]);

    let heard = "JSON.parse(localStorage['spyglass.device.state']).push";
    phone.click("[name=mute]");
    phone.wait(&format!("{heard}.muted"), true);
    phone.wait("$('.test').disabled", true);
    phone.click("[name=hide]");
    phone.wait(&format!("{heard}.hide_content"), true);
    phone.click("[name=notify]");
    phone.wait(&format!("{heard}.endpoint"), Value::Null);
}

fn the_app_can_be_installed_and_shows_no_old_page(browser: &Browser) {
    let (lab, _sidecar, _bridge) = bridged_lab("");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    phone.sees(".row", "Fix the login");
    phone.eval("navigator.serviceWorker.ready.then(() => {})");
    assert_eq!(phone.devtools("Page.getInstallabilityErrors", json!({}))["installabilityErrors"], json!([]));
    let widths = "fetch('manifest.webmanifest').then((it) => it.json()).then(({ icons }) => Promise.all(
        [$('[rel=apple-touch-icon]').href, ...icons.map((icon) => icon.src)].map((src) =>
            fetch(src).then((it) => it.blob()).then(createImageBitmap).then((it) => it.width))))";
    assert_eq!(phone.eval(widths), json!([180, 192, 512]));

    phone.proxy.disconnect();
    phone.reload();
    phone.wait("[document.title, $('.row')]", json!(["(?) Spyglass: not connected", null]));
    phone.proxy.reconnect();
    phone.sees(".row", "Fix the login");
}
