//! Notifications stay on when the pairing or the browser's subscription changes.

use super::paired_browser::*;

on_a_phone!(pairing_again_keeps_the_name_and_the_settings, a_lost_subscription_is_replaced_or_the_page_says_so);

const DEVICE: &str = "JSON.parse(localStorage['spyglass.device.state'])";

fn pairing_again_keeps_the_name_and_the_settings(browser: &Browser) {
    let (lab, _sidecar, _bridge) = bridged_lab("");
    let phone = PairedBrowser::pair(browser, &lab, &[]);
    let open_new_link = || {
        phone.go(&format!("{}#pair={}", phone.proxy.url, lab.invite(CONTROL).0));
        phone.reload();
        phone.sees("#pairing", "Already paired");
    };
    phone.click(".notices .dismiss");
    open_new_link();
    phone.eval("$('#pairing .name').value = 'Mine'");
    phone.click("#pairing .primary");
    phone.wait(&format!("{DEVICE}.device.name"), "Mine");
    phone.sees(".notices", "Be told");

    let service = phone.subscribe();
    phone.click("[name=hide]");
    phone.wait(&format!("{DEVICE}.push.hide_content"), true);
    let old_id = phone.eval(&format!("{DEVICE}.device.device_id"));
    open_new_link();
    phone.click("#pairing .primary");
    let push = json!({ "endpoint": service.subscription()["endpoint"], "hide_content": true });
    let expected = json!({ "device": { "name": "Mine" }, "push": push });
    until(|| phone.eval(DEVICE), |state| state["device"]["device_id"] != old_id && includes(state, &expected));
}

fn a_lost_subscription_is_replaced_or_the_page_says_so(browser: &Browser) {
    let (lab, _sidecar, _bridge) = bridged_lab("");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    phone.subscribe();
    let is_replaced = || {
        let service = phone.grant_subscription();
        phone.wait(&format!("{DEVICE}.push.endpoint"), service.subscription()["endpoint"].take());
        service
    };
    phone.eval("delete localStorage.subscription");
    phone.reload();
    let service = is_replaced();

    service.refuse_with(&[410]);
    phone.click("[aria-label=Settings]");
    phone.click(".test");
    phone.sees(".sheet .failure", "410");
    phone.reload();
    let service = is_replaced();
    phone.click("[aria-label=Settings]");
    phone.click(".test");
    assert_eq!(service.push(1)["notification"]["navigate"], format!("{}#", phone.proxy.url));

    phone.eval("delete localStorage.subscription");
    phone.reload();
    phone.wait("'refuse' in window", true);
    phone.eval("refuse()");
    phone.sees(".notices", "Notifications have stopped");
    phone.click("[aria-label=Settings]");
    phone.wait("$('[name=notify]').checked", false);
}
