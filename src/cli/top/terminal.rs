//! Taking over the terminal, and always giving it back.

use std::{
    io::{self, IsTerminal},
    pin::Pin,
};

use ratatui::{
    DefaultTerminal, Frame,
    crossterm::event::{self, Event, KeyCode, KeyEventKind, KeyModifiers},
};
use tokio::sync::mpsc;

use crate::{
    cli::lifecycle::stop_signal,
    model::{Code, Error, Result},
};

/// Restores the terminal when dropped. ratatui's own hook does so on a panic.
pub struct FullScreen {
    terminal: DefaultTerminal,
    events: mpsc::Receiver<Event>,
    stop: Pin<Box<dyn Future<Output = ()>>>,
}

fn failed(error: io::Error) -> Error {
    Code::EnvironmentError.because("terminal_failed", format!("cannot draw on this terminal: {error}"))
}

impl FullScreen {
    pub fn is_possible() -> bool {
        io::stdout().is_terminal() && io::stdin().is_terminal()
    }

    pub fn enter() -> Result<Self> {
        let stop = Box::pin(stop_signal()?);
        let terminal = ratatui::try_init().inspect_err(|_| ratatui::restore()).map_err(failed)?;
        let (sender, events) = mpsc::channel(64);
        std::thread::spawn(move || while event::read().is_ok_and(|event| sender.blocking_send(event).is_ok()) {});
        Ok(Self { terminal, events, stop })
    }

    pub fn draw(&mut self, render: impl FnOnce(&mut Frame)) -> Result<()> {
        self.terminal.draw(render).map(drop).map_err(failed)
    }

    /// `None` when it is time to go; otherwise a key, or nothing if only a redraw is due. Safe to cancel.
    pub async fn input(&mut self) -> Option<Option<KeyCode>> {
        let event = tokio::select! {
            () = &mut self.stop => return None,
            event = self.events.recv() => event?,
        };
        match event {
            Event::Key(key) if key.modifiers.contains(KeyModifiers::CONTROL) => {
                (key.code != KeyCode::Char('c')).then_some(None)
            }
            Event::Key(key) if key.kind != KeyEventKind::Release => Some(Some(key.code)),
            _ => Some(None),
        }
    }
}

impl Drop for FullScreen {
    fn drop(&mut self) {
        let _ = (self.terminal.show_cursor(), ratatui::try_restore());
    }
}
