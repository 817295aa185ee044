use super::{
    context::CommandContext,
    output::{BOLD, Output},
    qr,
};
use crate::{
    devices::TunnelUrl,
    install::{
        bridges::{self, BridgeLedger},
        tailscale,
        tunnel::{self, port_of},
    },
    model::{DeviceRole, Invitation, InviteParams, Result},
};

/// Pair a phone or a browser: prints a QR code, and a code to type
#[derive(clap::Args)]
#[command(after_help = "Example:\n  herdr-spyglass pair --control --url https://box.example.ts.net")]
pub struct Args {
    /// Let it answer, prompt, stop and start agents. Without this it can only look
    #[arg(long)]
    control: bool,
    /// The address at which your tunnel serves the devices' listener
    #[arg(long, value_name = "URL")]
    url: Option<String>,
}

pub async fn run(context: &CommandContext, args: Args) -> Result<()> {
    let output = context.output;
    let role = if args.control { DeviceRole::Control } else { DeviceRole::View };
    let tailscale_url = match args.url {
        Some(_) => None,
        None => {
            context.sidecar().await?;
            tailscale::url(tunnel::local_port(context).await?).await
        }
    };
    let is_accepted =
        |url: &String| output.confirm(&format!("Tailscale calls this machine {url}. Pair at that address?"));
    let url = args.url.or(tailscale_url.clone().filter(is_accepted));
    let site = url.as_deref().map(TunnelUrl::parse).transpose()?;
    let invitation = context.act(InviteParams { role, url }).await?;
    let mut result = serde_json::json!(invitation);
    result["tailscale_url"] = tailscale_url.clone().into();
    output.result(&result, || render(output, &invitation))?;
    output.print_notice(&advice(&invitation, site.filter(|site| !site.is_loopback()), tailscale_url));
    let has_bridges = |ledger: BridgeLedger<'_>| bridges::providers().iter().any(|provider| ledger.has(provider));
    if args.control && !BridgeLedger::open(&context.dirs).is_ok_and(has_bridges) {
        output.print_notice("To answer agents that you start yourself, also run `herdr-spyglass control enable`.");
    }
    Ok(())
}

pub fn render(output: Output, invitation: &Invitation) -> String {
    let code = output.paint(BOLD, &invitation.code);
    let link = qr::link_with_qr_code(output, &invitation.url);
    format!("{link}\nScan or open that, or type {code} into the app. It pairs one device, within ten minutes.\n")
}

/// `setup` gives a code a tunnel's address only if the tunnel is open.
pub fn advice_after_setup(invitation: &Invitation) -> String {
    if invitation.url.starts_with("https:") {
        return "The device must be on your tailnet: install Tailscale on it, and log in.".to_owned();
    }
    let flag = if invitation.role == DeviceRole::Control { " --control" } else { "" };
    format!(
        "This link works only here. For a phone, run setup again with Tailscale connected, or lead another tunnel to {} \
         and run `herdr-spyglass pair{flag} --url URL`.",
        invitation.listen
    )
}

fn advice(invitation: &Invitation, site: Option<TunnelUrl>, tailscale_url: Option<String>) -> String {
    let (flag, rights) = match invitation.role {
        DeviceRole::Control => (" --control", "That device can approve any command, which is as good as a shell here."),
        DeviceRole::View => ("", "That device can read every conversation. To let it answer too, pass --control."),
    };
    let listen = &invitation.listen;
    let how_to_connect = match (site, tailscale_url) {
        (Some(site), _) if site.base.starts_with("http:") => {
            format!("Your tunnel must lead to {listen}. Without https a phone cannot install the app or get pushes.")
        }
        (Some(site), _) if site.host.ends_with(".ts.net") => {
            let https = port_of(&site.base).map(|port| format!(" --https={port}")).unwrap_or_default();
            format!("If you have not yet, run `tailscale serve --bg{https} {listen}`.")
        }
        (Some(_), _) => format!("Your tunnel must lead to {listen}."),
        (None, Some(url)) => format!("This link works only here. For a phone: herdr-spyglass pair{flag} --url {url}"),
        (None, None) => {
            format!("This link works only here. For a phone, lead a tunnel to {listen} and pass its --url.")
        }
    };
    format!("{rights}\n{how_to_connect}")
}
