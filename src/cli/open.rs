use std::io::IsTerminal;

use qrcode::{EcLevel, QrCode, render::unicode::Dense1x2};
use serde_json::json;

use super::{context::Context, output::Output};
use crate::{
    channel::token::TokenFile,
    model::{Code, Result},
};

/// Print a sign-in link to the web page, and its QR code
#[derive(clap::Args)]
#[command(after_help = "Example:\n  herdr-spyglass open --url https://box.example.ts.net")]
pub struct Args {
    /// The address at which your tunnel serves the page
    #[arg(long, value_name = "URL")]
    url: Option<String>,
}

/// The secret is in the fragment, which a browser sends to no server.
pub fn sign_in_link(base: &str, token: &str) -> String {
    format!("{}/#token={token}", base.trim_end_matches('/'))
}

pub async fn run(context: &Context, args: Args) -> Result<()> {
    let host_of = |url: &str| {
        url.parse::<hyper::Uri>()
            .ok()
            .filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")))?
            .host()
            .map(str::to_lowercase)
    };
    let invalid =
        || Code::InvalidRequest.because("wrong_arguments", "--url needs an address such as https://box.example.ts.net");
    let host = args.url.as_deref().map(|url| host_of(url).ok_or_else(invalid)).transpose()?;
    let base = args.url.unwrap_or(context.sidecar().await?.0.http);
    let link = sign_in_link(&base, &TokenFile::new(&context.dirs.state).get_or_create()?);
    context.output.result(&json!({ "url": link }), || {
        let code = qr_code(context.output, &link);
        // A pipe wants the link first. On a short screen the code would scroll it away.
        if std::io::stdout().is_terminal() { format!("{code}\n{link}\n") } else { format!("{link}\n\n{code}") }
    })?;
    context
        .output
        .remark("Anyone with this link can read every conversation. `herdr-spyglass token rotate` revokes it.");
    let allowed = context.setting()?.config.http.allowed_hosts;
    match host.filter(|host| !matches!(host.as_str(), "localhost" | "127.0.0.1" | "[::1]")) {
        None => context.output.remark("It works on this machine. For a phone, see docs/page.md and pass --url."),
        Some(host) if allowed.iter().any(|name| name.0.starts_with(&host)) => {}
        Some(host) => context.output.remark(&format!(
            "First add \"{host}\" to `allowed_hosts` under [http] in {}, and restart.",
            context.dirs.config_file().display()
        )),
    }
    Ok(())
}

fn qr_code(output: Output, link: &str) -> String {
    let Ok(code) = QrCode::with_error_correction_level(link, EcLevel::L) else { return String::new() };
    // Light modules are drawn, as on a dark terminal; with colour, both are set so that any theme scans.
    let picture = code.render::<Dense1x2>().dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build();
    let style = clap::builder::styling::AnsiColor::BrightWhite.on(clap::builder::styling::AnsiColor::Black);
    picture.lines().map(|line| output.paint(style, line) + "\n").collect()
}
