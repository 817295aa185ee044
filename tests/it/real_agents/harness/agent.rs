//! Drives a real agent in a pane, as a person in its terminal would.

use std::fs;

use super::AgentFixture;
use crate::support::*;

/// How many typed characters must show in the input box. More might wrap.
const ECHO_CHARS: usize = 20;
/// The screen has one of these while a dialog that the tests raise is open.
const DIALOG_MARKERS: [&str; 8] = ["❯ 1.", "❯ 2.", "› 1.", "› 2.", "1. Yes", "1. Red", "❯ Red", "Allow once"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AgentKind {
    Copilot,
    Claude,
    Codex,
    /// Version 2, which only the tests of control run.
    OpenCode,
    /// Only the tests in `pi.rs` run these two.
    Pi,
    OhMyPi,
}

impl AgentKind {
    /// The agents whose session id herdr learns.
    pub const ALL: [Self; 3] = [Self::Copilot, Self::Claude, Self::Codex];

    /// The agent's command, which is also its `provider`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Copilot => "copilot",
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::OpenCode => "opencode",
            Self::Pi => "pi",
            Self::OhMyPi => "omp",
        }
    }

    /// Part of the footer that the agent shows once it takes prompts.
    fn ready_marker(self) -> &'static str {
        match self {
            Self::Copilot => "/ commands",
            Self::Claude => "mode on",
            Self::Codex => " default · ",
            Self::OpenCode | Self::Pi | Self::OhMyPi => "scripted",
        }
    }
}

pub struct Agent<'fixture> {
    pub(super) fixture: &'fixture AgentFixture,
    pub kind: AgentKind,
    /// Such as `w1:p1`.
    pub pane: String,
}

impl Agent<'_> {
    #[track_caller]
    pub fn wait_until_ready(&self) {
        if self.kind == AgentKind::Codex && self.has_untrusted_hooks() {
            self.shows("Hooks need review");
            self.press_until("2", |screen| screen.contains("› 2. Trust all"));
            self.confirm();
        }
        self.shows(self.kind.ready_marker());
        until(|| self.herdr_pane(), |pane| pane["agent"] == self.kind.name() && pane["agent_status"] != "unknown");
        // Codex draws its input box before it has finished starting, and herdr then sees it work for a moment.
        if self.kind == AgentKind::Codex {
            self.wait_until_settled(|| self.herdr_pane()["agent_status"] != "working");
        }
    }

    fn has_untrusted_hooks(&self) -> bool {
        let home = self.fixture.home.join(".codex");
        home.join("hooks.json").exists()
            && !fs::read_to_string(home.join("config.toml")).unwrap().contains("trusted_hash")
    }

    /// What herdr says of the pane.
    pub fn herdr_pane(&self) -> Value {
        self.fixture.call("pane.get", json!({ "pane_id": self.pane }))["pane"].take()
    }

    /// The visible text. While the pane has no terminal, as just after a restart, this is herdr's error.
    pub fn screen(&self) -> String {
        let params = json!({ "pane_id": self.pane, "source": "visible", "format": "text" });
        let reply = real::request(self.fixture.herdr.socket(), "pane.read", params);
        reply["result"]["read"]["text"].as_str().map_or_else(|| reply.to_string(), str::to_owned)
    }

    /// Waits until the text is on the screen.
    #[track_caller]
    pub fn shows(&self, text: &str) {
        self.screen_until(|screen| screen.contains(text));
    }

    #[track_caller]
    pub fn screen_until(&self, accept: impl Fn(&str) -> bool) {
        until(|| Screen(self.screen()), |screen| accept(&screen.0));
    }

    /// Puts a line in the input box, and leaves it there.
    #[track_caller]
    pub fn type_text(&self, text: &str) {
        self.screen_until(|screen| input_line(screen).is_some());
        self.paste_until(text, |screen| is_in_input_box(screen, text));
    }

    /// Types a prompt or a slash command, and presses Enter. `docs/testing.md` says what the model answers.
    #[track_caller]
    pub fn submit(&self, text: &str) {
        self.type_text(text);
        // An agent that exits may leave its input box on the screen.
        self.press_until("enter", |screen| !is_in_input_box(screen, text) || self.has_left_foreground());
    }

    /// Runs a whole turn that is answered with `text`, and returns the id of the conversation.
    #[track_caller]
    pub fn chat(&self, text: &str) -> String {
        self.submit(&format!("say: {text}"));
        id_of(&self.row(json!({ "last_message": text, "status": "idle" })))
    }

    /// Has the model run a command, and waits for the dialog that asks for approval. Enter approves.
    #[track_caller]
    pub fn request_approval(&self, command: &str) {
        self.submit(&format!("run: {command}"));
        self.shows(if self.kind == AgentKind::OpenCode { "Allow once" } else { "1. Yes" });
    }

    /// Has the model ask a question, and waits for the dialog. Enter answers Red.
    #[track_caller]
    pub fn raise_question(&self, question: &str) {
        // Codex asks questions only in plan mode.
        if self.kind == AgentKind::Codex && !self.screen().contains("Plan mode") {
            self.submit("/plan");
            self.shows("Plan mode");
        }
        self.submit(&format!("ask: {question}"));
        self.screen_until(|screen| screen.contains("❯ Red") || screen.contains("1. Red"));
    }

    /// Takes the chosen option of the open dialog, and waits until the input box is back.
    #[track_caller]
    pub fn confirm(&self) {
        let has_dialog = |screen: &str| DIALOG_MARKERS.iter().any(|marker| screen.contains(marker));
        self.press_until("enter", |screen| input_line(screen).is_some() || !has_dialog(screen));
        self.screen_until(|screen| input_line(screen).is_some());
    }

    /// Stops a turn that is waiting for the model.
    #[track_caller]
    pub fn interrupt(&self) {
        let (key, marker) =
            if self.kind == AgentKind::Copilot { ("ctrl+c", "Working") } else { ("esc", "esc to interrupt") };
        self.shows(marker);
        self.press_until(key, |screen| !screen.contains(marker));
    }

    /// Presses Ctrl-Z, and waits until the shell has the terminal.
    #[track_caller]
    pub fn suspend(&self) {
        self.press_until("ctrl+z", |_| self.has_left_foreground());
    }

    /// Types `/new` after a turn, and waits until the old conversation has left the screen.
    #[track_caller]
    pub fn new_conversation(&self) {
        if self.kind == AgentKind::Codex {
            // Its terminal learns of the turn's end after its rollout does, and refuses `/new` until then.
            self.shows("Worked for");
        }
        self.submit("/new");
        if self.kind == AgentKind::Codex {
            self.shows("Where should the new conversation run?");
            self.confirm();
        }
        self.screen_until(|screen| {
            screen.matches(['❯', '›']).count() == 1 && screen.contains(self.kind.ready_marker())
        });
    }

    /// Waits until `ls` has a row that this pane shows and that includes `expected`.
    #[track_caller]
    pub fn row(&self, expected: Value) -> Value {
        let is_here = |location: &Value| location["pane_id"] == self.pane.as_str() && location["on_screen"] != false;
        let is_match =
            |row: &Value| row["locations"].as_array().unwrap().iter().any(is_here) && includes(row, &expected);
        until(|| self.fixture.rows(), |rows| rows.iter().any(is_match)).into_iter().find(is_match).unwrap()
    }

    /// The id of the conversation that this pane shows now.
    #[track_caller]
    pub fn id(&self) -> String {
        id_of(&self.row(json!({})))
    }
}

fn id_of(row: &Value) -> String {
    row["id"].as_str().unwrap().to_owned()
}

fn is_in_input_box(screen: &str, text: &str) -> bool {
    let start: String = text.chars().take(ECHO_CHARS).collect();
    input_line(screen).is_some_and(|line| line.contains(start.trim()))
}

/// The first line of the input box, which each agent draws under a rule. `None` while a dialog replaces the box.
fn input_line(screen: &str) -> Option<&str> {
    let lines: Vec<_> = screen.lines().collect();
    // OpenCode's box has a bar at its left and an edge below. Its last line names the model.
    if let Some(edge) = lines.iter().rposition(|line| line.contains("╹▀")) {
        let inside = lines[..edge].iter().rev().map_while(|line| Some(line.split_once('┃')?.1));
        return Some(inside.skip(1).filter(|line| !line.trim().is_empty()).last().unwrap_or_default());
    }
    lines.windows(2).rev().filter(|pair| pair[0].starts_with('─')).find_map(|pair| pair[1].strip_prefix(['❯', '›']))
}

/// A screen's text, which a failed wait prints with its line breaks.
pub(super) struct Screen(pub String);

impl std::fmt::Debug for Screen {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "\n{}", self.0)
    }
}
