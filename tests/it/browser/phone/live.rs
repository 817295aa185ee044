//! An answer while it is written, the context meter, and what a working agent is doing.

use super::paired_browser::*;

on_a_phone!(
    an_answer_grows_and_is_replaced_once_whichever_comes_first,
    the_header_has_the_agents_figures_and_a_full_context_is_offered_compact,
    a_working_row_shows_its_command,
);

/// Counts the frames in which a text was on the page twice.
pub const COUNT_DUPLICATES: &str = "void (window.duplicates = 0, (function check() {
    const partial = $('.partial:not([hidden]) .plain')?.textContent;
    const last = $('.entries > .message:last-child');
    if (partial && last?.matches('.assistant') && last.textContent.includes(partial)) duplicates += 1;
    requestAnimationFrame(check);
})())";

fn start(id: &str, text: &str) -> Value {
    json!({ "type": "start", "id": id, "text": text, "lacks_beginning": false })
}

fn open<'a>(browser: &'a Browser, lab: &Lab) -> PairedBrowser<'a> {
    let phone = PairedBrowser::pair(browser, lab, CONTROL);
    phone.open(lab.row(NATIVE, json!({}))["id"].as_str().unwrap());
    phone.sees(".message.assistant", "Ready");
    phone
}

fn an_answer_grows_and_is_replaced_once_whichever_comes_first(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = open(browser, &lab);
    bridge.expect_switch(true);
    phone.eval(COUNT_DUPLICATES);

    // The text of an earlier turn's answer does not hide this one.
    lab.prompt(NATIVE, "Again");
    phone.sees(".message.user", "Again");
    bridge.live(start("m1", "Ready"));
    phone.sees_only(".partial .plain", &["Ready"]);
    bridge.live(json!({ "type": "delta", "text": " <b>now</b>\u{1b}" }));
    phone.sees_only(".partial .plain", &["Ready <b>now</b>␛"]);
    phone.assert_fits();
    lab.answer(NATIVE, "Ready <b>now</b>\u{1b} and done");
    phone.sees(".message.assistant", "and done");
    phone.wait("$('.partial').hidden", true);
    bridge.live(json!({ "type": "end", "interrupted": false }));

    lab.prompt(NATIVE, "Once more");
    bridge.live(start("m2", "Second"));
    phone.sees_only(".partial .plain", &["Second"]);
    bridge.live(json!({ "type": "end", "interrupted": false }));
    lab.answer(NATIVE, "Second");
    phone.sees(".message.assistant", "Second");
    phone.wait("$('.partial').hidden", true);

    // A finished answer outlasts the page's timer while the transcript has nothing of its response.
    lab.prompt(NATIVE, "Explain first");
    phone.sees(".message.user", "Explain first");
    bridge.live(start("late", "I will run it"));
    phone.sees_only(".partial .plain", &["I will run it"]);
    bridge.live(json!({ "type": "end", "interrupted": false }));
    phone.wait("!$('.partial').hidden && $('.partial .muted span').textContent", "");
    // Timers fire in order, so this one shows that the page's own has fired.
    phone.eval("void setTimeout(() => (window.hasWaited = true), 3100)");
    phone.wait("window.hasWaited === true", true);
    phone.sees_only(".partial .plain", &["I will run it"]);
    lab.answer(NATIVE, "Other words");
    phone.wait("$('.partial').hidden", true);

    lab.prompt(NATIVE, "And stop");
    bridge.live(start("m3", "Never finished"));
    phone.sees_only(".partial .plain", &["Never finished"]);
    bridge.live(json!({ "type": "end", "interrupted": true }));
    phone.wait("$('.partial').hidden", true);
    phone.wait("duplicates", 0);

    phone.click("#tab-details");
    bridge.expect_switch(false);
}

fn the_header_has_the_agents_figures_and_a_full_context_is_offered_compact(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = open(browser, &lab);
    phone.sees_only(".usage", &[]);
    let state_with = |tokens: u64, window: Option<u64>, limits: Value| {
        let mut state = crate::support::bridge::settings("small", "default");
        state["usage"] = json!({ "context": { "tokens": tokens, "window": window }, "limits": limits });
        state
    };
    bridge.state(state_with(950_000, None, json!([])));
    phone.sees_only(".usage", &["Context 950,000 tokens"]);
    phone.sees_only(".compact-now", &[]);

    let reset = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(30);
    let limit = |name: &str, percent: u8| json!({ "name": name, "percent": percent, "resets_at": reset });
    bridge.state(state_with(905_000, Some(1_000_000), json!([limit("5-hour", 20), limit("weekly", 100)])));
    phone.sees(".usage .urgent", "Context 90%");
    phone.sees(".usage .urgent", "weekly limit reached, resets ");
    phone.sees(".activity", "Context 90% full");
    phone.assert_fits();
    phone.tap(".compact-now");
    assert_eq!(bridge.apply(state_with(50_000, Some(1_000_000), json!([])))["call"], "compact");
    phone.sees_only(".usage", &["Context 5%"]);
    phone.sees_only(".compact-now", &[]);
}

fn a_working_row_shows_its_command(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = open(browser, &lab);
    let command = format!("cargo test {}", "--a-long-flag ".repeat(8)).trim().to_owned();
    lab.prompt(NATIVE, "Test it");
    lab.ask_to_run(NATIVE, "c1", &command);
    lab.approve(NATIVE, "c1");
    bridge.state(json!({ "turn": "t1" }));
    phone.sees(".activity .step code", "cargo test");
    phone.wait(r"/^bash for \d/.test($('.activity .step').textContent)", true);
    phone.sees(".stop", "Stop");
    phone.assert_fits();
    phone.show_list();
    phone.sees(".row .step", "cargo test");
    bridge.state(json!({}));
    phone.sees_only(".step", &[]);
}
