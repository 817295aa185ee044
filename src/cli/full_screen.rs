//! Taking over the terminal, and always giving it back.

use std::{
    io::{self, IsTerminal},
    pin::Pin,
};

use crossterm::{
    event::{DisableBracketedPaste, EnableBracketedPaste, Event, EventStream, KeyCode, KeyEventKind, KeyModifiers},
    execute,
};
use futures_util::StreamExt;
use ratatui::{DefaultTerminal, Frame};

use super::lifecycle::stop_signal;
use crate::model::{Code, Error, Result};

/// Restores the terminal when dropped. ratatui's own hook does so on a panic.
pub struct FullScreen {
    terminal: DefaultTerminal,
    events: EventStream,
    stop: Pin<Box<dyn Future<Output = ()>>>,
}

pub enum TerminalInput {
    Key(KeyCode),
    /// A paste is separate from keys, so that a pasted line break or letter triggers no command.
    Paste(String),
    /// Only a redraw is due.
    Other,
    Quit,
}

fn terminal_error(error: io::Error) -> Error {
    Code::EnvironmentError.because("terminal_failed", format!("cannot draw on this terminal: {error}"))
}

impl FullScreen {
    pub fn is_available() -> bool {
        io::stdout().is_terminal() && io::stdin().is_terminal()
    }

    pub fn enter() -> Result<Self> {
        let stop = Box::pin(stop_signal()?);
        let terminal = ratatui::try_init().inspect_err(|_| ratatui::restore()).map_err(terminal_error)?;
        // An old Windows console does not support bracketed paste.
        let _ = execute!(io::stdout(), EnableBracketedPaste);
        Ok(Self { terminal, events: EventStream::new(), stop })
    }

    pub fn draw(&mut self, render: impl FnOnce(&mut Frame)) -> Result<()> {
        self.terminal.draw(render).map(drop).map_err(terminal_error)
    }

    /// Safe to cancel.
    pub async fn input(&mut self) -> TerminalInput {
        let event = tokio::select! {
            () = &mut self.stop => return TerminalInput::Quit,
            event = self.events.next() => event,
        };
        match event {
            None | Some(Err(_)) => TerminalInput::Quit,
            Some(Ok(Event::Key(key))) if key.modifiers.contains(KeyModifiers::CONTROL) => {
                if key.code == KeyCode::Char('c') { TerminalInput::Quit } else { TerminalInput::Other }
            }
            Some(Ok(Event::Key(key))) if key.kind != KeyEventKind::Release => TerminalInput::Key(key.code),
            Some(Ok(Event::Paste(text))) => TerminalInput::Paste(text),
            Some(Ok(_)) => TerminalInput::Other,
        }
    }
}

impl Drop for FullScreen {
    fn drop(&mut self) {
        let _ = execute!(io::stdout(), DisableBracketedPaste);
        let _ = self.terminal.show_cursor();
        let _ = ratatui::try_restore();
    }
}
