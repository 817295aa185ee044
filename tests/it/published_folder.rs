//! The published folder.

use std::{fs, path::PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::support::*;

const FIRST_FILE: &str = "conversations/default-w1_p1.md";
const ID: &str = "11111111-1111-4111-8111-111111111111";

fn publishing_lab() -> Lab {
    let lab = Lab::new([]);
    lab.configure("[t3code]\npublish = \"~/published\"\n");
    lab
}

/// A started sidecar, with one conversation in `FIRST`.
fn with_a_conversation() -> Lab {
    let lab = publishing_lab();
    lab.prompt(ID, "first prompt");
    lab.herdr.state().open(FakePane::agent("w1:p1", "copilot", "working", Some(ID)));
    lab.ok(&["start"]);
    wait_for_text(&lab, FIRST_FILE, &["first prompt"]);
    wait_for_text(&lab, "index.md", &["## Working (1)"]);
    lab
}

fn folder(lab: &Lab) -> PathBuf {
    lab.home.join("published")
}

fn read(lab: &Lab, name: &str) -> String {
    fs::read_to_string(folder(lab).join(name)).unwrap_or_default()
}

/// Waits until the file has all of `parts`.
#[track_caller]
fn wait_for_text(lab: &Lab, name: &str, parts: &[&str]) -> String {
    until(|| read(lab, name), |text| parts.iter().all(|part| text.contains(part)))
}

fn index(lab: &Lab) -> Value {
    serde_json::from_str(&read(lab, "index.json")).unwrap_or_default()
}

fn conversation_files(lab: &Lab) -> Vec<String> {
    let names = files_in(&folder(lab).join("conversations")).into_keys();
    names.map(|path| path.file_name().unwrap().to_str().unwrap().to_owned()).filter(|n| n.ends_with(".md")).collect()
}

fn has_problem(lab: &Lab, kind: &str) -> bool {
    lab.ok(&["status"])["problems"].as_array().unwrap().iter().any(|problem| problem["kind"] == kind)
}

/// Forces the folder's renewal, which otherwise comes once a minute, by deleting one of its files.
fn renew(lab: &Lab) {
    eventually(|| fs::remove_file(folder(lab).join("t3.json")).is_ok());
    wait_for_text(lab, "t3.json", &["top"]);
}

#[test]
fn the_index_puts_what_needs_the_user_first() {
    let lab = publishing_lab();
    lab.open_scenario("w1:p1", "copilot/chat-idle", "idle");
    lab.herdr.state().open(FakePane::agent("w2:p1", "amp", "working", None));
    let id = lab.open_scenario("w3:p1", "copilot/approval-pending", "blocked");
    let _agent = lab.spawn_owner("w3:p1", &id);
    lab.ok(&["start"]);
    let in_order =
        ["A snapshot, written", "## Needs you (1)", "touch notes.txt", "w3_p1.md", "## Working (1)", "## Idle (1)"];
    let text = wait_for_text(&lab, "index.md", &in_order);
    assert!(in_order.map(|part| text.find(part)).is_sorted(), "{text}");

    let index = index(&lab);
    schemas::check("conversation.list.result", &index);
    let files = ["w3", "w2", "w1"].map(|name| json!({ "file": format!("conversations/default-{name}_p1.md") }));
    assert_includes(&index, json!({ "omitted": 0, "conversations": files }));
    let time = |key: &str| index[key].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    assert_eq!(time("stale_after").duration_since(time("generated_at")).as_secs(), 120);
    assert!(wait_for_text(&lab, "t3.json", &["scripts"]).contains(" top\""));
}

#[test]
fn a_file_has_its_conversations_facts_and_both_views() {
    let lab = publishing_lab();
    let id = lab.open_scenario("w1:p1", "copilot/approval-pending", "blocked");
    let agent = lab.spawn_owner("w1:p1", &id);
    lab.herdr.state().update("w1:p1", |pane| pane.screen = "│ Run this command?      │\n".to_owned());
    lab.ok(&["start"]);
    let facts = [
        "> **A snapshot, written ",
        "**Status:** blocked",
        "**Waits for:** approval (bash)\n\n```text\nReason: Create notes.txt\n",
        "\n```\n\n```text\ntouch notes.txt",
        "**Source:** the agent's own record",
        "**Observed:** 20",
        "**Origin:** herdr on ",
        &format!("**Owner:** the process in the herdr pane (pid {})", agent.pid()),
        &id,
        "## Terminal view\n\nThis is the visible screen only",
        "  Run this command?\n",
        "## Transcript",
        "This is the whole history.",
        "### You",
        "**On screen:** yes",
    ];
    let text = wait_for_text(&lab, FIRST_FILE, &facts);
    let in_order = ["A snapshot", "**Waits for", "**Newest message,**", "[the list](index.md)", "**Status:**"];
    assert!(in_order.map(|part| text.find(part).unwrap()).is_sorted(), "{text}");
}

#[test]
fn every_request_is_verbatim_and_whole_and_the_index_says_where_it_cuts() {
    let lab = with_a_conversation();
    let _agent = lab.spawn_owner("w1:p1", ID);
    let long = format!("echo {} && rm -rf data", "x".repeat(3000));
    lab.ask_to_run(ID, "one", "# list\nrm \"my  file\"\u{200b}");
    lab.ask_to_run(ID, "two", &long);
    let first = "**Waits for (1 of 2):** approval (bash)\n\n```text\n# list\nrm \"my  file\"<U+200B>\n```";
    wait_for_text(&lab, FIRST_FILE, &[first, &format!("(2 of 2):** approval (bash)\n\n```text\n{long}\n```")]);
    wait_for_text(&lab, "index.md", &[first, "**This is cut short.** The conversation's file has the rest."]);
}

#[test]
fn every_gap_is_named() {
    let mut lab = publishing_lab();
    let absent = "22222222-2222-4222-8222-222222222222";
    let panes = [("w1:p1", "copilot", Some(ID)), ("w2:p1", "copilot", None), ("w3:p1", "copilot", Some(absent))];
    for (pane, agent, id) in panes {
        lab.herdr.state().open(FakePane::agent(pane, agent, "idle", id));
    }
    lab.herdr.state().open(FakePane::agent("w4:p1", "amp", "idle", Some("some-id")));
    for number in 0..250 {
        lab.prompt(ID, &format!("prompt {number}"));
    }
    lab.answer(ID, &"long ".repeat(5000));
    lab.ok(&["start"]);
    let text = wait_for_text(&lab, FIRST_FILE, &["Gap (older_entries)", "Gap (clipped)", "prompt 249", "(cut short)"]);
    assert!(!text.contains("whole history"));
    for (pane, gap) in [("w2", "no_native_id"), ("w3", "not_found"), ("w4", "unsupported_provider")] {
        wait_for_text(&lab, &format!("conversations/default-{pane}_p1.md"), &[&format!("Gap ({gap})")]);
    }
    lab.herdr.stop();
    wait_for_text(
        &lab,
        FIRST_FILE,
        &["**Status:** unknown (offline)", "**Last known:** idle", "Gap (offline)", "prompt 249"],
    );
    assert!(!wait_for_text(&lab, "index.md", &["## Cannot be seen", "## Status unknown (4)"]).contains("## Idle"));
}

#[test]
fn changes_of_transcript_status_and_screen_arrive() {
    let lab = with_a_conversation();
    lab.answer(ID, "a new answer");
    wait_for_text(&lab, FIRST_FILE, &["```text\na new answer"]);
    lab.herdr.state().set_status("w1:p1", "blocked");
    wait_for_text(&lab, "index.md", &["## Needs you (1)"]);
    wait_for_text(&lab, FIRST_FILE, &["**Status:** blocked"]);
    lab.herdr.state().pane("w1:p1").unwrap().screen = "a new screen".to_owned();
    wait_for_text(&lab, FIRST_FILE, &["a new screen"]);
}

#[test]
fn a_files_name_survives_its_native_id_a_restart_and_another_pane() {
    let lab = publishing_lab();
    lab.herdr.state().open(FakePane::agent("w1:p1", "copilot", "idle", None));
    lab.ok(&["start"]);
    wait_for_text(&lab, FIRST_FILE, &["Gap (no_native_id)"]);
    let identify = |pane| lab.herdr.state().update(pane, |pane| pane.session = Some(("copilot".into(), ID.into())));
    lab.prompt(ID, "first prompt");
    identify("w1:p1");
    wait_for_text(&lab, FIRST_FILE, &[ID, "first prompt"]);

    lab.ok(&["stop"]);
    lab.ok(&["start"]);
    wait_for_text(&lab, FIRST_FILE, &["A snapshot, written", "first prompt"]);
    lab.herdr.state().close("w1:p1");
    lab.herdr.state().open(FakePane::agent("w2:p1", "copilot", "idle", None));
    wait_for_text(&lab, "conversations/default-w2_p1.md", &["Gap (no_native_id)"]);
    identify("w2:p1");
    wait_for_text(&lab, FIRST_FILE, &["A snapshot, written", "`w2:p1`"]);
    until(|| conversation_files(&lab), |names| names == &["default-w1_p1.md"]);
}

#[test]
fn renewal_rewrites_an_open_file_without_reading_its_transcript() {
    let lab = with_a_conversation();
    let before = read(&lab, FIRST_FILE);
    // The transcript states the second at which it was read, and the banner changes only when the second does.
    let transcript = |text: &str| text.split_once("## Transcript").unwrap().1.to_owned();
    let banner = |text: &str| text.lines().find(|line| line.contains("A snapshot, written")).unwrap().to_owned();
    let renewed = || {
        renew(&lab);
        read(&lab, FIRST_FILE)
    };
    let after = until(renewed, |after| banner(after) != banner(&before));
    assert_eq!(transcript(&after), transcript(&before));
}

#[test]
fn an_ended_file_is_not_rewritten() {
    let lab = with_a_conversation();
    lab.herdr.state().close("w1:p1");
    wait_for_text(&lab, "index.md", &["## Ended (1)"]);
    assert!(!wait_for_text(&lab, FIRST_FILE, &["**Ended.**", "first prompt"]).contains("A snapshot, written"));
    let files = || files_in(&folder(&lab).join("conversations"));
    let before = files();
    renew(&lab);
    lab.ok(&["stop"]);
    lab.ok(&["start"]);
    wait_for_text(&lab, "index.md", &["A snapshot, written"]);
    assert_eq!(files(), before);
}

#[test]
fn a_clean_stop_marks_everything_offline() {
    let lab = with_a_conversation();
    lab.ok(&["stop"]);
    for name in ["index.md", FIRST_FILE] {
        let text = read(&lab, name);
        assert!(text.contains("**Offline: not current.**") && text.contains("unknown (offline)"), "{text}");
        assert!(!text.contains("A snapshot, written") && !text.contains("## Working"), "{text}");
    }
    assert!(read(&lab, FIRST_FILE).contains("```text\nfirst prompt"));
    let row = json!({ "status": "unknown", "availability": "offline", "last_known_status": "working" });
    assert_includes(&index(&lab), json!({ "stale_after": index(&lab)["generated_at"], "conversations": [row] }));
}

#[test]
fn files_are_under_a_mebibyte_and_owner_only() {
    let lab = publishing_lab();
    // Each of these grows when it is made inert or fenced.
    for text in ["\u{9b}", "`", "\x07"].iter().cycle().take(60) {
        lab.answer(ID, &text.repeat(20_000));
    }
    lab.prompt(ID, "the newest");
    lab.herdr
        .state()
        .open(FakePane { screen: "`".repeat(400_000), ..FakePane::agent("w1:p1", "copilot", "idle", Some(ID)) });
    lab.ok(&["start"]);
    wait_for_text(&lab, FIRST_FILE, &["```text\nthe newest", "Gap (older_entries)", "; cut short"]);
    lab.ok(&["stop"]);
    let files = files_in(&folder(&lab));
    assert!(files.len() == 5 && files.values().all(|(bytes, _)| bytes.len() < 1 << 20));
    #[cfg(unix)]
    for path in files.into_keys().chain([folder(&lab), folder(&lab).join("conversations")]) {
        use std::os::unix::fs::PermissionsExt;
        assert_eq!(path.symlink_metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn hostile_text_stays_text() {
    let hostile = [
        "<img src=//h.invalid/a> <script>x</script> <!--",
        "![a](http://h.invalid/a) [b](http://h.invalid) <http://h.invalid>",
        "` ![a](//h.invalid) `` ![b](//h.invalid) \\",
        "a\n```\n![a](//h.invalid)\n````\n~~~\n<b>\r```\r<b>\u{2028}```\n# forged",
        "a** \x1b]8;;//h.invalid\x07 \x1b[2J \u{9b} \u{202e}gpj \u{2066} ](../../x)",
    ];
    let lab = publishing_lab();
    let mut agents = Vec::new();
    for (number, text) in hostile.into_iter().enumerate() {
        let id = uuid::Uuid::new_v4().to_string();
        let pane = format!("w{number}:p1");
        lab.set_title(&id, text);
        lab.prompt(&id, text);
        lab.append_event(&id, "assistant.message", json!({ "content": text }));
        let call = json!({ "toolCallId": "1", "toolName": text, "arguments": { "command": text } });
        lab.append_event(&id, "tool.execution_start", call);
        let request = json!({ "kind": "shell", "toolCallId": "1", "fullCommandText": text });
        lab.append_event(&id, "permission.requested", json!({ "requestId": "1", "permissionRequest": request }));
        lab.herdr
            .state()
            .open(FakePane { screen: text.to_owned(), ..FakePane::agent(&pane, "copilot", "blocked", Some(&id)) });
        agents.push(lab.spawn_owner(&pane, &id));
        let odd = FakePane::agent(&format!("../../{text}:p1"), text, "blocked", Some(text));
        lab.herdr.state().open(FakePane { title: Some(text.to_owned()), ..odd });
    }
    lab.ok(&["start"]);
    wait_for_text(&lab, "index.md", &["## Needs you (10)", "<script>", "**Waits for:** `approval"]);
    wait_for_text(&lab, "conversations/default-w4_p1.md", &["␛[2J", "<U+202E>"]);

    assert_eq!(conversation_files(&lab).len(), 10);
    for (path, (bytes, _)) in files_in(&folder(&lab)) {
        let text = String::from_utf8(bytes).unwrap();
        assert!(!text.contains(['\x1b', '\x07', '\r', '\u{9b}', '\u{202e}', '\u{2066}', '\u{2028}']), "{text}");
        let markdown = if path.extension() == Some("md".as_ref()) { text.as_str() } else { "" };
        for (event, range) in Parser::new_ext(markdown, Options::all()).into_offset_iter() {
            let is_harmless = match &event {
                Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. }) => false,
                Event::Start(Tag::Heading { .. }) => !markdown[range].starts_with("# forged"),
                Event::Start(Tag::Link { dest_url, .. }) => {
                    // t3code resolves a link from the root of the project.
                    let target = folder(&lab).join(dest_url.as_ref()).canonicalize();
                    target.is_ok_and(|target| target.starts_with(folder(&lab).canonicalize().unwrap()))
                }
                _ => true,
            };
            assert!(is_harmless, "{event:?} in {text}");
        }
    }
}

#[test]
fn a_deleted_folder_is_reported_and_written_again() {
    let lab = with_a_conversation();
    lab.herdr.state().close("w1:p1");
    wait_for_text(&lab, FIRST_FILE, &["**Ended.**"]);
    eventually(|| fs::remove_dir_all(folder(&lab)).is_ok());
    wait_for_text(&lab, "index.md", &["## Ended (1)"]);
    wait_for_text(&lab, FIRST_FILE, &["**Ended.**", "first prompt"]);
    assert!(has_problem(&lab, "publish_restored"));
}

#[test]
fn a_failed_write_is_reported_and_retried() {
    let lab = publishing_lab();
    // Unlike permissions, a file in the way stops root too.
    write(folder(&lab), "in the way");
    lab.open_scenario("w1:p1", "copilot/chat-idle", "idle");
    lab.ok(&["start"]);
    eventually(|| has_problem(&lab, "publish_failed"));
    assert!(lab.text(&["status"]).contains("published"));
    assert_eq!(lab.rows().len(), 1);
    fs::remove_file(folder(&lab)).unwrap();
    wait_for_text(&lab, FIRST_FILE, &["### You"]);
    eventually(|| !has_problem(&lab, "publish_failed"));
}

#[test]
fn someone_elses_files_are_never_lost() {
    let lab = publishing_lab();
    for name in ["index.md", "t3.json", "notes.md", FIRST_FILE, "conversations/default-w9_p9.md"] {
        write(folder(&lab).join(name), "mine");
    }
    let theirs = files_in(&folder(&lab));
    lab.open_scenario("w1:p1", "copilot/chat-idle", "idle");
    lab.open_scenario("w2:p1", "copilot/approval-pending", "blocked");
    lab.ok(&["start"]);
    wait_for_text(&lab, "conversations/default-w2_p1.md", &["### You"]);
    eventually(|| has_problem(&lab, "publish_failed"));
    lab.ok(&["stop"]);
    lab.configure("");
    lab.ok(&["start"]);
    until(|| files_in(&folder(&lab)), |files| *files == theirs);
}

#[cfg(unix)]
#[test]
fn nothing_is_written_through_a_link() {
    let lab = publishing_lab();
    let elsewhere = lab.home.join("elsewhere");
    fs::create_dir(&elsewhere).unwrap();
    fs::create_dir(folder(&lab)).unwrap();
    std::os::unix::fs::symlink(&elsewhere, folder(&lab).join("conversations")).unwrap();
    lab.open_scenario("w1:p1", "copilot/chat-idle", "idle");
    lab.ok(&["start"]);
    eventually(|| has_problem(&lab, "publish_failed"));
    assert!(files_in(&elsewhere).is_empty());
}
