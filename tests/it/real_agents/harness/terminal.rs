//! A shell on a pseudo-terminal, with an emulator that keeps its screen and title.

use std::{
    fs::{self, File},
    io::Write,
    num::NonZeroU16,
    os::fd::AsRawFd,
    sync::{Arc, Mutex},
    time::Duration,
};

use rustix::{
    process::{Pid, Signal, kill_process},
    termios::{self, Winsize},
};

use super::reaper::ProcessReaper;
use crate::support::{pty, until};

const ROWS: NonZeroU16 = NonZeroU16::new(40).unwrap();
const COLUMNS: NonZeroU16 = NonZeroU16::new(120).unwrap();
/// How long herdr gives a closed pane's processes to react to each signal.
const SIGNAL_GRACE: Duration = Duration::from_millis(250);

pub struct Terminal {
    pub shell_pid: u32,
    keyboard: File,
    emulator: Arc<Mutex<vt100::Parser<TerminalCallbacks>>>,
    reaper: Arc<ProcessReaper>,
}

/// Keeps the title, and answers the queries that agents wait for when they start.
struct TerminalCallbacks {
    title: Option<String>,
    keyboard: File,
}

impl vt100::Callbacks for TerminalCallbacks {
    fn set_window_title(&mut self, _: &mut vt100::Screen, title: &[u8]) {
        self.title = (!title.is_empty()).then(|| String::from_utf8_lossy(title).into_owned());
    }

    fn unhandled_csi(
        &mut self,
        screen: &mut vt100::Screen,
        marker: Option<u8>,
        _: Option<u8>,
        params: &[&[u16]],
        verb: char,
    ) {
        let (row, column) = screen.cursor_position();
        let answer = match (marker, params, verb) {
            (None, [[6]], 'n') => format!("\x1b[{};{}R", row + 1, column + 1),
            (None, _, 'c') => "\x1b[?62;22c".to_owned(),
            _ => return,
        };
        let _ = self.keyboard.write_all(answer.as_bytes());
    }
}

impl Terminal {
    /// `env_args` is the folder and the variables, as arguments of `env`.
    pub fn open(reaper: Arc<ProcessReaper>, env_args: &str) -> Self {
        let (keyboard, device) = pty::open();
        let size = Winsize { ws_row: ROWS.get(), ws_col: COLUMNS.get(), ws_xpixel: 0, ws_ypixel: 0 };
        termios::tcsetwinsize(&device, size).unwrap();
        let device_path = fs::read_link(format!("/proc/self/fd/{}", device.as_raw_fd())).unwrap();
        reaper.run(&format!("setsid -fc env {env_args} bash --norc <>{} >&0 2>&0", device_path.display()));
        let shell = until(|| termios::tcgetsid(&keyboard), Result::is_ok).unwrap();

        let callbacks = TerminalCallbacks { title: None, keyboard: keyboard.try_clone().unwrap() };
        let emulator = Arc::new(Mutex::new(vt100::Parser::new_with_callbacks(ROWS, COLUMNS, 0, callbacks)));
        let shared = emulator.clone();
        pty::on_output(&keyboard, move |bytes| shared.lock().unwrap().process(bytes));
        Self { shell_pid: shell.as_raw_pid().cast_unsigned(), keyboard, emulator, reaper }
    }

    pub fn is_open(&self) -> bool {
        termios::tcgetsid(&self.keyboard).is_ok()
    }

    pub fn text(&self) -> String {
        let emulator = self.emulator.lock().unwrap();
        emulator.screen().rows(0, COLUMNS.get()).map(|row| format!("{}\n", row.trim_end())).collect()
    }

    pub fn styled_text(&self) -> String {
        self.emulator.lock().unwrap().screen().contents_formatted_basic()
    }

    pub fn title(&self) -> Option<String> {
        self.emulator.lock().unwrap().callbacks().title.clone()
    }

    /// The foreground process group, parents first.
    pub fn foreground(&self) -> Vec<u32> {
        let Ok(group) = termios::tcgetpgrp(&self.keyboard) else { return Vec::new() };
        let group = group.as_raw_pid().cast_unsigned();
        self.reaper.descendants().iter().filter(|process| process.group == group).map(|process| process.pid).collect()
    }

    pub fn write(&self, input: &str) {
        // The shell may have gone.
        let _ = (&self.keyboard).write_all(input.as_bytes());
    }

    /// The text as a paste, which is bracketed if the program asked for that.
    pub fn as_paste(&self, text: &str) -> String {
        if !text.is_empty() && self.emulator.lock().unwrap().screen().bracketed_paste() {
            return format!("\x1b[200~{text}\x1b[201~");
        }
        text.to_owned()
    }

    /// Ends the shell's whole session, with ever stronger signals.
    pub fn hang_up(&self) {
        for signal in [Signal::HUP, Signal::TERM, Signal::KILL] {
            for process in self.reaper.descendants().iter().filter(|process| process.session == self.shell_pid) {
                let _ = kill_process(Pid::from_raw(process.pid.cast_signed()).unwrap(), signal);
            }
            std::thread::sleep(SIGNAL_GRACE);
        }
    }
}

/// What a key sends, by herdr's name for it.
pub fn key_input(name: &str) -> Option<String> {
    if let Some(letter) = name.strip_prefix("ctrl+") {
        let [letter @ b'a'..=b'z'] = letter.as_bytes() else { return None };
        return Some(char::from(letter - b'a' + 1).to_string());
    }
    let input = match name.to_lowercase().as_str() {
        "enter" => "\r",
        "esc" | "escape" => "\x1b",
        "tab" => "\t",
        "shift+tab" => "\x1b[Z",
        "backspace" => "\x7f",
        "space" => " ",
        "up" => "\x1b[A",
        "down" => "\x1b[B",
        "right" => "\x1b[C",
        "left" => "\x1b[D",
        _ if name.chars().count() == 1 => name,
        _ => return None,
    };
    Some(input.to_owned())
}
