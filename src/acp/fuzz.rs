//! A fuzzer's entry point, which checks what must hold for anything that a client sends.

use super::{
    slash_commands::{self, SlashCommand},
    t3code_quirks::{self, ClientQuirks},
};

/// Reads a line as a message of t3code's, as a prompt's blocks, and as a prompt.
pub fn check_line(line: &str) {
    if let Ok(message) = serde_json::from_str(&t3code_quirks::strip_empty_id(line.to_owned())) {
        ClientQuirks::from_initialize(&message).apply_authenticate(&message);
        let _ = t3code_quirks::card_decision(&message);
    }
    let blocks = serde_json::from_str(line).ok().map(t3code_quirks::without_instructions);
    let block_text = blocks.and_then(|blocks| slash_commands::prompt_text(blocks).ok());
    let text = block_text.as_deref().unwrap_or(line);
    match SlashCommand::parse(text) {
        SlashCommand::Prompt(prompt) => assert_eq!(prompt, text),
        _ => assert!(text.trim().starts_with('/')),
    }
}
