//! Each answer is shown once, in whatever order its live events and its entry arrive.

use std::time::{Duration, Instant};

use super::{AnswerAppender, AnswerFormat, OutputPiece, PartialAnswerTracker, partial_answer::ENTRY_TIMEOUT};
use crate::model::{Entry, EntryKind, LiveEvent, Outcome, Role, Status};

const FORMAT: AnswerFormat =
    AnswerFormat { whole: |text| text.trim().to_owned(), unfinished: |text| text.trim().to_owned() };

fn message(role: Role, text: &str) -> Entry {
    Entry { kind: EntryKind::Message, role, text: text.to_owned(), ..Entry::default() }
}

fn start(id: &str, text: &str, lacks_beginning: bool) -> LiveEvent {
    LiveEvent::Start { id: id.to_owned(), text: text.to_owned(), lacks_beginning }
}

/// Both kinds of client, given the same input.
struct Clients {
    now: Instant,
    tracker: PartialAnswerTracker,
    appender: AnswerAppender,
    /// What has been appended, with a line for each entry.
    output: String,
    streamed_count: usize,
}

impl Clients {
    fn new() -> Self {
        Self {
            now: Instant::now(),
            tracker: PartialAnswerTracker::default(),
            appender: AnswerAppender::new(FORMAT),
            output: String::new(),
            streamed_count: 0,
        }
    }

    fn append(&mut self, pieces: Vec<OutputPiece>) {
        for piece in pieces {
            self.streamed_count += usize::from(matches!(piece, OutputPiece::Finished { .. }));
            self.output += &match piece {
                OutputPiece::Entry(entry) => entry.text + "\n",
                OutputPiece::Text(text) => text,
                OutputPiece::Finished { rest, .. } => rest + "\n",
                OutputPiece::CutOff { rest } => rest + " [cut off]\n",
                OutputPiece::Replaced => " [replaced]\n".to_owned(),
            };
        }
    }

    fn wait(&mut self, time: Duration, status: Status) {
        self.now += time;
        let pieces = self.appender.advance(status, self.now);
        self.append(pieces);
    }

    fn event(&mut self, event: &LiveEvent) {
        self.tracker.apply(event, self.now);
        self.appender.apply(event, self.now);
        self.wait(Duration::from_millis(1), Status::Working);
    }

    fn entry(&mut self, entry: Entry) {
        self.tracker.add_entry(&entry);
        let pieces = self.appender.add_entries(vec![entry]);
        self.append(pieces);
        self.wait(Duration::from_millis(1), Status::Working);
    }

    fn shown(&self) -> Option<&str> {
        self.tracker.shown(self.now).map(|answer| answer.text.as_str())
    }

    fn begun_with(text: &str) -> Self {
        let mut clients = Self::new();
        clients.entry(message(Role::User, "prompt"));
        clients.event(&start("a", text, false));
        clients
    }
}

/// What a subscriber gets of an answer. It may join late, lose the sidecar and return, or miss all of it.
fn live_events(random: &mut fastrand::Rng, id: &str, words: &[String], interrupted: bool) -> Vec<LiveEvent> {
    let mut events = Vec::new();
    let mut is_connected = false;
    for (index, word) in words.iter().enumerate() {
        if is_connected && random.u8(..6) == 0 {
            is_connected = false;
            events.push(LiveEvent::End { interrupted: true });
        } else if is_connected {
            events.push(LiveEvent::Delta { text: word.clone() });
        } else if random.bool() {
            is_connected = true;
            let first = if random.u8(..4) == 0 { index } else { 0 };
            events.push(start(id, &words[first..=index].concat(), first > 0));
        }
    }
    events.extend(is_connected.then_some(LiveEvent::End { interrupted }));
    events
}

/// Plays a turn with its entries at random places among its live events, and checks what both clients show.
fn play_turn(clients: &mut Clients, random: &mut fastrand::Rng, turn: usize) {
    // Answers often repeat an earlier turn's text, or its start.
    let variant = random.u8(..2);
    let words: Vec<String> = (0..random.usize(1..7)).map(|index| format!("w{variant}{index} ")).collect();
    let text = words.concat().trim().to_owned();
    let is_interrupted = random.u8(..3) == 0;
    let has_entry = !is_interrupted || random.bool();
    let events = live_events(random, &format!("answer {turn}"), &words, is_interrupted);
    let prompt_at = random.usize(..=events.len());
    let entry_at = random.usize(prompt_at..=events.len());
    for index in 0..=events.len() {
        if index == prompt_at {
            clients.entry(message(Role::User, "prompt"));
        }
        if index == entry_at && has_entry {
            clients.entry(message(Role::Assistant, &text));
        }
        if let Some(event) = events.get(index) {
            clients.event(event);
        }
        if index >= entry_at && has_entry {
            assert_eq!(clients.shown(), None, "{events:?}");
        }
    }
    clients.wait(ENTRY_TIMEOUT, Status::Idle);
    assert_eq!(clients.shown(), None);
    let output = std::mem::take(&mut clients.output);
    let answer = output.strip_prefix("prompt\n").unwrap_or_else(|| panic!("{output:?} from {events:?}"));
    match answer.strip_suffix(" [cut off]\n") {
        Some(part) => assert!(!has_entry && text.starts_with(part), "{output:?} from {events:?}"),
        None => assert_eq!(answer, if has_entry { format!("{text}\n") } else { String::new() }, "{events:?}"),
    }
    if !has_entry {
        clients.entry(Entry { outcome: Some(Outcome::Interrupted), ..Entry::default() });
        clients.output.clear();
    }
}

#[test]
fn each_answer_is_shown_once_and_after_its_prompt_in_any_order_of_events() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut streamed_count = 0;
    for _ in 0..2000 {
        let mut clients = Clients::new();
        for turn in 0..5 {
            play_turn(&mut clients, &mut random, turn);
        }
        streamed_count += clients.streamed_count;
    }
    assert!(streamed_count > 1000, "{streamed_count}");
}

#[test]
fn a_replaced_answer_does_not_return_with_the_next_prompt() {
    let mut clients = Clients::begun_with("One");
    assert_eq!(clients.shown(), Some("One"));
    clients.entry(message(Role::Assistant, "One two"));
    clients.entry(message(Role::User, "next"));
    assert_eq!(clients.shown(), None);
    clients.event(&start("b", "One", false));
    assert_eq!(clients.shown(), Some("One"));
    assert_eq!(clients.output, "prompt\nOne two\nnext\nOne");
}

#[test]
fn an_answer_goes_on_after_a_long_outage() {
    let mut clients = Clients::begun_with("One");
    clients.event(&LiveEvent::End { interrupted: true });
    clients.wait(ENTRY_TIMEOUT * 10, Status::Unknown);
    assert_eq!(clients.shown(), None);
    clients.event(&start("a", "One two", false));
    assert_eq!(clients.shown(), Some("One two"));
    assert_eq!(clients.output, "prompt\nOne two");
}

#[test]
fn an_entry_that_differs_is_appended_whole_and_one_that_lags_is_not() {
    let mut clients = Clients::begun_with("One two");
    clients.entry(message(Role::Assistant, "One"));
    clients.entry(message(Role::Assistant, "Three"));
    assert_eq!(clients.output, "prompt\nOne two [replaced]\nThree\n");
}

#[test]
fn a_retry_follows_the_answer_that_it_cut_off() {
    let mut clients = Clients::begun_with("One");
    clients.event(&LiveEvent::End { interrupted: true });
    clients.event(&start("b", "Two", false));
    clients.wait(ENTRY_TIMEOUT, Status::Working);
    assert_eq!(clients.output, "prompt\nOne [cut off]\nTwo");
}

#[test]
fn a_finished_answer_stays_until_the_transcript_has_some_of_its_response() {
    for (entry, expected) in [("I will run it.", "I will run it.\n"), ("Other", "I will run it. [replaced]\nOther\n")] {
        let mut clients = Clients::begun_with("I will run it.");
        clients.event(&LiveEvent::End { interrupted: false });
        clients.wait(ENTRY_TIMEOUT * 100, Status::Blocked);
        assert_eq!(clients.shown(), Some("I will run it."));
        clients.entry(message(Role::Assistant, entry));
        assert_eq!(clients.shown(), None);
        assert_eq!(clients.output, format!("prompt\n{expected}"));
    }
}
