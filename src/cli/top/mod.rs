//! `top`: a live tree of conversations, with a preview.

mod app;
mod dialog;
mod draw;
mod layout;
mod live_preview;
#[cfg(test)]
mod tests;
mod wrap;

use std::time::{Duration, Instant};

use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use self::{
    app::{KeyOutcome, Preview, PreviewRequest, TopApp},
    dialog::DialogAct,
    live_preview::LivePreview,
};
use super::{
    context::CommandContext,
    full_screen::{FullScreen, TerminalInput},
    receipt,
};
use crate::{
    client::{LiveListing, SidecarClient},
    model::{Code, Error, FocusParams, Result, ScreenFormat, Time},
};

/// `top` also refreshes on a timer, because ages count up and no event announces a change of a pane's screen.
const REFRESH_INTERVAL: Duration = Duration::from_secs(1);

pub async fn run(context: &CommandContext) -> Result<()> {
    if !FullScreen::is_available() || context.output.json {
        return Err(Code::Unsupported
            .because("not_a_terminal", "top needs a terminal; use `ls`, or `rpc` with events.subscribe"));
    }
    let mut feed = LiveListing::open(context).await?;
    let (wanted, requests) = watch::channel(None);
    let (previews, mut fetched) = watch::channel(None);
    let _fetcher = AbortOnDropHandle::new(tokio::spawn(fetch_previews(context.clone(), requests, previews)));
    let mut terminal = FullScreen::enter()?;
    let mut app = TopApp::new(context.output.colour);
    let mut clock = tokio::time::interval(REFRESH_INTERVAL);
    let mut acts = FuturesUnordered::new();
    let mut live_preview = LivePreview::default();
    loop {
        let drawn_at = Instant::now();
        app.update(&feed.listing, feed.is_connected());
        app.partial_answer = live_preview.update(&app, &context.dirs, layout::COLOUR_OUTPUT);
        wanted.send_if_modified(|old| std::mem::replace(old, app.preview_request()) != *old);
        terminal.draw(|frame| {
            let layout = layout::lay_out(&app, frame.area(), Time::now());
            app.set_extent(layout.extent);
            draw::draw(frame, layout);
        })?;
        let input = tokio::select! {
            input = terminal.input() => input,
            () = feed.changed() => continue,
            () = live_preview.changed(drawn_at) => continue,
            Ok(()) = fetched.changed() => {
                app.preview = fetched.borrow_and_update().clone();
                continue;
            }
            Some(outcome) = acts.next() => {
                app.handle_act_result(Result::map_err(outcome, |error: Error| error.message));
                continue;
            }
            _ = clock.tick() => continue,
        };
        let flow = match input {
            TerminalInput::Key(key) => app.handle_key(key),
            TerminalInput::Paste(text) => {
                app.paste(&text);
                KeyOutcome::Continue
            }
            TerminalInput::Other => KeyOutcome::Continue,
            TerminalInput::Quit => KeyOutcome::Quit,
        };
        match flow {
            KeyOutcome::Continue => {}
            KeyOutcome::Focus(id) => acts.push(focus(context, id).left_future()),
            KeyOutcome::Act(dialog_act) => acts.push(act(context, dialog_act).right_future()),
            KeyOutcome::Quit => return Ok(()),
        }
    }
}

async fn focus(context: &CommandContext, id: uuid::Uuid) -> Result<String> {
    let place = context.act(FocusParams { target: id.to_string() }).await?;
    Ok(format!("herdr now shows pane {}", place.location.pane_id))
}

async fn act(context: &CommandContext, dialog_act: DialogAct) -> Result<String> {
    let (receipt, done) = match dialog_act {
        DialogAct::Send(params) => (context.act(params).await?, "Sent to"),
        DialogAct::Interrupt(params) => (context.act(params).await?, "Interrupted"),
        DialogAct::Respond(params) => (context.act(params).await?, "Answered"),
    };
    Ok(receipt::describe(&receipt, done))
}

/// Fetches the requested preview. This is a task of its own, so that a slow peer never blocks the keyboard.
async fn fetch_previews(
    context: CommandContext,
    mut requests: watch::Receiver<Option<PreviewRequest>>,
    previews: watch::Sender<Option<(PreviewRequest, Preview)>>,
) {
    let mut client = SidecarClient::for_read_socket(&context.dirs);
    loop {
        let wanted = requests.borrow_and_update().clone();
        let mut has_failed = false;
        if let Some(wanted) = &wanted {
            let target = wanted.id.to_string();
            let preview = if wanted.is_terminal {
                let format = if context.output.colour { ScreenFormat::Ansi } else { ScreenFormat::Text };
                client.screen(&target, format).await.map(Preview::Terminal)
            } else {
                client.page(&target, wanted.entry_limit, None).await.map(Preview::Transcript)
            };
            has_failed = preview.is_err();
            let preview = preview.unwrap_or_else(|error| Preview::Unavailable(error.message));
            previews.send_replace(Some((wanted.clone(), preview)));
        }
        let is_settled = wanted.is_none_or(|wanted| !wanted.is_terminal) && !has_failed;
        let _ =
            tokio::time::timeout(if is_settled { Duration::MAX } else { REFRESH_INTERVAL }, requests.changed()).await;
    }
}
