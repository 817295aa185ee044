use std::time::Duration;

use ratatui::{
    layout::{Constraint, Layout},
    style::Stylize,
    text::Line,
    widgets::Paragraph,
};

use super::{client::Client, context::Context, screen, styled, top::FullScreen};
use crate::{
    control,
    model::{Code, Error, Result, Screen, ScreenFormat, text::inert_line},
};

const REFRESH: Duration = Duration::from_millis(300);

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

pub async fn run(context: &Context, args: Args) -> Result<u8> {
    if args.control {
        control::check_attach_exists()?;
    }
    let mut client = context.client().await?;
    let row = client.conversation(&args.target).await?;
    if args.control {
        return context.confirm(&mut client, &row).await?.1.attach(&context.vars);
    }
    let mut watch = Watch { context, target: row.id.to_string(), client: Some(client), format: ScreenFormat::Ansi };
    match FullScreen::is_possible() && !context.output.json {
        true => watch.draw(&inert_line(row.display_title(), 60)).await,
        false => watch.print().await,
    }
    .map(|()| 0)
}

struct Watch<'a> {
    context: &'a Context,
    target: String,
    client: Option<Client>,
    format: ScreenFormat,
}

impl Watch<'_> {
    async fn read(&mut self) -> Result<Screen> {
        let mut client = match self.client.take() {
            Some(client) => client,
            None => Client::connect(&self.context.dirs).await?,
        };
        let screen = client.screen(&self.target, self.format).await;
        self.client = Some(client).filter(|_| !screen.as_ref().is_err_and(super::client::is_lost));
        screen
    }

    /// Into a pipe, each screen that differs from the last.
    async fn print(&mut self) -> Result<()> {
        self.format = ScreenFormat::Text;
        let (mut screen, mut last) = (Ok(self.read().await?), None);
        loop {
            let text = screen.as_ref().map_or_else(|error: &Error| &error.message, |screen| &screen.text);
            match &screen {
                _ if last.replace(text.clone()).as_ref() == Some(text) => {}
                Ok(screen) => self
                    .context
                    .output
                    .result(screen, || format!("--- {}\n{}", screen::label(screen), screen::render(screen)))?,
                Err(error) => _ = self.context.output.error(error),
            }
            tokio::time::sleep(REFRESH).await;
            screen = self.read().await;
            check_not_ended(&screen)?;
        }
    }

    async fn draw(&mut self, title: &str) -> Result<()> {
        use ratatui::crossterm::event::KeyCode::{Char, Down, Esc, Left, Right, Up};
        self.format = if self.context.output.colour { ScreenFormat::Ansi } else { ScreenFormat::Text };
        let mut screen = Ok(self.read().await?);
        let (mut terminal, (mut up, mut right)) = (FullScreen::enter()?, (0u16, 0u16));
        loop {
            terminal.draw(|frame| {
                let [pane, footer] = Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(frame.area());
                // A screen that cannot be read is not left standing as if it were current.
                let lines = screen.as_ref().map_or_else(
                    |error: &Error| vec![Line::from(inert_line(&error.message, 300))],
                    |screen| styled::lines(&screen.text),
                );
                let hidden = u16::try_from(lines.len()).unwrap_or(u16::MAX).saturating_sub(pane.height);
                up = up.min(hidden);
                frame.render_widget(Paragraph::new(lines).scroll((hidden - up, right)), pane);
                let doubt = if screen.as_ref().is_ok_and(|screen| screen.on_screen.is_none()) {
                    "may show another conversation · "
                } else {
                    ""
                };
                frame.render_widget(
                    Line::from(format!(" read-only · q quits · arrows pan · {doubt}{title}")).reversed(),
                    footer,
                );
            })?;
            let next_screen = async {
                tokio::time::sleep(REFRESH).await;
                self.read().await
            };
            tokio::select! {
                read = next_screen => screen = read,
                input = terminal.input() => match input {
                    None | Some(Some(Char('q') | Esc)) => return Ok(()),
                    Some(Some(Up | Char('k'))) => up = up.saturating_add(3),
                    Some(Some(Down | Char('j'))) => up = up.saturating_sub(3),
                    Some(Some(Right | Char('l'))) => right = right.saturating_add(10).min(1000),
                    Some(Some(Left | Char('h'))) => right = right.saturating_sub(10),
                    Some(_) => {}
                },
            }
            check_not_ended(&screen)?;
        }
    }
}

/// Any other failure may pass, so the watch goes on.
fn check_not_ended(screen: &Result<Screen>) -> Result<()> {
    match screen.as_ref().is_err_and(|error| error.code == Code::NotFound || error.reason() == Some("ended")) {
        true => Err(Code::Ended.because("ended", "the conversation has ended")),
        false => Ok(()),
    }
}
