//! Rewriting a conversation's Markdown so that it loads nothing, and has no image, link, HTML or block quote.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::model::{
    markdown::{code_span, fenced, fenced_as},
    text::inert,
};

/// Some clients render code blocks in these languages, and the result can load an image.
const DRAWN_LANGUAGES: [&str; 3] = ["mermaid", "html", "svg"];

/// Escapes plain text so that it is shown unchanged. The result may follow one of our labels on the same line.
pub fn literal(text: &str) -> String {
    if text.trim().contains('\n') {
        return format!("\n{}", fenced(text, usize::MAX).0);
    }
    let mut writer = Writer { text: inert(text.trim()).into_owned(), ..Writer::default() };
    writer.write_text();
    writer.out
}

/// Keeps paragraphs, headings, lists, emphasis and code. URLs, and the source of tables, are shown as code.
pub fn safe(markdown: &str) -> String {
    let source = inert(markdown);
    let mut writer = Writer::default();
    let mut events = Parser::new_ext(&source, Options::ENABLE_TABLES).into_offset_iter();
    while let Some((event, range)) = events.next() {
        match event {
            Event::Start(tag @ (Tag::Table(_) | Tag::HtmlBlock)) => {
                events.find(|(event, _)| *event == Event::End(tag.to_end()));
                writer.block("text", &source[range]);
            }
            Event::Start(Tag::CodeBlock(kind)) => {
                let inside = events.by_ref().map_while(|(event, _)| match event {
                    Event::Text(text) => Some(text.into_string()),
                    _ => None,
                });
                writer.block(language(&kind), &inside.collect::<String>());
            }
            other => writer.take(other),
        }
    }
    writer.write_text();
    writer.out.trim().to_owned()
}

fn language<'a>(kind: &'a CodeBlockKind) -> &'a str {
    let is_harmless = |name: &str| {
        name.chars().all(|c| c.is_ascii_alphanumeric()) && !DRAWN_LANGUAGES.contains(&name.to_lowercase().as_str())
    };
    match kind {
        CodeBlockKind::Fenced(name) if is_harmless(name) => name,
        _ => "text",
    }
}

#[derive(Default)]
struct Writer {
    out: String,
    /// Plain text that is held back, because a URL may arrive in several events.
    text: String,
    /// The next number of each open list, if it is numbered.
    lists: Vec<Option<u64>>,
    /// The URL of each open link or image.
    addresses: Vec<String>,
    /// A line of the current item has been written, so the next paragraph needs a line of its own.
    is_in_line: bool,
    /// A code block has closed every list in the output. Later items are not indented, or they would be read as code.
    is_flat: bool,
}

impl Writer {
    fn take(&mut self, event: Event) {
        match event {
            Event::Text(text) | Event::InlineHtml(text) => self.text += &inert(&text).replace('\n', " "),
            Event::Code(code) => {
                self.write_text();
                self.code(&code);
            }
            Event::SoftBreak | Event::HardBreak => self.mark("\n"),
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) => self.mark("*"),
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) => self.mark("**"),
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                self.addresses.push(dest_url.into_string());
            }
            Event::End(TagEnd::Link | TagEnd::Image) => self.address(),
            Event::Start(Tag::Heading { .. }) if self.lists.is_empty() => self.mark("\n\n### "),
            Event::Start(Tag::Paragraph | Tag::Heading { .. }) | Event::Rule => self.paragraph(),
            Event::Start(Tag::List(first)) => {
                if self.lists.is_empty() {
                    self.mark("\n");
                    self.is_flat = false;
                }
                self.lists.push(first);
            }
            Event::End(TagEnd::List(_)) => {
                self.lists.pop();
            }
            Event::Start(Tag::Item) => self.item(),
            _ => {}
        }
    }

    fn mark(&mut self, markup: &str) {
        self.write_text();
        self.out += markup;
    }

    fn paragraph(&mut self) {
        self.write_text();
        if self.lists.is_empty() {
            self.out += "\n\n";
        } else if self.is_in_line {
            self.out += "\n";
        }
    }

    fn item(&mut self) {
        let depth = if self.is_flat { 0 } else { self.lists.len().saturating_sub(1) };
        let indent = |list: &Option<u64>| list.map_or(2, |next| next.saturating_sub(1).to_string().len() + 2);
        let indent = " ".repeat(self.lists[..depth].iter().map(indent).sum());
        let marker = match self.lists.last_mut() {
            Some(Some(next)) => format!("{}.", std::mem::replace(next, next.saturating_add(1))),
            _ => "-".to_owned(),
        };
        self.mark(&format!("\n{indent}{marker} "));
        self.is_in_line = false;
    }

    /// Always writes at the left margin, so that no mistake in indentation can let the text escape from the block.
    fn block(&mut self, language: &str, text: &str) {
        self.mark(&format!("\n\n{}\n", fenced_as(language, text)));
        self.is_flat = true;
    }

    fn address(&mut self) {
        let Some(url) = self.addresses.pop().filter(|url| !self.text.ends_with(url)) else { return };
        self.text += " (";
        self.write_text();
        self.code(&url);
        self.text += ")";
    }

    fn code(&mut self, code: &str) {
        // Two adjacent code spans would be parsed as one span with different delimiters.
        if self.out.ends_with('`') {
            self.out.push(' ');
        }
        self.out += &code_span(&inert(code).replace('\n', " "));
        self.is_in_line = true;
    }

    fn write_text(&mut self) {
        let text = std::mem::take(&mut self.text);
        for piece in text.split_inclusive(char::is_whitespace) {
            let word = piece.trim_end();
            // Some renderers turn a bare URL into a link, and fetch its icon.
            if word.contains("://") || word.contains('@') || word.to_lowercase().contains("www.") {
                self.code(word);
            } else {
                self.word(word);
            }
            if !self.out.ends_with('\n') {
                self.out += &piece[word.len()..];
            }
        }
    }

    fn word(&mut self, word: &str) {
        let mut previous = ' ';
        for c in word.chars() {
            let begins_line = self.out.is_empty() || self.out.ends_with('\n');
            let is_markup = "\\`*[]<>&~|".contains(c) || (c == '_' && !previous.is_alphanumeric());
            if is_markup || (begins_line && c.is_ascii_punctuation()) {
                self.out.push('\\');
            }
            self.out.push(c);
            self.is_in_line = true;
            previous = c;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn an_ordinary_answer_keeps_its_form() {
        let answer = "Fixed **two** bugs in `a_b.rs`:\n\n1. the *first*\n   - in snake_case\n2. the second";
        assert_eq!(safe(answer), answer);
        assert_eq!(safe("```rust\nlet a = b[0];\n```"), "```rust\nlet a = b[0];\n```");
    }

    #[test]
    fn an_address_is_shown_as_code() {
        assert_eq!(safe("![cat](http://a.test/c.png)"), "cat (`http://a.test/c.png`)");
        assert_eq!(safe("See <http://a.test> or www.a.test"), "See `http://a.test` or `www.a.test`");
        assert_eq!(literal("![a](//b)"), "\\!\\[a\\](//b)");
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

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_text_loads_anything_or_passes_for_ours(first in hostile_text(), second in hostile_text()) {
            let joined = format!("{}\n\n{}\n\n{}\n\n> ours", safe(&first), literal(&first), safe(&second));
            let mut quotes = 0;
            for event in Parser::new_ext(&joined, Options::ENABLE_TABLES) {
                quotes += usize::from(matches!(event, Event::Start(Tag::BlockQuote(_))));
                let loads = matches!(
                    event,
                    Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. } | Tag::Link { .. })
                );
                prop_assert!(!loads, "{joined}");
            }
            prop_assert_eq!(quotes, 1, "{}", joined);
        }
    }
}
