//! Quoting untrusted text in Markdown. A renderer fetches images and icons, so such text must go through this module.

use super::{
    Question, RequestFacts, Screen,
    text::{inert, inert_line, one_line, verbatim},
};

const MAX_SCREEN_BYTES: usize = 64 << 10;
/// A horizontal rule that is short enough for a phone.
const RULE: &str = "────────────────────";
const MAX_PADDING: usize = 8;

/// Untrusted text as inline code. Brackets are safe here: a code span binds tighter than a link.
pub fn code(text: &str) -> String {
    code_span(&inert_line(text, 200))
}

/// Inline code that is never cut, for one line that is already inert.
pub fn code_span(text: &str) -> String {
    let ticks = "`".repeat(longest_backtick_run(text) + 1);
    let pad = if text.contains('`') || text.is_empty() { " " } else { "" };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

/// Untrusted text to follow a label of ours. It is quoted as code if any Markdown dialect could find markup or a link.
pub fn text_or_code(text: &str) -> String {
    let line = one_line(text, 200);
    let is_plain = |word: &str| {
        let inner = word.trim_end_matches(['.', ':', ',', ';', '?', '!', ')', '"', '…']);
        !inner.to_lowercase().ends_with("www") && inner.chars().all(|c| c.is_alphanumeric() || "-,'’\"(%".contains(c))
    };
    if line.starts_with(char::is_alphanumeric) && line.split(' ').all(is_plain) { line } else { code(text) }
}

/// Untrusted text as a code block, and whether it was cut.
pub fn fenced(text: &str, max_bytes: usize) -> (String, bool) {
    block("text", &inert(text.trim_end()), max_bytes)
}

/// A code block that is never cut. `language` is not escaped, so it must be trusted.
pub fn fenced_as(language: &str, text: &str) -> String {
    block(language, &inert(text.trim_end()), usize::MAX).0
}

/// A block of text that a person must approve.
fn fenced_verbatim(language: &str, text: &str, max_bytes: usize) -> (String, bool) {
    block(language, &verbatim(text), max_bytes)
}

fn block(language: &str, text: &str, max_bytes: usize) -> (String, bool) {
    let kept = &text[..text.floor_char_boundary(max_bytes)];
    let fence = "`".repeat(longest_backtick_run(kept).max(2) + 1);
    (format!("{fence}{language}\n{kept}\n{fence}\n"), kept.len() < text.len())
}

fn longest_backtick_run(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// The block that goes above a request's body, if there are any facts. It is never cut, since it may hold a warning.
pub fn request_facts(facts: &RequestFacts) -> String {
    let text = facts.as_text();
    if text.is_empty() { text } else { format!("\n{}", fenced_verbatim("text", &text, usize::MAX).0) }
}

/// The body of a request or of a transcript's entry, and whether it was cut.
pub fn request_body(text: &str, diff: Option<&str>, questions: &[Question], room: usize) -> (String, bool) {
    let mut blocks = Vec::new();
    if !Question::make_up_text(questions, text) {
        blocks.push(("text", text.to_owned()));
    }
    if let Some(diff) = diff {
        blocks.push(("diff", diff.strip_suffix('\n').unwrap_or(diff).to_owned()));
    }
    for question in questions {
        let mut text = question.as_text();
        text.extend(question.answer_hint().map(|rule| format!("\n({rule})")));
        blocks.push(("text", text));
    }
    let mut out = String::new();
    for (language, text) in blocks {
        let (block, is_cut) = fenced_verbatim(language, &text, room.saturating_sub(out.len()));
        out += &format!("\n{block}");
        if is_cut {
            return (out, true);
        }
    }
    (out, false)
}

/// t3code wraps long lines, which turns a full-width frame or scroll bar into a page of debris.
fn without_frame(line: &str) -> String {
    let is_edge = |c: char| c.is_whitespace() || "│┃║".contains(c);
    let line = line.trim_end_matches(is_edge);
    let text = line.trim_start_matches(is_edge);
    if text.chars().count() > RULE.chars().count() && text.chars().all(|c| ('─'..='▟').contains(&c)) {
        return RULE.to_owned();
    }
    let mut out = " ".repeat(line.chars().count() - text.chars().count());
    for run in text.chars().collect::<Vec<_>>().chunk_by(char::eq) {
        let is_padding = run.len() > MAX_PADDING && matches!(run, [' ' | '─' | '━', ..]);
        out.extend(run.iter().take(if is_padding { 3 } else { run.len() }));
    }
    out
}

pub fn terminal(screen: &Screen) -> String {
    let mut lines: Vec<String> = screen.text.lines().map(without_frame).collect();
    lines.dedup_by(|a, b| a == b && (a.is_empty() || a == RULE));
    let (block, is_cut) = fenced(&lines.join("\n"), MAX_SCREEN_BYTES);
    format!(
        "This is {}.\nFrames and padding are trimmed.\nCaptured {}{}.\n\n{block}",
        screen.label(),
        screen.captured_at.to_readable(),
        if is_cut { "; cut short" } else { "" }
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

    use super::*;

    #[test]
    fn a_sentence_stays_prose_and_an_address_becomes_code() {
        assert_eq!(
            text_or_code("Why (on Tuesdays) doesn't it\nwork? Fix: 世界."),
            "Why (on Tuesdays) doesn't it work? Fix: 世界."
        );
        // Some renderers make links of bare addresses, which pulldown-cmark cannot show.
        for address in ["see www.example.org", "see (WWW.", "a@example.org", "http://host", "mailto:a", "example.org"] {
            assert_eq!(text_or_code(address), format!("`{address}`"));
        }
    }

    #[test]
    fn a_frame_goes_and_its_text_stays() {
        let wide = "─".repeat(90);
        assert_eq!(without_frame(&format!("│ ╭{wide}╮ │")), RULE);
        assert_eq!(without_frame(&format!("│ ❯ 1. Yes{}04:52 ┃", " ".repeat(60))), "  ❯ 1. Yes   04:52");
        assert_eq!(without_frame("    a | b │ 0000000000000"), "    a | b │ 0000000000000");
    }

    proptest! {
        #[test]
        fn no_line_of_outside_text_becomes_markup(text in "a?[-a1 .:!()\"*_`<>#&;|~$\\[\\]\\\\\n]{0,8}") {
            let line = format!("x {}", text_or_code(&text));
            let is_text = |event| matches!(
                event,
                Event::Text(_) | Event::Code(_) | Event::Start(Tag::Paragraph) | Event::End(TagEnd::Paragraph)
            );
            prop_assert!(Parser::new_ext(&line, Options::all()).all(is_text), "{line}");
        }
    }
}
