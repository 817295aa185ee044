//! Reading dialogs off recordings of the real agents. Each file's name begins with that of its agent.

use crate::{
    agents::{find, screen::read_dialog},
    dialog_parser::{Dialog, DialogRow, RowChoice},
};

fn recording(name: &str) -> String {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/screens");
    let plain = std::fs::read_to_string(format!("{folder}/dialogs/{name}.txt"));
    plain.or_else(|_| std::fs::read_to_string(format!("{folder}/{name}.ansi"))).unwrap()
}

fn read_as(name: &str, screen: &str) -> Option<Dialog> {
    read_dialog(find(name.split('-').next().unwrap()).screen.as_ref(), screen)
}

fn recorded(name: &str) -> Dialog {
    read_as(name, &recording(name)).unwrap_or_else(|| panic!("{name} has no dialog"))
}

fn describe(dialog: &Dialog) -> String {
    let row = |(index, row): (usize, &DialogRow)| {
        let pointer = if dialog.pointer == Some(index) { ">" } else { "-" };
        let words = format!("\n{pointer} {} | {}", row.label, row.description).trim_end().to_owned();
        match dialog.choice_of(row) {
            Ok(RowChoice { note: None, .. }) => words,
            Ok(RowChoice { key, note: Some(note) }) => format!("{words} ({key}: {note})"),
            Err(reason) => format!("{words} (NOT OFFERED: {reason})"),
        }
    };
    let rows: String = dialog.rows.iter().enumerate().map(row).collect();
    let certainty = if dialog.is_certain { "certain" } else { "uncertain" };
    format!("{certainty}{}\n{}{rows}", if dialog.is_cut { ", cut" } else { "" }, dialog.text)
}

#[test]
fn each_recorded_dialog_is_read() {
    let names = "claude-folder-trust claude-subagent-approval claude-switch-model claude-model claude-form \
        claude-resume codex-folder-trust codex-hook-trust codex-implement-plan codex-new-conversation \
        codex-resume-directory codex-model codex-resume copilot-extension-trust copilot-folder-trust \
        copilot-session-in-use copilot-theme copilot-model opencode-approval opencode-menu opencode-palette \
        claude-login claude-limit claude-theme codex-permissions codex-effort codex-sign-in codex-experimental \
        copilot-permissions copilot-autopilot copilot-cut-trust";
    let section = |name| format!("=== {name}: {}\n\n", describe(&recorded(name)));
    insta::assert_snapshot!(names.split_whitespace().map(section).collect::<String>());
}

#[test]
fn a_list_in_an_answer_is_no_dialog() {
    for name in ["claude-list-answer", "codex-list-answer"] {
        assert_eq!(read_as(name, &recording(name)), None, "{name}");
    }
    // These have such an answer on screen, and no input box where it usually is.
    for name in ["claude-transcript", "claude-btw", "codex-agents"] {
        assert!(!recorded(name).is_certain, "{name}");
    }
    for agent in ["copilot", "claude", "codex", "opencode"] {
        for state in ["empty", "working", "draft", "paste"] {
            assert_eq!(read_as(agent, &recording(&format!("{agent}-{state}"))), None, "{agent} {state}");
        }
    }
}

#[test]
fn a_dialog_that_an_agent_has_left_above_the_shell_is_not_certain() {
    let screen = recording("claude-folder-trust") + "\nuser@host:~/fresh2$ ";
    assert!(!read_as("claude", &screen).unwrap().is_certain);
}

#[test]
fn a_dialog_stays_the_same_while_its_pointer_moves() {
    let first = recorded("codex-hook-trust");
    let screen = recording("codex-hook-trust").replace("› 1.", "  1.").replace("  3.", "› 3.");
    let moved = read_as("codex", &screen).unwrap();
    assert_eq!((moved.pointer, &moved.rows, &moved.text), (Some(2), &first.rows, &first.text));
    assert!(moved.is_same_as(&first));
    assert!(!read_as("codex", &screen.replace("1 hook", "2 hook")).unwrap().is_same_as(&first));

    let filled = read_as("claude", &recording("claude-form").replace("Type something…", "top")).unwrap();
    assert!(filled.is_same_as(&recorded("claude-form")));
}

#[test]
fn a_dialog_whose_top_is_out_of_sight_is_cut() {
    for (name, first_line) in [
        ("claude-folder-trust", "Files here can run"),
        ("claude-subagent-approval", " make all #"),
        ("copilot-folder-trust", "Do you trust"),
    ] {
        let screen = recording(name);
        let rest: Vec<&str> = screen.lines().collect();
        let start = rest.iter().rposition(|line| line.contains(first_line)).unwrap();
        assert!(!recorded(name).is_cut, "{name}");
        assert!(read_as(name, &rest[start..].join("\n")).unwrap().is_cut, "{name}");
    }
    assert!(
        read_as("codex", &recording("codex-folder-trust").trim_start_matches('\n').replace("\n\n", "\n"))
            .unwrap()
            .is_cut
    );
}

#[test]
fn a_title_that_turns_approvals_off_leaves_only_the_way_out() {
    let screen = recording("claude-folder-trust")
        .replace("Trust this folder?", "WARNING: Claude Code running in Bypass Permissions mode")
        .replace("Yes, I trust this folder", "Yes, I accept");
    let dialog = read_as("claude", &screen).unwrap();
    assert_eq!(dialog.offered_rows().map(|(row, _)| &row.label).collect::<Vec<_>>(), ["No, exit"]);
}

#[test]
fn a_subagents_name_and_a_moved_space_do_not_pass_unnoticed() {
    let approval = recording("claude-subagent-approval");
    let named = read_as("claude", &approval.replace("from the general-purpose", "from the trust this folder")).unwrap();
    assert_eq!(named.offered_rows().map(|(row, _)| &row.label).collect::<Vec<_>>(), ["Yes", "No"]);
    let asking_for = |command| read_as("claude", &approval.replace("make all #", command)).unwrap();
    assert!(!asking_for("rm -r a/b").is_same_as(&asking_for("rm -r a /b")));
}

#[test]
fn a_form_that_can_save_a_rule_or_a_setting_is_known() {
    for (name, can_save) in [
        ("opencode-approval", true),
        ("codex-experimental", true),
        ("claude-sandbox-settings", true),
        ("claude-form", false),
    ] {
        assert!(!recorded(name).is_list(), "{name}");
        assert_eq!(recorded(name).why_form_is_withheld().is_some(), can_save, "{name}");
    }
}

#[test]
fn an_unknown_agents_screen_is_only_quoted() {
    let dialog = read_as("unknown", "\n  Delete it?\n  ❯ 1. Yes\n  esc to cancel\n\n").unwrap();
    assert_eq!(describe(&dialog), "uncertain\nDelete it?\n❯ 1. Yes\nesc to cancel");
}

#[test]
fn a_screen_that_is_cut_anywhere_is_read_without_a_panic() {
    for name in ["copilot-folder-trust", "codex-new-conversation", "claude-form", "opencode-palette"] {
        let screen = recording(name);
        let lines: Vec<&str> = screen.lines().collect();
        for cut in 0..lines.len() {
            read_as(name, &lines[cut..].join("\n"));
            read_as(name, &lines[..cut].join("\n"));
        }
    }
}
