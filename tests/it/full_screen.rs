//! The commands that take over the terminal, on a real pseudo-terminal.

use std::{
    fs::File,
    io::Write,
    process::Child,
    sync::{Arc, Mutex},
};

use rustix::{
    process::{Pid, Signal, kill_process},
    termios::{self, Winsize},
};

use crate::support::*;

pub const ROWS: u16 = 24;
pub const COLUMNS: u16 = 50;
const ENTER_ALTERNATE_SCREEN: &str = "\x1b[?1049h";
const LEAVE_ALTERNATE_SCREEN: &str = "\x1b[?1049l";
const SHOW_CURSOR: &str = "\x1b[?25h";

pub struct FullScreenCommand {
    pub keyboard: File,
    device: File,
    pub output: Arc<Mutex<Vec<u8>>>,
    child: Child,
}

impl FullScreenCommand {
    pub fn running(lab: &Lab, args: &[&str]) -> Self {
        let (keyboard, device) = pty::open();
        termios::tcsetwinsize(&device, Winsize { ws_row: ROWS, ws_col: COLUMNS, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
        let end = || device.try_clone().unwrap();
        let child = lab.command(args).stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
        let output = pty::record(&keyboard);
        Self { keyboard, device, output, child }
    }

    #[track_caller]
    pub fn shows(&self, text: &str) {
        until(|| String::from_utf8_lossy(&self.output.lock().unwrap()).into_owned(), |seen| seen.contains(text));
    }
}

impl Drop for FullScreenCommand {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[derive(Clone, Copy, Debug)]
enum ExitCause {
    Key(u8),
    Signal(Signal),
}

#[test]
fn top_and_attach_give_the_terminal_back_however_they_end() {
    let lab = Lab::new([FakePane::agent("w1:p1", "copilot", "idle", Some("one"))]);
    lab.row("one", json!({ "status": "idle" }));
    let keys = [b'q', 0x03].map(ExitCause::Key);
    let signals = [Signal::TERM, Signal::INT, Signal::HUP].map(ExitCause::Signal);
    for args in [&["top"][..], &["attach", "one"]] {
        for ending in keys.into_iter().chain(signals) {
            let mut terminal = FullScreenCommand::running(&lab, args);
            terminal.shows(ENTER_ALTERNATE_SCREEN);
            assert!(!pty::echoes_lines(&terminal.device));
            match ending {
                ExitCause::Key(key) => terminal.keyboard.write_all(&[key]).unwrap(),
                ExitCause::Signal(signal) => kill_process(Pid::from_child(&terminal.child), signal).unwrap(),
            }
            let status = until(|| terminal.child.try_wait().unwrap(), Option::is_some).unwrap();
            assert!(status.success() && pty::echoes_lines(&terminal.device), "{args:?} after {ending:?}: {status}");
            terminal.shows(SHOW_CURSOR);
            terminal.shows(LEAVE_ALTERNATE_SCREEN);
        }
    }
}

#[test]
fn a_key_in_top_shows_the_selected_pane_in_herdr() {
    let lab = Lab::new([FakePane::agent("w1:p1", "copilot", "idle", Some("one"))]);
    let _agent = lab.spawn_owner("w1:p1", "one");
    lab.row("one", json!({ "owner": { "confirmed": true } }));
    let mut terminal = FullScreenCommand::running(&lab, &["top"]);
    terminal.shows("w1:p1");
    terminal.keyboard.write_all(b"f").unwrap();
    let focuses = |request: &Value| {
        request["method"].as_str().unwrap().ends_with(".focus") && request["params"].to_string().contains("w1:p1")
    };
    eventually(|| lab.herdr.state().requests.iter().any(focuses));
}
