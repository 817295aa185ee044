//! What a pane's title and command line say about its conversation.

use super::support::*;
use crate::{observation::ParsedTitle, providers::resume_flags::arguments_unless_fork};

pub fn caption(agent: &str, title: &str, cwd: Option<&str>) -> Option<ParsedTitle> {
    TestSession::without_files(agent).providers.get(agent)?.parse_title(title, cwd)
}

fn resumed<'a>(agent: &str, argv: &'a [String]) -> Option<&'a str> {
    TestSession::without_files(agent).providers.get(agent)?.resumed_session(&arguments_unless_fork(argv)?)
}

#[test]
fn a_title_gives_the_name_without_its_decoration() {
    for (provider, title, name, is_blocked) in [
        ("codex", "demo", None, false),
        ("codex", "⠧ slow: 3 | demo", Some("slow: 3"), false),
        ("codex", "[ . ] Action Required | a | b | demo", Some("a | b"), true),
        ("codex", "[ ! ] Action Required | demo", None, true),
        ("pi", "π - my - work", None, false),
        ("pi", "π - one - two - my - work", Some("one - two"), false),
        ("opencode", "OC | Plums", Some("Plums"), false),
    ] {
        let expected = ParsedTitle { name: name.map(str::to_owned), is_blocked };
        assert_eq!(caption(provider, title, Some("/home/user/my - work")), Some(expected), "{title}");
    }
    assert_eq!(caption("pi", "vim notes.txt", None), None);
}

#[test]
fn a_name_that_was_cut_or_respaced_still_fits() {
    let cut = caption("codex", "A long | name with two spaces 日本語 that ... | demo", None).unwrap();
    assert!(cut.matches_name(Some("A long | name with  two spaces 日本語 that goes on")));
    assert!(!cut.matches_name(Some("A long | name")) && !cut.matches_name(None));
    assert!(!caption("codex", "one | demo", None).unwrap().matches_name(Some("one more")));
}

#[test]
fn only_a_command_line_that_resumes_names_a_conversation() {
    const ID: &str = "01a2ae3c-87af-76b0-90ff-bc932a95e2c0";
    for (line, is_resumed) in [
        ("copilot --resume=ID", true),
        ("copilot --banner --resume ID", true),
        ("copilot --resume --banner", false),
        ("claude -r ID", true),
        ("claude --resume ID --fork-session", false),
        ("claude -- --resume ID", false),
        ("codex --no-daemon resume -m fast ID", true),
        ("codex fork ID", false),
        ("codex resume --last", false),
        ("opencode -s ID", true),
        ("pi --session ID", true),
        ("pi --session-dir ID", false),
    ] {
        let argv: Vec<String> = line.split(' ').map(|word| word.replace("ID", ID)).collect();
        assert_eq!(resumed(&argv[0], &argv), is_resumed.then_some(ID), "{line}");
    }
}
