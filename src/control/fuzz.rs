//! Entry points for a fuzzer. Each panics if a promise is broken.

#![allow(clippy::expect_used, reason = "a panic is how a fuzz target reports")]

use super::{
    audit::Audit,
    input_box,
    journal::{FILE, Journal, Record},
    rules::check_prompt,
};
use crate::model::PromptMark;

/// Reads the text as a prompt, and as a screen.
pub fn text(text: &str) {
    if let Ok(prompt) = check_prompt(text) {
        assert!(!prompt.contains(['\x1b', '\u{9b}', '\r']), "it could end a paste");
        assert_eq!(PromptMark::of(&prompt), PromptMark::of(text));
    }
    if let Some(typed) = input_box::read("copilot", text) {
        assert!(!(typed.is_empty() && typed.is("a prompt")));
        let _ = typed.is(text);
    }
    let _ = (input_box::shows_menu(text), input_box::shows_choice(text));
}

/// Whatever the journal holds, if it opens, an act that is then promised is there at the next start.
pub fn journal(bytes: &[u8]) {
    let state = tempfile::tempdir().expect("a scratch directory");
    for file in [FILE, super::audit::FILE] {
        std::fs::write(state.path().join(file), bytes).expect("a scratch file");
    }
    Audit::new(state.path()).read().expect("a damaged line costs only itself");
    let Ok(journal) = Journal::open(state.path()) else { return };
    let _ = journal.next_queue_number();
    for Record { receipt, .. } in journal.queue(|_| true) {
        let mut record = journal.get(&receipt.command_id).expect("a queued prompt");
        let _ = record.waiting().map(|waiting| waiting.describe(&receipt.command_id));
        record.drop_because("canceled", "");
        record.receipt.at = crate::model::Time::now();
        journal.promise(record.clone()).expect("room for a line");
        let reopened = Journal::open(state.path()).expect("a journal that opened before");
        assert_eq!(reopened.get(&receipt.command_id).map(|found| found.receipt), Some(record.receipt));
    }
}
