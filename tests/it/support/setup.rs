//! `setup` on a terminal, where it asks its questions.

use std::{
    fs::File,
    io::Write,
    process::Child,
    sync::{Arc, Mutex},
};

use super::*;

pub struct SetupInTerminal {
    keyboard: File,
    screen: Arc<Mutex<Vec<u8>>>,
    child: Child,
}

impl SetupInTerminal {
    pub fn start(lab: &Lab, flags: &[&str]) -> Self {
        Self::start_command(lab, &[&["setup"], flags].concat())
    }

    pub fn start_command(lab: &Lab, args: &[&str]) -> Self {
        let (keyboard, device) = pty::open();
        let end = || device.try_clone().unwrap();
        let child = lab.command(args).stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
        let screen = pty::record(&keyboard);
        Self { keyboard, screen, child }
    }

    #[track_caller]
    pub fn text_with(&self, words: &str) -> String {
        until(|| String::from_utf8_lossy(&self.screen.lock().unwrap()).into_owned(), |text| text.contains(words))
    }

    #[track_caller]
    pub fn answer(&mut self, question: &str, answer: &str) {
        self.text_with(question);
        writeln!(self.keyboard, "{answer}").unwrap();
    }

    #[track_caller]
    pub fn finish(&mut self, last_words: &str) -> String {
        assert!(until(|| self.child.try_wait().unwrap(), Option::is_some).unwrap().success());
        self.text_with(last_words)
    }
}

impl Drop for SetupInTerminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
