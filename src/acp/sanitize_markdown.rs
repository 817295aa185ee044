//! Rewriting a conversation's Markdown so that it loads nothing, and has no image, link, HTML or block quote.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::model::{
    markdown::{code_span, fenced, fenced_as},
    text::inert,
};

/// Some clients render code blocks in these languages, and the result can load an image.
const RENDERED_LANGUAGES: [&str; 3] = ["mermaid", "html", "svg"];

/// Escapes plain text so that it is shown unchanged. The result may follow one of our labels on the same line.
pub fn escape_text(text: &str) -> String {
    if text.trim().contains('\n') {
        return format!("\n{}", fenced(text, usize::MAX).0);
    }
    let mut writer = MarkdownWriter { pending_text: inert(text.trim()).into_owned(), ..MarkdownWriter::default() };
    writer.flush_text();
    writer.out
}

/// Keeps paragraphs, headings, lists, emphasis and code. URLs, and the source of tables, are shown as code.
pub fn sanitize(markdown: &str) -> String {
    let source = inert(markdown);
    let mut writer = MarkdownWriter::default();
    let mut events = Parser::new_ext(&source, Options::ENABLE_TABLES).into_offset_iter();
    while let Some((event, range)) = events.next() {
        match event {
            Event::Start(tag @ (Tag::Table(_) | Tag::HtmlBlock)) => {
                events.find(|(event, _)| *event == Event::End(tag.to_end()));
                writer.write_code_block("text", &source[range]);
            }
            Event::Start(Tag::CodeBlock(kind)) => {
                let inside = events.by_ref().map_while(|(event, _)| match event {
                    Event::Text(text) => Some(text.into_string()),
                    _ => None,
                });
                writer.write_code_block(safe_language(&kind), &inside.collect::<String>());
            }
            other => writer.write_event(other),
        }
    }
    writer.flush_text();
    writer.out.trim().to_owned()
}

fn safe_language<'a>(kind: &'a CodeBlockKind) -> &'a str {
    let is_harmless = |name: &str| {
        name.chars().all(|c| c.is_ascii_alphanumeric()) && !RENDERED_LANGUAGES.contains(&name.to_lowercase().as_str())
    };
    match kind {
        CodeBlockKind::Fenced(name) if is_harmless(name) => name,
        _ => "text",
    }
}

#[derive(Default)]
struct MarkdownWriter {
    out: String,
    /// Plain text that is held back, because a URL may arrive in several events.
    pending_text: String,
    /// The next number of each open list, if it is numbered.
    lists: Vec<Option<u64>>,
    /// The URL of each open link or image.
    link_urls: Vec<String>,
    /// A line of the current item has been written, so the next paragraph needs a line of its own.
    item_has_text: bool,
    /// A code block has closed every list in the output. Later items are not indented, or they would be read as code.
    is_flat: bool,
}

impl MarkdownWriter {
    fn write_event(&mut self, event: Event) {
        match event {
            Event::Text(text) | Event::InlineHtml(text) => self.pending_text += &inert(&text).replace('\n', " "),
            Event::Code(code) => {
                self.flush_text();
                self.write_code_span(&code);
            }
            Event::SoftBreak | Event::HardBreak => self.write_markup("\n"),
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) => self.write_markup("*"),
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) => self.write_markup("**"),
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                self.link_urls.push(dest_url.into_string());
            }
            Event::End(TagEnd::Link | TagEnd::Image) => self.write_link_url(),
            Event::Start(Tag::Heading { .. }) if self.lists.is_empty() => self.write_markup("\n\n### "),
            Event::Start(Tag::Paragraph | Tag::Heading { .. }) | Event::Rule => self.start_paragraph(),
            Event::Start(Tag::List(first)) => {
                if self.lists.is_empty() {
                    self.write_markup("\n");
                    self.is_flat = false;
                }
                self.lists.push(first);
            }
            Event::End(TagEnd::List(_)) => {
                self.lists.pop();
            }
            Event::Start(Tag::Item) => self.start_item(),
            _ => {}
        }
    }

    fn write_markup(&mut self, markup: &str) {
        self.flush_text();
        self.out += markup;
    }

    fn start_paragraph(&mut self) {
        self.flush_text();
        if self.lists.is_empty() {
            self.out += "\n\n";
        } else if self.item_has_text {
            self.out += "\n";
        }
    }

    fn start_item(&mut self) {
        let depth = if self.is_flat { 0 } else { self.lists.len().saturating_sub(1) };
        let indent = |list: &Option<u64>| list.map_or(2, |next| next.saturating_sub(1).to_string().len() + 2);
        let indent = " ".repeat(self.lists[..depth].iter().map(indent).sum());
        let marker = match self.lists.last_mut() {
            Some(Some(next)) => format!("{}.", std::mem::replace(next, next.saturating_add(1))),
            _ => "-".to_owned(),
        };
        self.write_markup(&format!("\n{indent}{marker} "));
        self.item_has_text = false;
    }

    /// Always writes at the left margin, so that no mistake in indentation can let the text escape from the block.
    fn write_code_block(&mut self, language: &str, text: &str) {
        self.write_markup(&format!("\n\n{}\n", fenced_as(language, text)));
        self.is_flat = true;
    }

    fn write_link_url(&mut self) {
        let Some(url) = self.link_urls.pop().filter(|url| !self.pending_text.ends_with(url)) else { return };
        self.pending_text += " (";
        self.flush_text();
        self.write_code_span(&url);
        self.pending_text += ")";
    }

    fn write_code_span(&mut self, code: &str) {
        // Two adjacent code spans would be parsed as one span with different delimiters.
        if self.out.ends_with('`') {
            self.out.push(' ');
        }
        self.out += &code_span(&inert(code).replace('\n', " "));
        self.item_has_text = true;
    }

    fn flush_text(&mut self) {
        let text = std::mem::take(&mut self.pending_text);
        for piece in text.split_inclusive(char::is_whitespace) {
            let word = piece.trim_end();
            // Some renderers turn a bare URL into a link, and fetch its icon.
            if word.contains("://") || word.contains('@') || word.to_lowercase().contains("www.") {
                self.write_code_span(word);
            } else {
                self.write_escaped(word);
            }
            if !self.out.ends_with('\n') {
                self.out += &piece[word.len()..];
            }
        }
    }

    fn write_escaped(&mut self, word: &str) {
        let mut previous = ' ';
        for c in word.chars() {
            let begins_line = self.out.is_empty() || self.out.ends_with('\n');
            let is_markup = "\\`*[]<>&~|".contains(c) || (c == '_' && !previous.is_alphanumeric());
            if is_markup || (begins_line && c.is_ascii_punctuation()) {
                self.out.push('\\');
            }
            self.out.push(c);
            self.item_has_text = true;
            previous = c;
        }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn an_ordinary_answer_keeps_its_form() {
        let answer = "Fixed **two** bugs in `a_b.rs`:\n\n1. the *first*\n   - in snake_case\n2. the second";
        assert_eq!(sanitize(answer), answer);
        assert_eq!(sanitize("```rust\nlet a = b[0];\n```"), "```rust\nlet a = b[0];\n```");
    }

    #[test]
    fn an_address_is_shown_as_code() {
        assert_eq!(sanitize("![cat](http://a.test/c.png)"), "cat (`http://a.test/c.png`)");
        assert_eq!(sanitize("See <http://a.test> or www.a.test"), "See `http://a.test` or `www.a.test`");
        assert_eq!(escape_text("![a](//b)"), "\\!\\[a\\](//b)");
    }

    fn hostile_text() -> impl Strategy<Value = String> {
        let pieces = vec![
            "![a](//b)",
            "<img src=x>",
            "[a]: //b",
            "![a]",
            "`",
            "``",
            "```",
            "~~~",
            "\n",
            "\n\n",
            "> ",
            "- ",
            "1. ",
            "    ",
            " ",
            "|",
            "-|-",
            ":-:",
            "\\",
            "*",
            "**",
            "a",
            "#",
            "&#10;",
            "&gt;",
            "http://b",
            "\r",
            "\t",
            "[",
            "](",
            ")",
        ];
        prop::collection::vec(prop::sample::select(pieces), 0..14).prop_map(|pieces| pieces.concat())
    }

    /// Our own notices are block quotes, so one more quote would pass for a notice.
    #[track_caller]
    pub fn assert_loads_nothing_and_has_quotes(markdown: &str, expected_quotes: usize) {
        let mut quotes = 0;
        for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
            quotes += usize::from(matches!(event, Event::Start(Tag::BlockQuote(_))));
            let loads = matches!(
                event,
                Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. } | Tag::Link { .. })
            );
            assert!(!loads, "{markdown:?}");
        }
        assert_eq!(quotes, expected_quotes, "{markdown:?}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_text_loads_anything_or_passes_for_ours(first in hostile_text(), second in hostile_text()) {
            let joined = format!("{}\n\n{}\n\n{}\n\n> ours", sanitize(&first), escape_text(&first), sanitize(&second));
            assert_loads_nothing_and_has_quotes(&joined, 1);
        }
    }
}
