//! Starting and ending managed agents. With `max = 0` they stay in the queue, so no herdr session of our own is needed.

use super::paired_browser::*;

on_a_phone!(a_start_over_a_bad_connection_makes_one_agent_and_ending_it_asks_first, a_child_is_listed_under_its_parent);

const PAUSED: &str = "[managed]\nmax = 0\nagent = 'cat'\n[[managed.profiles]]\nname = 'api'\ncwd = '~'";

fn a_start_over_a_bad_connection_makes_one_agent_and_ending_it_asks_first(browser: &Browser) {
    let (lab, _sidecar, _bridge) = bridged_lab(PAUSED);
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    phone.click("[aria-label='Start an agent']");
    phone.sees(".sheet .option", "cat in ");
    phone.press(".sheet textarea", "Review the API");
    phone.assert_fits();
    phone.tap_through_disconnects(".start", "agent.run", || {});
    phone.sees(".row", "#1 in the queue");
    assert_eq!(lab.ok(&["status"])["managed"]["queued"], 1);

    phone.click("[aria-label='Start an agent']");
    phone.press(".sheet textarea", "Review the docs");
    phone.press(".sheet [aria-label=Name]", "docs\n");
    phone.sees(".activity", "#2 in the queue");
    phone.sees(".status .badge", "Queued");
    phone.sees(".composer", "has not started yet");
    phone.sees(".bubble", "Review the docs");
    phone.click("#tab-details");
    phone.click(".kill");
    phone.sees(".sheet", "End docs?");
    phone.click(".keep");
    phone.click(".kill");
    assert!(!phone.proxy.take_requests().iter().any(|request| request.contains("agent.kill")));
    phone.tap(".confirm");
    lab.row("docs", json!({ "exit_reason": "canceled" }));
    phone.sees("#footer", "has ended");
    phone.sees("#footer", "was not carried out");
    assert_eq!(lab.ok(&["status"])["managed"]["queued"], 1);
}

fn a_child_is_listed_under_its_parent(browser: &Browser) {
    let (lab, _sidecar, _bridge) = bridged_lab(PAUSED);
    let parent = lab.ok(&["run", "--name", "lead"])["conversation"]["id"].as_str().unwrap().to_owned();
    lab.ok(&["run", "--name", "other"]);
    let child =
        lab.command(&["run", "-a", "copilot", "--name", "worker"]).env("SPYGLASS_ID", &parent).output().unwrap();
    assert!(child.status.success(), "{child:?}");
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    phone.sees_only(".row .title", &["Fix the login", "lead", "worker", "other"]);
    phone.sees_only(".child .title", &["worker"]);
    phone.open(&parent);
    phone.click("#tab-details");
    phone.click(".relatives a");
    phone.sees(".relatives", "Started by lead");
}
