//! A phone and the protocol's own ACP client watch a hundred answers being written.

use super::{
    acp::acp_client,
    acp_streaming::{make_bridge_listen, start},
    harness::*,
};
use crate::browser::phone::{live::COUNT_DUPLICATES, paired_browser::*};

const TURNS: usize = 100;
const LAST_ANSWER: &str = "[...document.querySelectorAll('.message.assistant .markdown')].at(-1)?.textContent.trim()";

mod on_real_herdr_a_phone_and_an_acp_client_watch_every_answer {
    on_each_agent!(@one watch_turns, copilot, Copilot);
    on_each_agent!(@one watch_turns, claude, Claude);
    on_each_agent!(@one watch_turns, codex, Codex);
    on_each_agent!(@one watch_turns, pi, Pi);
}

/// One turn as the ACP client has had it so far.
#[derive(Default)]
struct AcpTurn {
    /// The agent's own text, without our notices.
    text: String,
    stop_reason: Option<String>,
}

impl AcpTurn {
    fn read_until(&mut self, client: &Process, accept: impl Fn(&Self) -> bool) {
        while !accept(self) {
            let line = client.json();
            self.text += line["chunk"].as_str().filter(|chunk| !chunk.trim_start().starts_with('>')).unwrap_or("");
            self.stop_reason = line["stopReason"].as_str().map(str::to_owned).or(self.stop_reason.take());
        }
    }
}

fn watch_turns(kind: AgentKind) {
    assert!(std::env::var_os("HERDR_BIN").is_some(), "this test needs HERDR_BIN");
    let fixture = AgentFixture::new();
    fixture.configure(DEVICES_CONFIG);
    fixture.ok(&["control", "enable", kind.name(), "--yes"]);
    let (agent, id) = start(&fixture, kind);
    // Codex does not give the start of an answer that began before its bridge listened.
    let mut first_watcher = (kind == AgentKind::Codex).then(|| make_bridge_listen(&fixture, &id));
    let browser = Browser::new(PHONE);
    let phone = PairedBrowser::pair(&browser, &fixture, CONTROL);
    phone.open(&id);
    phone.eval(COUNT_DUPLICATES);
    let mut client = Process::spawn(acp_client(&fixture, &id).env("REPORT_CHUNKS", "1"));
    until(|| client.json(), |line| line.get("sessions").is_some());

    for number in 1..=TURNS {
        let answer = format!("Answer {number} has these words, café and 🦀 among them.");
        let mut turn = AcpTurn::default();
        fixture.hold_answers_after(3);
        client.write_line(format!("stream: {answer}"));
        phone.sees_only(".partial .plain", &[&format!("Answer {number} has")]);
        turn.read_until(&client, |turn| turn.text.contains(&format!("Answer {number}")));
        drop(first_watcher.take());
        match number % 10 {
            3 => reconnect(&phone),
            6 => rejoin(&phone),
            _ => {}
        }
        fixture.hold_answers_after(5);
        let beginning = format!("Answer {number} has these words,");
        phone.sees_only(".partial .plain", &[&beginning]);
        phone.wait_until_in_view("$('.partial')");

        let is_interrupted = number % 10 == 9;
        if is_interrupted {
            phone.tap(".stop");
        } else {
            fixture.release_answers();
        }
        let expected = if is_interrupted { beginning } else { answer };
        turn.read_until(&client, |turn| turn.stop_reason.is_some() && turn.text.trim().len() >= expected.len());
        assert_eq!(turn.text.trim(), expected);
        fixture.row(&id, json!({ "status": "idle" }));
        phone.wait("$('.partial').hidden", true);
        // Only some agents record an answer that was interrupted.
        let recorded = fixture.messages(&id).pop().unwrap();
        if !is_interrupted || recorded.starts_with("Answer") {
            assert_eq!(recorded, expected);
            phone.wait(LAST_ANSWER, expected);
        }
    }
    phone.wait("duplicates", 0);
    agent.shows(&format!("Answer {TURNS} has these words"));
}

fn reconnect(phone: &PairedBrowser) {
    phone.proxy.disconnect();
    phone.sees("#banner", "Not connected");
    phone.wait("$('.partial').hidden", true);
    phone.proxy.reconnect();
}

fn rejoin(phone: &PairedBrowser) {
    phone.wait("duplicates", 0);
    phone.reload();
    phone.sees(".partial", "Answer");
    phone.eval(COUNT_DUPLICATES);
}
