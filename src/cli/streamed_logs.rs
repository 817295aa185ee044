//! `logs --follow` on a terminal, where an answer is printed while it is being written.

use std::time::Instant;

use uuid::Uuid;

use super::{
    context::CommandContext,
    entries,
    output::{DIM, Output},
};
use crate::{
    client::{
        AnswerAppender, AnswerFeed, AnswerFormat, OutputPiece, TranscriptFollower, TranscriptUpdate, writing_status,
    },
    model::{Entry, LiveEvent, Result, Status, TranscriptPage, text::inert},
};

/// Each character is made inert by itself, so it does not matter where a delta ends.
const FORMAT: AnswerFormat = AnswerFormat { whole: indented, unfinished: indented };

fn indented(text: &str) -> String {
    inert(text.trim()).replace('\n', "\n  ")
}

pub async fn follow(
    context: &CommandContext,
    mut follower: TranscriptFollower,
    id: Uuid,
    uses_default_tail: bool,
) -> Result<()> {
    let mut feed = AnswerFeed::open(&context.dirs, id);
    let mut printer = Printer {
        output: context.output,
        appender: AnswerAppender::new(FORMAT),
        is_line_open: false,
        has_printed_beginning: false,
    };
    loop {
        if let Some(update) = follower.read_update().await? {
            printer.print_update(update, uses_default_tail)?;
        }
        if !follower.is_caught_up() {
            continue;
        }
        printer.advance(follower.feed.listing.get(id).map_or(Status::Unknown, |row| writing_status(row)))?;
        tokio::select! {
            () = follower.changed() => {}
            printed = printer.print_deltas(&mut feed) => printed?,
        }
    }
}

struct Printer {
    output: Output,
    appender: AnswerAppender,
    /// The cursor is at the end of an unfinished answer.
    is_line_open: bool,
    has_printed_beginning: bool,
}

impl Printer {
    /// Prints deltas as they come, and resolves when an answer starts or ends. Safe to cancel.
    async fn print_deltas(&mut self, feed: &mut AnswerFeed) -> Result<()> {
        loop {
            let events = feed.next_events().await;
            for event in &events {
                self.appender.apply(event, Instant::now());
            }
            if !events.iter().all(|event| matches!(event, LiveEvent::Delta { .. })) {
                return Ok(());
            }
            self.advance(Status::Working)?;
        }
    }

    fn advance(&mut self, status: Status) -> Result<()> {
        self.appender.advance(status, Instant::now()).into_iter().try_for_each(|piece| self.print_piece(piece))
    }

    fn print_update(&mut self, update: TranscriptUpdate, uses_default_tail: bool) -> Result<()> {
        match update {
            TranscriptUpdate::Entries(page) => return self.print_entries(page),
            TranscriptUpdate::History(ref page) => self.appender.add_history(&page.entries),
            TranscriptUpdate::Rewound | TranscriptUpdate::Waiting(_) => {}
        }
        self.close_line()?;
        entries::print_update(self.output, &update, uses_default_tail)
    }

    /// Entries that follow one another are printed as one page, so that a result stays under its call.
    fn print_entries(&mut self, mut page: TranscriptPage) -> Result<()> {
        for piece in self.appender.add_entries(std::mem::take(&mut page.entries)) {
            if let OutputPiece::Entry(entry) = piece {
                page.entries.push(entry);
                continue;
            }
            self.print_page(&TranscriptPage { gaps: Vec::new(), ..page.clone() })?;
            page.entries.clear();
            self.print_piece(piece)?;
        }
        self.print_page(&page)
    }

    fn print_page(&mut self, page: &TranscriptPage) -> Result<()> {
        if !page.entries.is_empty() || !page.gaps.is_empty() {
            self.close_line()?;
        }
        entries::print_page(self.output, page, false)
    }

    fn print_piece(&mut self, piece: OutputPiece) -> Result<()> {
        match piece {
            OutputPiece::Text(text) => self.print_text(&text),
            OutputPiece::Finished { rest, entry: Entry { clipped, .. } } => {
                self.end_answer(&rest, clipped.then_some("[clipped]"))
            }
            OutputPiece::CutOff { rest } => self.end_answer(&rest, Some("[cut off]")),
            OutputPiece::Replaced => self.end_answer("", Some("[the finished answer differs, and follows whole]")),
            // Only `add_entries` gives these, and `print_entries` has taken them out.
            OutputPiece::Entry(_) => Ok(()),
        }
    }

    fn print_text(&mut self, text: &str) -> Result<()> {
        if !std::mem::replace(&mut self.is_line_open, true) {
            let note = std::mem::replace(&mut self.has_printed_beginning, true).then_some("continued");
            self.output.print(&format!("{}  ", entries::partial_answer_heading(self.output, note)))?;
        }
        self.output.print(text)
    }

    fn end_answer(&mut self, rest: &str, note: Option<&str>) -> Result<()> {
        let note = note.map(|note| format!("\n  {}", self.output.paint(DIM, note))).unwrap_or_default();
        if !rest.is_empty() || !note.is_empty() {
            self.print_text(&format!("{rest}{note}"))?;
        }
        self.has_printed_beginning = false;
        self.close_line()
    }

    fn close_line(&mut self) -> Result<()> {
        if std::mem::take(&mut self.is_line_open) { self.output.print("\n\n") } else { Ok(()) }
    }
}
