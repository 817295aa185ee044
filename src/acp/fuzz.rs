//! A fuzzer's entry point, which checks what must hold for anything that a client sends.

use super::{
    command::{self, Command},
    t3code_cursor::{self, Manner},
};

/// Reads a line as a message of t3code's, as a prompt's blocks, and as a prompt.
pub fn line(line: &str) {
    if let Ok(message) = serde_json::from_str(&t3code_cursor::mend(line.to_owned())) {
        Manner::of(&message).hear_authenticate(&message);
        let _ = t3code_cursor::decision(&message);
    }
    let block_text = serde_json::from_str(line).ok().and_then(|blocks| command::text_of(blocks).ok());
    let text = block_text.as_deref().unwrap_or(line);
    match Command::parse(text) {
        Command::Prompt(prompt) => assert_eq!(prompt, text),
        Command::Respond { id, .. } => assert!(text.trim().starts_with('/') && !id.contains(char::is_whitespace)),
        _ => assert!(text.trim().starts_with('/')),
    }
}
