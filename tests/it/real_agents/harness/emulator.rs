//! Turns what a program writes to its terminal into the screen and the title that herdr would report.

use std::{sync::mpsc, time::Duration};

use alacritty_terminal::{
    Term,
    event::{Event, EventListener},
    grid::Dimensions,
    index::Line,
    term::{
        Config, TermMode,
        cell::{Cell, Flags},
        test::TermSize,
    },
    vte::ansi::{Color, NamedColor, Processor, Timeout},
};

const ATTRIBUTE_CODES: [(Flags, u8); 5] =
    [(Flags::BOLD, 1), (Flags::DIM, 2), (Flags::ITALIC, 3), (Flags::UNDERLINE, 4), (Flags::INVERSE, 7)];
const FOREGROUND_CODE: u8 = 38;
const BACKGROUND_CODE: u8 = 48;

pub struct Emulator {
    parser: Processor<NoSynchronizedUpdates>,
    term: Term<EventSender>,
    events: mpsc::Receiver<Event>,
    title: Option<String>,
}

impl Emulator {
    pub fn new(rows: u16, columns: u16) -> Self {
        let (sender, events) = mpsc::channel();
        let config = Config { scrolling_history: 0, ..Config::default() };
        let term = Term::new(config, &TermSize::new(columns.into(), rows.into()), EventSender(sender));
        Self { parser: Processor::new(), term, events, title: None }
    }

    /// Updates the screen and the title, and returns the answers to queries, which agents wait for when they start.
    pub fn process(&mut self, output: &[u8]) -> String {
        self.parser.advance(&mut self.term, output);
        let mut answers = String::new();
        for event in self.events.try_iter() {
            match event {
                Event::PtyWrite(answer) => answers.push_str(&answer),
                Event::Title(title) => self.title = (!title.is_empty()).then_some(title),
                Event::ResetTitle => self.title = None,
                // Queries for colours and pixel sizes go unanswered, since agents start without them.
                _ => {}
            }
        }
        answers
    }

    pub fn title(&self) -> Option<String> {
        self.title.clone()
    }

    pub fn wants_bracketed_paste(&self) -> bool {
        self.term.mode().contains(TermMode::BRACKETED_PASTE)
    }

    pub fn text(&self) -> String {
        let row_text = |row: Vec<&Cell>| row.into_iter().flat_map(characters).collect::<String>();
        self.rows().map(|row| format!("{}\n", row_text(row).trim_end())).collect()
    }

    pub fn styled_text(&self) -> String {
        self.rows().map(|row| styled_row(&row)).collect::<Vec<_>>().join("\n")
    }

    /// Leaves out the second cell of each wide character and the unused cells at a row's end, since they hold no text.
    fn rows(&self) -> impl Iterator<Item = Vec<&Cell>> {
        (0..self.term.screen_lines()).map(|number| {
            let row = &self.term.grid()[Line::from(number)][..];
            let used = row.iter().rposition(|cell| *cell != Cell::default()).map_or(0, |last| last + 1);
            // The first cell decides, because erasing a wide character leaves its second cell marked.
            let follows_wide = |column: usize| column > 0 && row[column - 1].flags.contains(Flags::WIDE_CHAR);
            (0..used).filter(|&column| !follows_wide(column)).map(|column| &row[column]).collect()
        })
    }
}

fn characters(cell: &Cell) -> impl Iterator<Item = char> {
    // Alacritty marks the cell in which a tab began, but a screen shows a space there.
    let first = if cell.c == '\t' { ' ' } else { cell.c };
    std::iter::once(first).chain(cell.zerowidth().unwrap_or_default().iter().copied())
}

fn styled_row(row: &[&Cell]) -> String {
    let plain = style_sequence(&Cell::default());
    let mut current = plain.clone();
    let mut text = String::new();
    for cell in row {
        let style = style_sequence(cell);
        if style != current {
            text.push_str(&style);
            current = style;
        }
        text.extend(characters(cell));
    }
    if current != plain {
        text.push_str(&plain);
    }
    text
}

/// The sequence starts with a reset, so that it does not depend on the style before it.
fn style_sequence(cell: &Cell) -> String {
    let attributes = ATTRIBUTE_CODES.iter().filter(|(flag, _)| cell.flags.contains(*flag));
    let attributes: String = attributes.map(|(_, code)| format!(";{code}")).collect();
    let foreground = colour_codes(FOREGROUND_CODE, cell.fg);
    let background = colour_codes(BACKGROUND_CODE, cell.bg);
    format!("\x1b[0{attributes}{foreground}{background}m")
}

fn colour_codes(target_code: u8, colour: Color) -> String {
    match colour {
        Color::Named(NamedColor::Foreground | NamedColor::Background) => String::new(),
        Color::Named(name) => format!(";{target_code};5;{}", name as usize),
        Color::Indexed(index) => format!(";{target_code};5;{index}"),
        Color::Spec(rgb) => format!(";{target_code};2;{};{};{}", rgb.r, rgb.g, rgb.b),
    }
}

struct EventSender(mpsc::Sender<Event>);

impl EventListener for EventSender {
    fn send_event(&self, event: Event) {
        self.0.send(event).unwrap();
    }
}

/// The parser holds a frame back (mode 2026) only while a timeout is pending. None ever is, so that the product
/// also meets screens that are half drawn.
#[derive(Default)]
struct NoSynchronizedUpdates;

impl Timeout for NoSynchronizedUpdates {
    fn set_timeout(&mut self, _: Duration) {}

    fn clear_timeout(&mut self) {}

    fn pending_timeout(&self) -> bool {
        false
    }
}

mod tests {
    use super::*;

    fn after(output: &str) -> Emulator {
        let mut emulator = Emulator::new(3, 6);
        emulator.process(output.as_bytes());
        emulator
    }

    /// Copilot draws the last cell with wrapping off, and then moves from there to what has changed.
    #[test]
    fn the_cursor_stays_in_the_last_column_after_the_last_cell_is_drawn() {
        let screen = "one\r\ntwo\r\n-----\x1b[?7l-\x1b[?7h";
        assert_eq!(after(&format!("{screen}\x1b[2A|")).text(), "one  |\ntwo\n------\n");
        assert_eq!(after(&format!("{screen}\x1b[A\x085s")).text(), "one\ntwo 5s\n------\n");
    }

    #[test]
    fn styles_and_wide_characters_keep_their_columns() {
        let emulator = after("界\x1b[2;44me\u{301}\x1b[mx\r\n\x1b[1;38;2;1;2;3mb");
        assert_eq!(emulator.text(), "界e\u{301}x\nb\n\n");
        assert_eq!(emulator.styled_text(), "界\x1b[0;2;48;5;4me\u{301}\x1b[0mx\n\x1b[0;1;38;2;1;2;3mb\x1b[0m\n");
    }

    #[test]
    fn an_erased_wide_character_leaves_two_spaces() {
        assert_eq!(after("界x\r\x1b[X").text(), "  x\n\n\n");
    }

    #[test]
    fn a_query_is_answered_and_a_frame_shows_before_its_end() {
        let mut emulator = after("\x1b]0;a; b\x07\x1b[?2026hab");
        assert_eq!(emulator.process(b"\x1b[6n"), "\x1b[1;3R");
        assert_eq!(emulator.text(), "ab\n\n\n");
        assert_eq!(emulator.title().as_deref(), Some("a; b"));
    }
}
