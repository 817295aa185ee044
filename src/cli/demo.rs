use std::time::Duration;

use serde_json::json;

use super::{
    context::CommandContext,
    lifecycle::stop_signal,
    open::sign_in_link,
    output::{BOLD, Output},
    qr,
};
use crate::{
    access::{Grant, token::TokenFile},
    client::{LiveListing, SidecarClient},
    demo::{Demo, OPENING_REQUESTS},
    devices::TunnelUrl,
    model::{Availability, DeviceRole, Invitation, InviteParams, Listing, Result},
};

/// How long to wait for every demo state to appear before the link is printed.
const WARM_UP_TIMEOUT: Duration = Duration::from_secs(8);

/// Try it all on made-up agents in a temporary home, with no herdr needed
#[derive(clap::Args)]
#[command(after_help = "Examples:
  herdr-spyglass demo
  herdr-spyglass demo --port 4780 --url https://box.example.ts.net")]
pub struct Args {
    /// The address at which your tunnel serves the demo to a phone
    #[arg(long, value_name = "URL")]
    url: Option<String>,
    /// The port on this machine to which the tunnel leads [default: a free one]
    #[arg(long)]
    port: Option<u16>,
}

pub async fn run(output: Output, grant: Grant, args: Args) -> Result<()> {
    let tunnel = match args.url.as_deref() {
        Some(url) if !TunnelUrl::parse(url)?.is_loopback() => Some(url),
        _ => None,
    };
    let signal = stop_signal()?;
    let demo = Demo::start(grant, args.port.unwrap_or(0)).await?;
    let context = CommandContext::new(demo.vars.clone(), output, false)?;
    let http = demo.http.clone();
    let introduce = async {
        let token = TokenFile::new(&context.dirs.state).get_or_create()?;
        let invitation = invite(&context, &args).await?;
        let command = context.load_config()?.command_line("pair --control");
        warm_up(&context).await;
        let home = context.dirs.state.to_string_lossy();
        let link = sign_in_link(&http, &token);
        let result =
            json!({ "demo": true, "url": link, "http": http, "token": token, "home": home, "pair": invitation });
        output.result(&result, || welcome(output, &invitation, &command, tunnel))
    };
    let mut introduced = Ok(());
    let until = async {
        tokio::select! {
            () = signal => {}
            Err(error) = introduce => introduced = Err(error),
        }
    };
    demo.run_until(until).await?;
    introduced
}

async fn invite(context: &CommandContext, args: &Args) -> Result<Invitation> {
    let params = InviteParams { role: DeviceRole::Control, url: args.url.clone() };
    let mut outcome = SidecarClient::for_control_socket(&context.dirs).call(params).await;
    // The sidecar's message advises editing the config, but the demo's config is temporary.
    if let (Err(error), Some(port)) = (&mut outcome, args.port)
        && error.reason() == Some("listen_failed")
    {
        error.message = format!("cannot listen on port {port}; give another --port");
    }
    outcome
}

fn welcome(output: Output, invitation: &Invitation, pair_command: &str, tunnel: Option<&str>) -> String {
    let Invitation { url, code, listen, .. } = invitation;
    let link = qr::link_with_qr_code(output, url);
    let call = output.paint(BOLD, "Open that link: three agents are waiting for your answer.");
    let more = match tunnel {
        Some(tunnel) => format!(
            "Your tunnel must lead to {listen}. The link, or its code {code}, works once. For another:\n  \
             {pair_command} --url {tunnel}"
        ),
        None => format!(
            "The link works once, on this machine. For another:\n  {pair_command}\n\
             For a phone, lead a tunnel to {listen}, and add its --url to that."
        ),
    };
    format!("{link}\n{call}\nThey are made up, and nothing of yours is touched. Ctrl-C ends the demo.\n\n{more}\n")
}

/// The demo works without this wait, so its failures are ignored.
async fn warm_up(context: &CommandContext) {
    let every_state = async {
        let Ok(mut feed) = LiveListing::open(context).await else { return };
        while !shows_every_state(&feed.listing) {
            feed.changed().await;
        }
    };
    let _ = tokio::time::timeout(WARM_UP_TIMEOUT, every_state).await;
}

fn shows_every_state(listing: &Listing) -> bool {
    let rows = &listing.conversations;
    let has = |availability| rows.iter().any(|row| row.availability == availability);
    let answerable = rows.iter().flat_map(|row| &row.requests).filter(|request| request.answerable);
    has(Availability::Stale)
        && has(Availability::Offline)
        && rows.iter().any(|row| row.is_ended())
        && answerable.count() >= OPENING_REQUESTS
}
