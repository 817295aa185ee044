use serde_json::json;

use super::{
    context::CommandContext,
    output::{DIM, Output, PLAIN, format_age},
    table::{self, Column},
};
use crate::model::{Device, DevicesParams, Result, RevokeParams, Time, text::inert_line};

/// List the paired devices
#[derive(clap::Args)]
#[command(after_help = "Example:\n  herdr-spyglass devices revoke 1a2b3c4d")]
pub struct Args {
    #[command(subcommand)]
    action: Option<DevicesSubcommand>,
}

#[derive(clap::Subcommand)]
enum DevicesSubcommand {
    /// End a device's key, streams, queued prompts and pushes
    Revoke { id: String },
}

pub async fn run(context: &CommandContext, args: Args) -> Result<()> {
    let output = context.output;
    if let Some(DevicesSubcommand::Revoke { id }) = args.action {
        let device = context.act(RevokeParams { device_id: id.into() }).await?;
        return output.result(&json!({ "revoked": device }), || format!("Revoked {}.\n", inert_line(&device.name, 80)));
    }
    let list = context.act(DevicesParams {}).await?;
    if list.devices.is_empty() {
        output.print_notice("No device is paired. `herdr-spyglass pair` pairs one.");
    }
    output.result(&list, || render(output, &list.devices))
}

fn render(output: Output, devices: &[Device]) -> String {
    if devices.is_empty() {
        return String::new();
    }
    let columns = [("ID", 0), ("ROLE", 0), ("PAIRED", 1), ("LAST SEEN", 0), ("NAME", 0)]
        .map(|(heading, expendable)| Column { heading, drop_priority: expendable });
    let ago = |at| format!("{} ago", format_age(Time::now().since(at)));
    let cells = |device: &Device| {
        vec![
            (PLAIN, device.device_id.to_string()),
            (PLAIN, device.role.to_string()),
            (DIM, ago(device.paired_at)),
            (PLAIN, ago(device.last_seen_at)),
            (PLAIN, device.name.clone()),
        ]
    };
    table::render(output, &columns, devices.iter().map(cells).collect(), output.width())
}
