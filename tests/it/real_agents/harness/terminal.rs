//! A shell on a pseudo-terminal, with an emulator that keeps its screen and title.

use std::{
    fs::{self, File},
    io::Write,
    os::fd::AsRawFd,
    sync::{Arc, Mutex},
    time::Duration,
};

use rustix::{
    process::{Pid, Signal, kill_process},
    termios::{self, Winsize},
};

use super::{emulator::Emulator, reaper::ProcessReaper};
use crate::support::{pty, until};

const ROWS: u16 = 40;
const COLUMNS: u16 = 120;
/// How long herdr gives a closed pane's processes to react to each signal.
const SIGNAL_GRACE: Duration = Duration::from_millis(250);

pub struct Terminal {
    pub shell_pid: u32,
    keyboard: File,
    emulator: Arc<Mutex<Emulator>>,
    reaper: Arc<ProcessReaper>,
}

impl Terminal {
    /// `env_args` is the folder and the variables, as arguments of `env`.
    pub fn open(reaper: Arc<ProcessReaper>, env_args: &str) -> Self {
        let (keyboard, device) = pty::open();
        let size = Winsize { ws_row: ROWS, ws_col: COLUMNS, ws_xpixel: 0, ws_ypixel: 0 };
        termios::tcsetwinsize(&device, size).unwrap();
        let device_path = fs::read_link(format!("/proc/self/fd/{}", device.as_raw_fd())).unwrap();
        reaper.run(&format!("setsid -fc env {env_args} bash --norc <>{} >&0 2>&0", device_path.display()));
        let shell = until(|| termios::tcgetsid(&keyboard), Result::is_ok).unwrap();

        let emulator = Arc::new(Mutex::new(Emulator::new(ROWS, COLUMNS)));
        let shared = emulator.clone();
        let mut answer_writer = keyboard.try_clone().unwrap();
        pty::on_output(&keyboard, move |bytes| {
            let answers = shared.lock().unwrap().process(bytes);
            // The shell may have gone.
            let _ = answer_writer.write_all(answers.as_bytes());
        });
        Self { shell_pid: shell.as_raw_pid().cast_unsigned(), keyboard, emulator, reaper }
    }

    pub fn is_open(&self) -> bool {
        termios::tcgetsid(&self.keyboard).is_ok()
    }

    pub fn text(&self) -> String {
        self.emulator.lock().unwrap().text()
    }

    pub fn styled_text(&self) -> String {
        self.emulator.lock().unwrap().styled_text()
    }

    pub fn title(&self) -> Option<String> {
        self.emulator.lock().unwrap().title()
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
        if !text.is_empty() && self.emulator.lock().unwrap().wants_bracketed_paste() {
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
