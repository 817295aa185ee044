//! `top`: a live tree of conversations, with a preview.

mod app;
mod dialog;
mod draw;
mod layout;
#[cfg(test)]
mod tests;
mod wrap;

use std::time::Duration;

use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use self::{
    app::{App, Flow, Preview, Wanted},
    dialog::Deed,
};
use super::{
    context::Context,
    full_screen::{FullScreen, Input},
    receipt,
};
use crate::{
    client::{Client, Feed},
    model::{Code, Error, FocusParams, Result, ScreenFormat, Time},
};

/// `top` also refreshes on a timer, because ages count up and no event announces a change of a pane's screen.
const TICK: Duration = Duration::from_secs(1);

pub async fn run(context: &Context) -> Result<()> {
    if !FullScreen::is_possible() || context.output.json {
        return Err(Code::Unsupported
            .because("not_a_terminal", "top needs a terminal; use `ls`, or `rpc` with events.subscribe"));
    }
    let mut feed = Feed::open(context).await?;
    let (wanted, requests) = watch::channel(None);
    let (previews, mut fetched) = watch::channel(None);
    let _fetcher = AbortOnDropHandle::new(tokio::spawn(fetch(context.clone(), requests, previews)));
    let mut terminal = FullScreen::enter()?;
    let mut app = App::new(context.output.colour);
    let mut clock = tokio::time::interval(TICK);
    let mut acts = FuturesUnordered::new();
    loop {
        app.update(&feed.listing, feed.is_connected());
        wanted.send_if_modified(|old| std::mem::replace(old, app.wanted()) != *old);
        terminal.draw(|frame| {
            let layout = layout::lay_out(&app, frame.area(), Time::now());
            app.fit_to(layout.extent);
            draw::draw(frame, layout);
        })?;
        let input = tokio::select! {
            input = terminal.input() => input,
            () = feed.changed() => continue,
            Ok(()) = fetched.changed() => {
                app.preview = fetched.borrow_and_update().clone();
                continue;
            }
            Some(outcome) = acts.next() => {
                app.conclude(Result::map_err(outcome, |error: Error| error.message));
                continue;
            }
            _ = clock.tick() => continue,
        };
        let flow = match input {
            Input::Key(key) => app.press(key),
            Input::Paste(text) => {
                app.paste(&text);
                Flow::Go
            }
            Input::Other => Flow::Go,
            Input::Quit => Flow::Quit,
        };
        match flow {
            Flow::Go => {}
            Flow::Focus(id) => acts.push(focus(context, id).left_future()),
            Flow::Act(dialog_act) => acts.push(act(context, dialog_act).right_future()),
            Flow::Quit => return Ok(()),
        }
    }
}

async fn focus(context: &Context, id: uuid::Uuid) -> Result<String> {
    let place = context.act(FocusParams { target: id.to_string() }).await?;
    Ok(format!("herdr now shows pane {}", place.location.pane_id))
}

async fn act(context: &Context, dialog_act: Deed) -> Result<String> {
    let (receipt, done) = match dialog_act {
        Deed::Send(params) => (context.act(params).await?, "Sent to"),
        Deed::Interrupt(params) => (context.act(params).await?, "Interrupted"),
        Deed::Respond(params) => (context.act(params).await?, "Answered"),
    };
    Ok(receipt::describe(&receipt, done))
}

/// Fetches the requested preview. This is a task of its own, so that a slow peer never blocks the keyboard.
async fn fetch(
    context: Context,
    mut requests: watch::Receiver<Option<Wanted>>,
    previews: watch::Sender<Option<(Wanted, Preview)>>,
) {
    let mut client = Client::reading(&context.dirs);
    loop {
        let wanted = requests.borrow_and_update().clone();
        let mut has_failed = false;
        if let Some(wanted) = &wanted {
            let target = wanted.id.to_string();
            let preview = if wanted.is_terminal {
                let format = if context.output.colour { ScreenFormat::Ansi } else { ScreenFormat::Text };
                client.screen(&target, format).await.map(Preview::Terminal)
            } else {
                client.page(&target, wanted.entries, None).await.map(Preview::Transcript)
            };
            has_failed = preview.is_err();
            let preview = preview.unwrap_or_else(|error| Preview::Unavailable(error.message));
            previews.send_replace(Some((wanted.clone(), preview)));
        }
        let is_settled = wanted.is_none_or(|wanted| !wanted.is_terminal) && !has_failed;
        let _ = tokio::time::timeout(if is_settled { Duration::MAX } else { TICK }, requests.changed()).await;
    }
}
