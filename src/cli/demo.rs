use std::{process::ExitCode, time::Duration};

use serde_json::json;

use super::{
    context::Context,
    feed::Feed,
    lifecycle::stop_signal,
    ls,
    open::sign_in_link,
    output::{BOLD, Output},
};
use crate::{
    channel::token::TokenFile,
    demo::Demo,
    model::{Availability, Result},
};

/// How long the first table waits for every state to appear.
const WARM_UP: Duration = Duration::from_secs(8);

pub async fn run(output: Output) -> Result<()> {
    let signal = stop_signal()?;
    let demo = Demo::start().await?;
    let context = Context::new(demo.vars.clone(), output, false)?;
    let token = TokenFile::new(&context.dirs.state).get_or_create()?;
    let (link, command) = (sign_in_link(&demo.http, &token), context.setting()?.command_line("top"));
    let result = json!({ "demo": true, "url": link, "http": demo.http, "token": token, "home": context.dirs.state.to_string_lossy() });
    let introduce = async {
        let mut feed = Feed::open(&context).await?;
        let has =
            |feed: &Feed, availability| feed.listing.conversations.iter().any(|row| row.availability == availability);
        let every_state = async {
            while !(has(&feed, Availability::Stale)
                && has(&feed, Availability::Offline)
                && feed.listing.conversations.iter().any(|row| row.is_ended()))
            {
                feed.changed().await;
            }
        };
        let _ = tokio::time::timeout(WARM_UP, every_state).await;
        feed.listing.sort();
        output.result(&result, || {
            let heading = output.paint(BOLD, "DEMO: recorded conversations and a stand-in herdr. None of your files or agents is touched.");
            let table = ls::render(output, &feed.listing);
            format!("{heading}\n\n{table}\nIn a browser:\n  {link}\n\nIn another terminal (or ls, show, logs, search):\n  {command}\n\nCtrl-C ends the demo.\n")
        })
    };
    let until = async {
        tokio::select! {
            () = signal => {}
            Err(error) = introduce => { output.error(&error); }
        }
    };
    demo.play_until(until).await
}

/// A process for the demo's lock files to name. It does nothing until the demo ends.
pub fn idle_agent() -> ExitCode {
    let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
    ExitCode::SUCCESS
}
