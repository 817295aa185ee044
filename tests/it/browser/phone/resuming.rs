//! Resuming, and starting with no profile. With `max = 0` the agents stay in the queue.

use super::paired_browser::*;
use crate::{
    resuming::add_ended_conversation,
    starting_like::{lab_with_installed_agent, launch},
};

on_a_phone!(an_ended_conversation_is_resumed_from_its_composer, an_agent_is_started_with_no_profile);

const RESUME: &str = ".composer .resume-conversation";

fn an_ended_conversation_is_resumed_from_its_composer(browser: &Browser) {
    let (lab, _sidecar) = lab_with_installed_agent("");
    let (native, row) = add_ended_conversation(&lab);
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    phone.eval("location.hash = 'ended=1'");
    phone.open(row["id"].as_str().unwrap());
    phone.sees_only(RESUME, &["Resume"]);
    phone.press(".composer textarea", "And the tests?");
    phone.sees_only(RESUME, &["Resume and send"]);
    phone.assert_fits();

    std::fs::remove_dir(lab.home.join("project")).unwrap();
    phone.tap(RESUME);
    phone.sees("#footer .receipt.dropped", "There is no folder");
    std::fs::create_dir(lab.home.join("project")).unwrap();
    phone.tap("#footer .edit");
    phone.sees_only(RESUME, &["Resume and send"]);
    phone.tap(RESUME);
    phone.sees(".activity", "#1 in the queue");
    phone.sees_only("#footer .bubble", &["And the tests?"]);
    phone.sees_only(RESUME, &[]);
    phone.sees(".message", "Hello");
    lab.row(&native, json!({ "id": row["id"], "phase": "queued" }));
}

fn an_agent_is_started_with_no_profile(browser: &Browser) {
    let (lab, _sidecar) = lab_with_installed_agent("");
    add_ended_conversation(&lab);
    let phone = PairedBrowser::pair(browser, &lab, CONTROL);
    phone.click("[aria-label='Start an agent']");
    let chosen = "[$('.sheet [name=agent]')?.value, $('.sheet [name=folder]')?.value]";
    phone.wait(chosen, json!(["claude", lab.home.join("project")]));
    phone.press(".sheet [name=model]", "opus");
    phone.press(".sheet textarea", "Review the API");
    phone.assert_fits();
    phone.press(".sheet [aria-label=Name]", "review\n");
    phone.sees(".activity", "#1 in the queue");
    let printed = launch(&lab, &lab.row("review", json!({}))["id"]);
    assert!(printed.starts_with("project: ") && printed.ends_with(" --model=opus\n"), "{printed}");

    lab.ok(&["kill", "review"]);
    phone.tap("#footer .edit");
    phone.wait("[$('.sheet [name=model]')?.value, $('.sheet textarea')?.value]", json!(["opus", "Review the API"]));
}
