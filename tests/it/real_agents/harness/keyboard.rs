//! Sends input to an agent until the screen shows its effect.
//!
//! An agent drops input while it starts and just after it opens a dialog. On a busy machine it may also be slow to read
//! input, and to send that again would double it. So input counts as dropped only once the agent has had the processor,
//! has gone back to sleep, and has left the screen as it was.

use std::{
    fs,
    time::{Duration, Instant},
};

use super::agent::{Agent, Screen};
use crate::support::*;

/// An agent may put off drawing with a timer, during which it sleeps.
const DROPPED_AFTER: Duration = Duration::from_secs(2);
/// How many polls must find the agent asleep before its screen counts as final.
const MIN_POLLS_ASLEEP: usize = 15;

impl Agent<'_> {
    /// Presses keys once, without checking the screen. They have herdr's names, such as `enter`, `esc`, `ctrl+u` or
    /// `y`.
    pub fn press(&self, keys: &[&str]) {
        self.fixture.call("pane.send_keys", json!({ "pane_id": self.pane, "keys": keys }));
    }

    /// Presses a key, and again only if it was dropped. `has_effect` must accept the first change that the key makes.
    #[track_caller]
    pub fn press_until(&self, key: &str, has_effect: impl Fn(&str) -> bool) {
        self.send_until(key, || self.press(&[key]), has_effect);
    }

    /// Like `press_until`, for pasted text.
    #[track_caller]
    pub fn paste_until(&self, text: &str, has_effect: impl Fn(&str) -> bool) {
        let paste = || {
            self.fixture.call("pane.send_input", json!({ "pane_id": self.pane, "text": text }));
        };
        self.send_until(text, paste, has_effect);
    }

    /// Like `press_until`, for the bytes of a key that has no name.
    #[track_caller]
    pub fn write_until(&self, bytes: &str, has_effect: impl Fn(&str) -> bool) {
        let write = || {
            self.fixture.call("pane.send_text", json!({ "pane_id": self.pane, "text": bytes }));
        };
        self.send_until(bytes, write, has_effect);
    }

    #[track_caller]
    fn send_until(&self, input: &str, send: impl Fn(), has_effect: impl Fn(&str) -> bool) {
        send();
        let mut stability = ScreenStability::new();
        let poll = || {
            // The screen is read last, so that it has whatever the agent drew before it slept.
            let is_asleep = self.is_asleep();
            let screen = self.screen();
            if has_effect(&screen) {
                return Ok(());
            }
            stability.observe(&screen, is_asleep);
            if stability.has_lasted(DROPPED_AFTER) {
                println!("{} in {} dropped {input:?}, which is sent again.", self.kind.name(), self.pane);
                send();
                stability = ScreenStability::new();
            }
            Err(Screen(screen))
        };
        let _ = until(poll, Result::is_ok);
    }

    /// Waits until the agent sleeps, its screen has stopped changing, and `holds` has been true all that time.
    #[track_caller]
    pub fn wait_until_settled(&self, holds: impl Fn() -> bool) {
        let mut stability = ScreenStability::new();
        let poll = || {
            let is_asleep = self.is_asleep();
            let screen = self.screen();
            stability.observe(&screen, is_asleep);
            if !holds() {
                stability = ScreenStability::new();
            }
            (stability.has_lasted(Duration::ZERO), Screen(screen))
        };
        until(poll, |(is_settled, _)| *is_settled);
    }

    /// Whether the agent has exited or is suspended, so that input would go to the shell.
    pub(super) fn has_left_foreground(&self) -> bool {
        !self.foreground().iter().any(|process| process["name"] != "bash")
    }

    fn is_asleep(&self) -> bool {
        self.foreground().iter().all(|process| is_asleep(&process["pid"]))
    }

    /// This is empty once the pane has closed.
    fn foreground(&self) -> Vec<Value> {
        let reply = real::request(self.fixture.herdr.socket(), "pane.process_info", json!({ "pane_id": self.pane }));
        reply["result"]["process_info"]["foreground_processes"].as_array().cloned().unwrap_or_default()
    }
}

/// A process with unread input has a thread that runs, waits for a processor or the disk, or is stopped.
fn is_asleep(pid: &Value) -> bool {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let mut stats = threads.filter_map(|thread| fs::read_to_string(thread.path().join("stat")).ok());
    stats.all(|stat| stat.rsplit_once(") ").is_some_and(|(_, fields)| fields.starts_with(['S', 'Z'])))
}

/// Measures how long a screen has stayed the same.
struct ScreenStability {
    /// Only the letters are compared, because spinners and timers never stop.
    letters: String,
    since: Instant,
    polls_asleep: usize,
}

impl ScreenStability {
    fn new() -> Self {
        Self { letters: String::new(), since: Instant::now(), polls_asleep: 0 }
    }

    fn observe(&mut self, screen: &str, is_asleep: bool) {
        let letters: String = screen.chars().filter(char::is_ascii_alphabetic).collect();
        if letters != self.letters {
            *self = Self { letters, ..Self::new() };
        }
        self.polls_asleep += usize::from(is_asleep);
    }

    fn has_lasted(&self, duration: Duration) -> bool {
        self.polls_asleep >= MIN_POLLS_ASLEEP && self.since.elapsed() >= duration
    }
}
