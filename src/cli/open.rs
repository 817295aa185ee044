use serde_json::json;

use super::{context::CommandContext, qr};
use crate::{access::token::TokenFile, devices::TunnelUrl, model::Result};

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

pub async fn run(context: &CommandContext, args: Args) -> Result<()> {
    let output = context.output;
    let site = args.url.as_deref().map(TunnelUrl::parse).transpose()?;
    context.require_person("open").await?;
    let base = args.url.unwrap_or(context.sidecar().await?.0.http);
    let link = sign_in_link(&base, &TokenFile::new(&context.dirs.state).get_or_create()?);
    output.result(&json!({ "url": link }), || qr::link_with_qr_code(output, &link))?;
    output.print_notice("Anyone with this link can read every conversation. `herdr-spyglass token rotate` revokes it.");
    let allowed = context.load_config()?.config.http.allowed_hosts;
    match site.filter(|site| !site.is_loopback()).map(|site| site.host) {
        None => output.print_notice("It works on this machine. For a phone, run `herdr-spyglass pair`."),
        Some(host) if allowed.iter().any(|name| name.0.starts_with(&host)) => {}
        Some(host) => output.print_notice(&format!(
            "First add \"{host}\" to `allowed_hosts` under [http] in {}, and restart.",
            context.dirs.config_file().display()
        )),
    }
    Ok(())
}
