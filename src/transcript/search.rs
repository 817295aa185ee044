//! Finding text in one history.

use std::{io, time::Instant};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use regex::{Regex, RegexBuilder, bytes};

use super::{cursor::Cursor, history::History};
use crate::model::{Code, Entry, EntryKind, Outcome, Result, Role, Time, text::one_line};

const SNIPPET_CHARS: usize = 400;
const BYTES_BEFORE_MATCH: usize = 50;
const BYTES_AFTER_MATCH: usize = 100;

#[derive(Clone)]
pub struct SearchQuery {
    text: Regex,
    /// Matches the stored JSON of every message that `text` matches, and little else.
    prefilter: Option<bytes::Regex>,
}

pub struct SearchHit {
    pub snippet: String,
    pub cursor: String,
    pub kind: EntryKind,
    pub role: Role,
    pub at: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StopReason {
    TimeLimit,
    MatchLimit,
}

impl SearchQuery {
    pub fn new(words: &str) -> Result<Self> {
        let invalid =
            |cause: &str| Code::InvalidRequest.because("invalid_query", format!("cannot search for that: {cause}"));
        if words.trim().is_empty() {
            return Err(invalid("it is blank"));
        }
        // A phrase may be broken across lines, and a phone types another apostrophe than a model does.
        let pattern = |word| regex::escape(word).replace('’', "'").replace('\'', "['’]");
        let phrase = words.split(' ').map(pattern).collect::<Vec<_>>().join(r"[ \t\r\n]+");
        let text =
            RegexBuilder::new(&phrase).case_insensitive(true).build().map_err(|error| invalid(&error.to_string()))?;
        // JSON writers may escape all but these. The prefilter uses one word, as an entry may join several fields.
        let is_verbatim = |c: char| c.is_ascii_alphanumeric() || "-_.,".contains(c);
        let longest = words.split(|c| !is_verbatim(c)).max_by_key(|run| run.len()).filter(|run| run.len() >= 2);
        let prefilter = longest.and_then(|run| {
            bytes::RegexBuilder::new(&markdown_tolerant_pattern(run)).case_insensitive(true).build().ok()
        });
        Ok(Self { text, prefilter })
    }

    /// The first match with the words around it.
    pub fn snippet(&self, text: &str) -> Option<String> {
        let found = self.text.find(text)?;
        let start = text.floor_char_boundary(found.start().saturating_sub(BYTES_BEFORE_MATCH));
        let end = text.ceil_char_boundary(found.end() + BYTES_AFTER_MATCH);
        let cut = |is_cut| if is_cut { "…" } else { "" };
        Some(format!("{}{}{}", cut(start > 0), one_line(&text[start..end], SNIPPET_CHARS), cut(end < text.len())))
    }

    /// An answer is searched first as rendered text, and then as Markdown source, which includes the URLs of links.
    fn entry_snippet(&self, entry: &Entry) -> Option<String> {
        let rendered = entry.is_answer().then(|| strip_markdown(&entry.text));
        let questions =
            entry.questions.iter().flat_map(|question| std::iter::once(&question.text).chain(&question.options));
        rendered.iter().chain([&entry.text]).chain(questions).find_map(|text| self.snippet(text))
    }
}

/// A pattern for `word` that lets emphasis, code or a link end or begin at its punctuation, as in `**done**.`
fn markdown_tolerant_pattern(word: &str) -> String {
    const MARKS: &str = r"(?:[*_`~\[\\]|\]\((?-u:[^)])*\))*";
    let piece = |c: char| if c.is_ascii_alphanumeric() { c.to_string() } else { format!("{MARKS}[{c}]{MARKS}") };
    word.trim_matches(|c: char| c.is_ascii_punctuation()).chars().map(piece).collect()
}

fn strip_markdown(markdown: &str) -> String {
    let mut words = String::with_capacity(markdown.len());
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH) {
        match event {
            Event::Text(text) | Event::Code(text) | Event::Html(text) | Event::InlineHtml(text) => words += &text,
            Event::Start(Tag::Emphasis | Tag::Strong | Tag::Strikethrough | Tag::Link { .. })
            | Event::End(TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough | TagEnd::Link) => {}
            _ => words.push('\n'),
        }
    }
    words
}

/// Messages, questions, tool calls and errors are searched. The output of a tool that succeeded is not.
fn is_searchable(entry: &Entry) -> bool {
    let is_error = entry.outcome == Some(Outcome::Failed) && entry.kind != EntryKind::Approval;
    let is_message = entry.kind == EntryKind::Message || entry.concludes || !entry.questions.is_empty();
    is_message || is_error || entry.kind == EntryKind::ToolCall
}

pub fn run(
    history: &mut dyn History,
    query: &SearchQuery,
    limit: usize,
    deadline: Instant,
) -> io::Result<(Vec<SearchHit>, Option<StopReason>)> {
    if let Some(filter) = &query.prefilter {
        history.set_prefilter(filter, deadline);
    }
    let mut hits = Vec::new();
    while let Some(step) = history.previous()? {
        for (index, entry) in step.entries.iter().enumerate().rev().filter(|(_, entry)| is_searchable(entry)) {
            let Some(snippet) = query.entry_snippet(entry) else { continue };
            if hits.len() == limit {
                return Ok((hits, Some(StopReason::MatchLimit)));
            }
            hits.push(SearchHit {
                snippet,
                cursor: Cursor { on_entry: true, ..Cursor::at(history, &step.position, index)? }.encode(),
                kind: entry.kind,
                role: entry.role,
                at: entry.at,
            });
        }
        if Instant::now() >= deadline {
            break;
        }
    }
    Ok((hits, (Instant::now() >= deadline).then_some(StopReason::TimeLimit)))
}
