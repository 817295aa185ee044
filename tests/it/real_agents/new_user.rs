//! A new user's whole way, from `setup` to `uninstall`, with no other command of ours to help it along.

use std::{collections::BTreeMap, fs, path::PathBuf};

use super::harness::*;
use crate::{browser::phone::paired_browser::*, support::setup::SetupInTerminal};

const QUESTIONS: [&str; 6] = [
    "Install the plugin?",
    "in herdr's sidebar?",
    "Install herdr's integration for",
    "Install the bridges for",
    "Pair a phone or a browser?",
    "May it also approve",
];

/// Every file in the home, except the logs, the saved layout and the lock that herdr writes by itself.
fn contents(lab: &Lab) -> BTreeMap<PathBuf, Vec<u8>> {
    let is_herdrs_own = |path: &PathBuf| {
        let is_log = path.extension().is_some_and(|extension| extension == "log");
        is_log || path.ends_with("herdr/session.json") || path.ends_with("herdr/.plugins.lock")
    };
    let files = files_in(&lab.home).into_iter().filter(|(path, _)| !is_herdrs_own(path));
    files.map(|(path, (bytes, _))| (path, without_codexs_own_tables(&bytes))).collect()
}

/// Codex appends `[tui]` tables to its config when it first runs, and `uninstall` must keep those.
fn without_codexs_own_tables(bytes: &[u8]) -> Vec<u8> {
    let end = memchr::memmem::find(bytes, b"\n[tui]\n").unwrap_or(bytes.len());
    bytes[..end].to_vec()
}

/// The processes that run our binary from its stable copy, which is the only program in the home.
fn our_processes(lab: &Lab) -> Vec<PathBuf> {
    let processes = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    let is_ours = |process: &PathBuf| fs::read_link(process.join("exe")).is_ok_and(|exe| exe.starts_with(&lab.state));
    processes.filter(is_ours).collect()
}

/// Agrees to every question, and returns the link that pairs a device.
fn set_up(lab: &Lab) -> String {
    let mut setup = SetupInTerminal::start(lab, &[]);
    for question in QUESTIONS {
        setup.answer(question, "y");
    }
    let text = setup.finish("#pair=");
    text.split_whitespace().find(|word| word.contains("#pair=")).unwrap().to_owned()
}

/// Copilot asks about our extension at each start, also after a restart of herdr, until the answer is "always".
fn start_and_trust(fixture: &AgentFixture, kind: AgentKind) -> Agent<'_> {
    let agent = fixture.open(kind, kind.name());
    if kind == AgentKind::Copilot {
        agent.shows("2. Yes, and always allow");
        agent.press_until("2", |screen| !screen.contains("always allow"));
    }
    agent.wait_until_ready();
    agent
}

#[track_caller]
fn approve_from(phone: &Browser, agent: &Agent, project: &std::path::Path, file: &str) {
    agent.request_approval(&format!("touch {file}"));
    phone.sees("#list .lines", &format!("touch {file}"));
    phone.tap("#list .approve");
    // A failure then shows what the phone and the agent showed.
    until(|| (phone.eval("document.body.innerText"), agent.screen()), |_| project.join(file).exists());
    phone.wait("$('#list .approve') === null", true);
    until(|| agent.herdr_pane(), |pane| pane["agent_status"] == "idle" || pane["agent_status"] == "done");
}

on_each_agent!(setup_leads_to_an_approval_that_survives_crashes_and_is_undone_on_real_herdr);

fn setup_leads_to_an_approval_that_survives_crashes_and_is_undone_on_real_herdr(kind: AgentKind) {
    let fixture = ManagedFixture::around(AgentFixture::for_new_user());
    let before = contents(&fixture);
    let link = set_up(&fixture);
    let mut touched = contents(&fixture);
    touched.retain(|path, bytes| before.get(path) != Some(bytes));
    assert!(touched.contains_key(&fixture.home.join(".claude/settings.json")));

    let phone = Browser::new(PHONE);
    phone.go(&link);
    phone.click("#pairing .primary");
    let agent = start_and_trust(&fixture, kind);
    approve_from(&phone, &agent, &fixture.project(), "first");

    fixture.kill_sidecar();
    approve_from(&phone, &agent, &fixture.project(), "after-the-crash");

    fixture.restart_herdr();
    agent.wait_until_ready();
    approve_from(&phone, &agent, &fixture.project(), "after-the-restart");

    let managed = fixture.launch(&["-a", "claude"]);
    fixture.row(&managed, json!({ "status": "idle" }));
    assert!(our_processes(&fixture).len() >= 2);
    fixture.ok(&["uninstall", "--purge", "--yes"]);

    let after = contents(&fixture);
    let differs = |path: &&PathBuf| after.get(*path) != before.get(*path);
    let text_of = |path: &PathBuf| (path.clone(), after.get(path).map(|bytes| String::from_utf8_lossy(bytes)));
    assert_eq!(touched.keys().filter(differs).map(text_of).collect::<Vec<_>>(), []);
    let codex_config = fs::read_to_string(fixture.home.join(".codex/config.toml")).unwrap();
    assert!(!codex_config.contains("hooks"), "{codex_config}");
    let is_named_for_us = |path: &&PathBuf| path.to_string_lossy().contains("spyglass");
    assert_eq!(after.keys().filter(is_named_for_us).collect::<Vec<_>>(), [""; 0]);
    until(|| our_processes(&fixture), Vec::is_empty);
    assert!(std::os::unix::net::UnixStream::connect(fixture.socket()).is_err());
}
