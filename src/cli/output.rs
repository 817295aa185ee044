//! Printing for people or for programs.

use std::io::{self, IsTerminal, Write};

use anstream::{AutoStream, ColorChoice};
use clap::builder::styling::{AnsiColor, Style};
use serde::Serialize;
use serde_json::json;

use super::hints;
pub use crate::model::format_age;
use crate::model::{
    Conversation, Error, Result, Status,
    text::{inert, inert_line, json_line},
};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARNING: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const PLAIN: Style = Style::new();

pub fn status_style(row: &Conversation) -> Style {
    match row.status {
        Status::Blocked => BAD.bold(),
        Status::Working => AnsiColor::Cyan.on_default(),
        Status::Idle => GOOD,
        Status::Unknown => WARNING,
        Status::Ended => DIM,
    }
}

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
    pub colour: bool,
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self { json, colour: !json && AutoStream::choice(&io::stdout()) != ColorChoice::Never }
    }

    /// `None` if lines may be any length.
    pub fn width(self) -> Option<usize> {
        if io::stdout().is_terminal()
            && let Ok((columns @ 1.., _)) = crossterm::terminal::size()
        {
            return Some(columns.into());
        }
        std::env::var("COLUMNS").ok()?.parse().ok()
    }

    /// Makes untrusted text inert, and then styles it.
    pub fn paint(self, style: Style, text: &str) -> String {
        if self.colour { format!("{style}{}{style:#}", inert(text)) } else { inert(text).into_owned() }
    }

    fn write(self, text: &str) -> io::Result<()> {
        let colour = if self.colour { ColorChoice::Always } else { ColorChoice::AlwaysAnsi };
        let mut stdout = AutoStream::new(io::stdout().lock(), colour);
        stdout.write_all(text.as_bytes())?;
        stdout.flush()
    }

    /// Writes to stdout as it is. When nobody is reading any more, the command has done its job.
    pub fn print(self, text: &str) -> Result<()> {
        match self.write(text) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => std::process::exit(0),
            outcome => outcome.map_err(|error| Error::file("write to", "stdout".as_ref(), error)),
        }
    }

    /// `for_people` must have made untrusted text inert.
    pub fn render(self, result: &impl Serialize, for_people: impl FnOnce() -> String) -> String {
        if self.json { format!("{{\"ok\":true,\"result\":{}}}\n", json_line(result)) } else { for_people() }
    }

    pub fn result(self, result: &impl Serialize, for_people: impl FnOnce() -> String) -> Result<()> {
        self.print(&self.render(result, for_people))
    }

    /// Prints the result of an act that has been carried out. No failure to print, a closed pipe included, changes `code`.
    pub fn result_with_code(self, code: u8, result: &impl Serialize, for_people: impl FnOnce() -> String) -> u8 {
        let _ = self.write(&self.render(result, for_people));
        code
    }

    /// Prints to stderr, so that a pipe gets only the data. Prints nothing with `--json`.
    pub fn print_notice(self, text: &str) {
        if !self.json {
            let _ = writeln!(io::stderr(), "{}", inert(text));
        }
    }

    /// Prints nothing with `--json`. No failure to print, a closed pipe included, stops the work that remains.
    pub fn print_progress(self, text: &str) {
        if !self.json {
            let _ = self.write(text);
        }
    }

    pub fn can_ask(self) -> bool {
        !self.json && io::stdin().is_terminal()
    }

    /// `None` if there is nobody to ask.
    pub fn read_answer(self, question: &str) -> Option<String> {
        if !self.can_ask() {
            return None;
        }
        self.print(question).ok()?;
        io::stdin().lines().next()?.ok()
    }

    /// Asks a yes-or-no question. Returns false if there is nobody to ask.
    pub fn confirm(self, question: &str) -> bool {
        let answer = self.read_answer(&format!("{question} [y/N] ")).unwrap_or_default();
        matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
    }

    /// Returns the exit code.
    pub fn error(self, error: &Error) -> u8 {
        let error = hints::add_to(error);
        if self.json {
            let _ = writeln!(io::stdout(), "{}", json_line(&json!({ "ok": false, "error": error })));
        }
        self.print_notice(&format!("error: {}", error.message));
        let candidates = error.details.get("candidates").and_then(|list| list.as_array()).into_iter().flatten();
        for candidate in candidates.filter(|candidate| candidate.is_object()) {
            let field = |name: &str| inert_line(candidate[name].as_str().unwrap_or_default(), 60);
            self.print_notice(
                format!("  {}  {}  {}  {}", field("id"), field("environment"), field("path"), field("title"))
                    .trim_end(),
            );
        }
        error.exit_code()
    }

    /// Labelled lines, aligned. Those without a value are left out.
    pub fn fields<'a>(self, fields: impl IntoIterator<Item = (&'a str, Option<String>)>) -> String {
        let line = |(label, value): (&str, Option<String>)| {
            Some(format!("{} {}\n", self.paint(DIM, &format!("{label:<12}")), inert_line(&value?, 2000)))
        };
        fields.into_iter().filter_map(line).collect()
    }
}
