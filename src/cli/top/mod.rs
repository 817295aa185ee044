//! `top`: a live tree of conversations, with a preview.

mod app;
mod draw;
mod terminal;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use terminal::FullScreen;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use self::app::{App, Flow, Preview, Wanted};
use super::{client::Client, context::Context, feed::Feed};
use crate::model::{Code, Result, ScreenFormat, Time};

/// Ages count up, and nothing announces that a screen has changed.
const TICK: Duration = Duration::from_secs(1);

pub async fn run(context: &Context) -> Result<()> {
    if !FullScreen::is_possible() || context.output.json {
        return Err(Code::Unsupported
            .because("not_a_terminal", "top needs a terminal; use `ls`, or `rpc` with events.subscribe"));
    }
    let mut feed = Feed::open(context).await?;
    let ((wanted, requests), (previews, mut fetched)) = (watch::channel(None), watch::channel(None));
    let _fetcher = AbortOnDropHandle::new(tokio::spawn(fetch(context.clone(), requests, previews)));
    let (mut terminal, mut app, mut clock) =
        (FullScreen::enter()?, App::new(context.output.colour), tokio::time::interval(TICK));
    loop {
        app.update(&feed.listing, feed.is_connected());
        wanted.send_if_modified(|old| std::mem::replace(old, app.wanted()) != *old);
        terminal.draw(|frame| draw::draw(frame, &mut app, Time::now()))?;
        tokio::select! {
            input = terminal.input() => if input.is_none_or(|key| key.is_some_and(|key| app.press(key) == Flow::Quit)) {
                return Ok(());
            },
            () = feed.changed() => {}
            Ok(()) = fetched.changed() => app.preview = fetched.borrow_and_update().clone(),
            _ = clock.tick() => {}
        }
    }
}

/// Reads whatever is wanted now, apart from the keys, so that a slow peer never blocks them.
async fn fetch(
    context: Context,
    mut requests: watch::Receiver<Option<Wanted>>,
    previews: watch::Sender<Option<(Wanted, Preview)>>,
) {
    let mut client = None;
    loop {
        let wanted = requests.borrow_and_update().clone();
        if let Some(wanted) = &wanted {
            let read = async {
                let (mut own, target) = (
                    match client.take() {
                        Some(own) => own,
                        None => Client::connect(&context.dirs).await?,
                    },
                    wanted.id.to_string(),
                );
                let preview = match wanted.is_terminal {
                    true => own
                        .screen(&target, if context.output.colour { ScreenFormat::Ansi } else { ScreenFormat::Text })
                        .await
                        .map(Preview::Terminal),
                    false => own.page(&target, wanted.entries, None).await.map(Preview::Transcript),
                };
                client = Some(own).filter(|_| preview.is_ok());
                preview
            };
            previews.send_replace(Some((
                wanted.clone(),
                read.await.unwrap_or_else(|error| Preview::Unavailable(error.message)),
            )));
        }
        let is_settled = wanted.is_none_or(|wanted| !wanted.is_terminal) && client.is_some();
        let _ = tokio::time::timeout(if is_settled { Duration::MAX } else { TICK }, requests.changed()).await;
    }
}
