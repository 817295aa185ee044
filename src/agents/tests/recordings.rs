//! What the real agents wrote.

use std::collections::BTreeSet;

use super::support::*;
use crate::{model::text::one_line, transcript::entries::COMPACTED_NOTICE};

#[test]
fn every_recording_gives_its_messages_tool_calls_and_compaction() {
    let names = recordings(&[""]);
    assert!(names.len() >= 58);
    for name in names {
        let page = TestSession::recorded(&name).whole_page();
        let expected = expected(&name);
        let of_kind = |kind| page.entries.iter().filter(move |entry| entry.kind == kind);
        let messages = of_kind(EntryKind::Message).map(|entry| json!({"role": entry.role, "text": entry.text}));
        assert_eq!(messages.collect::<Value>(), expected["messages"], "{name}");
        let tools = of_kind(EntryKind::ToolCall).map(|entry| json!(entry.tool));
        assert_eq!(tools.collect::<Value>(), expected["tool_calls"], "{name}");
        assert_eq!(
            of_kind(EntryKind::Notice).any(|entry| entry.text == COMPACTED_NOTICE),
            expected["compacted"],
            "{name}"
        );
        assert!(page.complete, "{name}: {:?}", page.gaps);
        let ids: BTreeSet<_> = page.entries.iter().map(|entry| &entry.id).collect();
        assert_eq!(ids.len(), page.entries.len(), "{name}");
        assert!(page.entries.iter().all(|entry| entry.at.is_some()), "{name}");
        for result in of_kind(EntryKind::ToolResult) {
            assert!(of_kind(EntryKind::ToolCall).any(|call| call.tool_call_id == result.tool_call_id), "{name}");
        }
    }
}

#[test]
fn every_recording_gives_its_title_place_model_and_last_message() {
    for name in recordings(&[""]) {
        let session = TestSession::recorded(&name);
        let facts = session.facts();
        let messages = session.messages();
        let title = match &*name {
            "copilot/fork" => "First question about apples. (fork)".to_owned(),
            "omp/skill-rename" => "Named".to_owned(),
            // Kilo had not yet named these.
            "kilo/approval-pending" | "kilo/question-pending" | "kilo/interrupt" | "kilo/model-error" => {
                one_line(&messages[0], 120)
            }
            _ if ["opencode/v2", "kilo", "omp"].iter().any(|fork| name.starts_with(fork)) => {
                "A scripted chat".to_owned()
            }
            _ if session.key.provider == "opencode" => "Demo session".to_owned(),
            _ => one_line(&messages[0], 120),
        };
        assert_eq!(facts.title, Some(title), "{name}");
        assert_eq!(facts.last_message, messages.last().map(|text| one_line(text, 160)), "{name}");
        assert_eq!(facts.cwd.as_deref(), Some("/home/user/demo"), "{name}");
        let records_branch = matches!(&*session.key.provider, "copilot" | "claude" | "codex");
        assert_eq!(facts.git_branch.as_deref(), records_branch.then_some("main"), "{name}");
        let model = if session.key.provider == "claude" { "claude-opus-5-6" } else { "mock-model" };
        assert_eq!(facts.model.as_deref(), Some(model), "{name}");
        assert!(facts.resume_command.unwrap().ends_with(session.key.native_id.as_str()), "{name}");
    }
}

#[test]
fn reading_a_recording_changes_no_file() {
    for name in recordings(&[""]) {
        TestSession::recorded(&name).assert_reading_changes_nothing();
    }
}

#[test]
fn a_recording_reads_the_same_however_an_editor_saves_it() {
    fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(unit).collect()
    }
    type Save = fn(&str) -> Vec<u8>;
    let ways: [(&str, Save); 6] = [
        ("BOM", |text| format!("\u{feff}{text}").into()),
        ("CRLF", |text| text.replace('\n', "\r\n").into()),
        ("blank lines", |text| text.replace('\n', "\n\n \n").into()),
        ("no last newline", |text| text.trim_end().into()),
        ("UTF-16 LE", |text| utf16(&format!("\u{feff}{}", text.replace('\n', "\r\n")), u16::to_le_bytes)),
        ("UTF-16 BE", |text| utf16(&format!("\u{feff}{text}"), u16::to_be_bytes)),
    ];
    for name in ["copilot/unicode", "claude/rewind", "codex/rewind-twice", "codex/fork", "pi/branch"] {
        for (way, save) in ways {
            let session = TestSession::recorded(name);
            let messages = session.messages();
            let title = session.facts().title;
            for path in paths_under(&session.home()) {
                if path.extension().is_some_and(|extension| extension == "jsonl" || extension == "yaml") {
                    write(&path, &save(&std::fs::read_to_string(&path).unwrap()));
                }
            }
            assert_eq!((session.messages(), session.facts().title), (messages, title), "{name}, {way}");
            assert_eq!(gaps(&session.whole_page()), [], "{name}, {way}");
        }
    }
}
