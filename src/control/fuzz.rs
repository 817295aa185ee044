//! Entry points for a fuzzer. Each panics if an invariant is broken.

use super::{input_box, preconditions::validate_prompt};
use crate::{agents, model::PromptMark};

/// Reads the text as a prompt, and as a screen.
pub fn text(text: &str) {
    if let Ok(prompt) = validate_prompt(text) {
        assert!(!prompt.contains(['\x1b', '\u{9b}', '\r']), "it could end a paste");
        assert_eq!(PromptMark::of(&prompt), PromptMark::of(text));
    }
    for typed in agents::all().filter_map(|agent| input_box::read(agent.name, text)) {
        assert!(!(typed.is_empty() && typed.is("a prompt")));
        let _ = typed.is(text);
    }
    for dialog in agents::all().filter_map(|agent| agents::screen::read_dialog(agent.screen.as_ref(), text)) {
        assert!(dialog.pointer.is_none_or(|pointer| pointer < dialog.rows.len()));
    }
    let _ = (input_box::shows_menu(text), input_box::shows_choice(text));
}
