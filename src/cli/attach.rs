use std::time::Duration;

use ratatui::{
    layout::{Constraint, Layout},
    style::Stylize,
    text::Line,
    widgets::Paragraph,
};

use super::{
    ansi,
    context::CommandContext,
    full_screen::{FullScreen, TerminalInput},
    screen,
};
use crate::{
    access::Grant,
    client::SidecarClient,
    control,
    model::{Code, Error, LocateParams, Result, Screen, ScreenFormat, text::inert_line},
};

const SCREEN_POLL_INTERVAL: Duration = Duration::from_millis(300);

/// Watch a conversation's pane live, sending no key and changing no size
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  herdr-spyglass attach 1a2b3c4d\n  herdr-spyglass attach 1a2b3c4d --control")]
pub struct Args {
    /// An id, an id prefix, a path or a native session id
    target: String,
    /// Hand over to herdr's own attach, which does send keys and resize the pane
    #[arg(long)]
    control: bool,
}

pub async fn run(context: &CommandContext, grant: &Grant, args: Args) -> Result<u8> {
    if args.control {
        control::check_attach_supported()?;
        let place = context.act(LocateParams { target: args.target }).await?;
        return control::attach(grant, &context.vars, &place);
    }
    let mut client = context.client().await?;
    let row = client.conversation(&args.target).await?;
    let mut watch = PaneViewer { context, target: row.id.to_string(), client, format: ScreenFormat::Ansi };
    if FullScreen::is_available() && !context.output.json {
        watch.draw(&inert_line(row.display_title(), 60)).await
    } else {
        watch.print().await
    }
    .map(|()| 0)
}

struct PaneViewer<'a> {
    context: &'a CommandContext,
    target: String,
    client: SidecarClient,
    format: ScreenFormat,
}

impl PaneViewer<'_> {
    async fn read(&mut self) -> Result<Screen> {
        self.client.screen(&self.target, self.format).await
    }

    /// Prints each screen that differs from the last, for when stdout is not a terminal.
    async fn print(&mut self) -> Result<()> {
        self.format = ScreenFormat::Text;
        let output = self.context.output;
        let mut screen: Result<Screen> = Ok(self.read().await?);
        let mut last = None;
        loop {
            let text = screen.as_ref().map_or_else(|error| &error.message, |screen| &screen.text);
            match &screen {
                _ if last.as_ref() == Some(text) => {}
                Ok(screen) => {
                    output.result(screen, || format!("--- {}\n{}", screen::label(screen), screen::render(screen)))?
                }
                Err(error) => {
                    output.error(error);
                }
            }
            last = Some(text.clone());
            tokio::time::sleep(SCREEN_POLL_INTERVAL).await;
            screen = self.read().await;
            check_not_ended(&screen)?;
        }
    }

    async fn draw(&mut self, title: &str) -> Result<()> {
        use ratatui::crossterm::event::KeyCode::{Char, Down, Esc, Left, Right, Up};
        self.format = if self.context.output.colour { ScreenFormat::Ansi } else { ScreenFormat::Text };
        let mut screen = Ok(self.read().await?);
        let mut terminal = FullScreen::enter()?;
        let mut up = 0u16;
        let mut right = 0u16;
        loop {
            terminal.draw(|frame| {
                let [pane, footer] = Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(frame.area());
                // If the read fails, the error replaces the old screen, which would otherwise look current.
                let lines = screen.as_ref().map_or_else(
                    |error: &Error| vec![Line::from(inert_line(&error.message, 300))],
                    |screen| ansi::to_lines(&screen.text),
                );
                let hidden = u16::try_from(lines.len()).unwrap_or(u16::MAX).saturating_sub(pane.height);
                up = up.min(hidden);
                frame.render_widget(Paragraph::new(lines).scroll((hidden - up, right)), pane);
                let caveat = if screen.as_ref().is_ok_and(|screen| screen.on_screen.is_none()) {
                    "may show another conversation · "
                } else {
                    ""
                };
                frame.render_widget(
                    Line::from(format!(" read-only · q quits · arrows pan · {caveat}{title}")).reversed(),
                    footer,
                );
            })?;
            let next_screen = async {
                tokio::time::sleep(SCREEN_POLL_INTERVAL).await;
                self.read().await
            };
            tokio::select! {
                read = next_screen => screen = read,
                input = terminal.input() => match input {
                    TerminalInput::Quit | TerminalInput::Key(Char('q') | Esc) => return Ok(()),
                    TerminalInput::Key(Up | Char('k')) => up = up.saturating_add(3),
                    TerminalInput::Key(Down | Char('j')) => up = up.saturating_sub(3),
                    TerminalInput::Key(Right | Char('l')) => right = right.saturating_add(10).min(1000),
                    TerminalInput::Key(Left | Char('h')) => right = right.saturating_sub(10),
                    _ => {}
                },
            }
            check_not_ended(&screen)?;
        }
    }
}

/// Fails only if the conversation has ended. Any other error may be temporary, so watching continues.
fn check_not_ended(screen: &Result<Screen>) -> Result<()> {
    if screen.as_ref().is_err_and(|error| error.code == Code::NotFound || error.reason() == Some("ended")) {
        Err(Code::Ended.because("ended", "the conversation has ended"))
    } else {
        Ok(())
    }
}
