//! Sanitizing the part of an unfinished Markdown text that the rest of it will not change.
//!
//! Plain words are given out at once. So two things that come later can still change them: a line of `=` or `-` that
//! makes them a heading, and a row of dashes that makes them the header of a table without a leading `|`.

use std::ops::Range;

use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd};

use super::sanitize_markdown::sanitize;
use crate::model::text::inert;

/// A line that has only these so far may yet turn out to be a list's marker, a rule, an underline or a fence.
const BLOCK_MARKERS: &str = "0123456789.)-+*_=#:|>`~ \t";

/// The result has only whole code blocks and whole inline markup, so that anything may safely follow it.
pub fn sanitize_unfinished(markdown: &str) -> String {
    let source = inert(markdown.trim_start());
    sanitize(&source[..settled_length(&source)])
}

/// The end of the last word that is outside all markup that is, or may be, unfinished.
fn settled_length(source: &str) -> usize {
    let mut events = Parser::new_ext(source, Options::ENABLE_TABLES).into_offset_iter();
    let definitions = events.reference_definitions().iter();
    let first_definition = definitions.map(|(_, definition)| definition.span.start).min().unwrap_or(usize::MAX);
    let mut scan = Scan { source, ..Scan::default() };
    while let Some((event, range)) = events.next() {
        if range.start >= first_definition || may_be_reference(&event, &source[range.start..]) {
            break;
        }
        if let Event::Start(tag @ (Tag::CodeBlock(_) | Tag::Table(_) | Tag::HtmlBlock)) = &event {
            events.find(|(event, _)| *event == Event::End(tag.to_end()));
        }
        scan.read(&event, range);
    }
    scan.settled
}

/// A definition at the very end of the text can still make a link of this.
fn may_be_reference(event: &Event, from_here: &str) -> bool {
    match event {
        Event::Text(text) => text.contains('[') && !from_here.starts_with("[ ] "),
        Event::Start(Tag::Link { link_type, .. } | Tag::Image { link_type, .. }) => {
            !matches!(link_type, LinkType::Inline | LinkType::Autolink | LinkType::Email)
        }
        _ => false,
    }
}

#[derive(Default)]
struct Scan<'a> {
    source: &'a str,
    settled: usize,
    inline_depth: usize,
    list_depth: usize,
    /// The current block has a character that a later one may pair up with.
    has_opener: bool,
    /// The last block event did not begin a paragraph, a heading or an item.
    is_after_block: bool,
    /// An item has text after a block. Its spacing changes if a later blank line makes the list a loose one.
    depends_on_list: bool,
}

impl Scan<'_> {
    fn read(&mut self, event: &Event, range: Range<usize>) {
        match event {
            Event::Text(_) => self.read_text(range),
            Event::Code(_) => self.settle_at(range.end),
            Event::Start(Tag::Emphasis | Tag::Strong | Tag::Link { .. } | Tag::Image { .. }) => self.inline_depth += 1,
            Event::End(TagEnd::Emphasis | TagEnd::Strong | TagEnd::Link | TagEnd::Image) => {
                self.inline_depth -= 1;
                self.settle_at(range.end);
            }
            Event::InlineHtml(_) | Event::SoftBreak | Event::HardBreak => {}
            block => return self.read_block(block),
        }
        self.depends_on_list |= self.is_after_block;
    }

    fn read_block(&mut self, event: &Event) {
        match event {
            Event::Start(Tag::List(_)) => self.list_depth += 1,
            Event::End(TagEnd::List(_)) => self.list_depth -= 1,
            _ => {}
        }
        self.has_opener = false;
        self.is_after_block = !matches!(event, Event::Start(Tag::Paragraph | Tag::Heading { .. } | Tag::Item));
        self.depends_on_list &= self.list_depth > 0;
    }

    fn read_text(&mut self, range: Range<usize>) {
        for (offset, c) in self.source[range.clone()].char_indices() {
            let start = range.start + offset;
            let end = start + c.len_utf8();
            let is_before_space = self.source[end..].starts_with([' ', '\n']);
            self.has_opener |= match c {
                '`' | '|' => true,
                '*' | '<' => !is_before_space,
                '_' => !is_before_space && !self.source[..start].ends_with(char::is_alphanumeric),
                _ => false,
            };
            self.settle_at(end);
        }
    }

    /// A word is settled only by the space after it, because its end may show it to be an address.
    fn settle_at(&mut self, end: usize) {
        let (before, after) = self.source.split_at(end);
        let ends_word = after.starts_with([' ', '\n']) && !before.ends_with(|c: char| c.is_whitespace() || c == '\\');
        let is_in_doubt = self.has_opener || self.is_after_block || self.depends_on_list || self.inline_depth > 0;
        let mut line = before.chars().rev().take_while(|c| *c != '\n');
        if ends_word && !is_in_doubt && line.any(|c| !BLOCK_MARKERS.contains(c)) {
            self.settled = end;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::acp::sanitize_markdown::tests::assert_loads_nothing_and_has_quotes;

    #[rustfmt::skip]
    const PIECES: &[&str] = &[
        "a ", "a ", "word ", "b", " ", "\n", "\n", "\n\n", "é", "![a](//b)", "<img src=x>", "[a]: //b", "![a]", "[ ] ",
        "`", "``", "```", "\n```\n", "\n  ```\n", "~~~", "> ", "- ", "\n- ", "1. ", "  ", "    ", "|", "\n|-|\n", "-|-",
        "\\", "*", "**", "_", "# ", "=", "&#10;", "&gt;", "http://b", "@", "www.", "\r", "\t", "\x1b[", "[", "](", ")",
        "<", ">",
    ];

    fn random_text(random: &mut fastrand::Rng) -> String {
        let text: String = (0..random.usize(1..16)).map(|_| PIECES[random.usize(..PIECES.len())]).collect();
        text.trim_start().to_owned()
    }

    /// What is sent as the text grows one character at a time.
    fn chunks(text: &str) -> Vec<String> {
        let mut chunks: Vec<String> = Vec::new();
        for (end, _) in text.char_indices() {
            let sanitized = sanitize_unfinished(&text[..end]);
            let added = sanitized.strip_prefix(&chunks.concat()).filter(|added| !added.is_empty());
            chunks.extend(added.map(str::to_owned));
        }
        chunks
    }

    /// Whether it has one of the two constructs that change the words before them.
    fn changes_earlier_words(text: &str) -> bool {
        let source = inert(text);
        Parser::new_ext(&source, Options::ENABLE_TABLES).into_offset_iter().any(|(event, range)| match event {
            Event::Start(Tag::Heading { .. }) => source[range].trim_end().contains('\n'),
            Event::Start(Tag::Table(_)) => !source[range].starts_with('|'),
            _ => false,
        })
    }

    #[test]
    fn prose_comes_word_by_word_and_markup_comes_whole() {
        assert_eq!(
            chunks("It's a snake_case name, 2 * 3 .."),
            ["It's", " a", " snake_case", " name,", " 2", " \\*", " 3"]
        );
        assert_eq!(
            chunks("See **two bugs** in `a b` at a@b .."),
            ["See", " **two bugs**", " in", " `a b`", " at", " `a@b`"]
        );
        assert_eq!(
            chunks("Run:\n```sh\nls -l\n```\n- one two .."),
            ["Run:", "\n\n```sh\nls -l\n```\n\n\n\n- one", " two"]
        );
    }

    #[test]
    fn the_chunks_begin_what_the_whole_text_gives() {
        let mut random = fastrand::Rng::with_seed(1);
        let texts = std::iter::repeat_with(|| random_text(&mut random)).take(10_000);
        let differs =
            |text: &String| !sanitize(text).starts_with(&chunks(text).concat()) && !changes_earlier_words(text);
        assert_eq!(texts.filter(differs).take(20).collect::<Vec<_>>(), [""; 0]);
    }

    #[test]
    fn with_a_notice_after_any_chunk_no_text_loads_anything_or_passes_for_ours() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..4000 {
            let text = random_text(&mut random);
            let mut chunks = chunks(&text);
            chunks.extend(sanitize(&text).strip_prefix(&chunks.concat()).map(str::to_owned));
            let (before, after) = chunks.split_at(random.usize(..=chunks.len()));
            let joined = format!("{}\n\n> ours\n\n{}\n\n> ours", before.concat(), after.concat());
            assert_loads_nothing_and_has_quotes(&joined, 2);
        }
    }
}
