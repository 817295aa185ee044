use serde_json::json;

use super::context::CommandContext;
use crate::{access::token::TokenFile, model::Result};

/// Print the bearer token for HTTP
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  curl -H \"Authorization: Bearer $(herdr-spyglass token)\" http://127.0.0.1:4773/v1/conversations"
)]
pub struct Args {
    #[command(subcommand)]
    action: Option<TokenSubcommand>,
}

#[derive(clap::Subcommand)]
enum TokenSubcommand {
    /// Replace the token, which signs out every page and client that has it
    Rotate,
}

pub async fn run(context: &CommandContext, args: Args) -> Result<()> {
    context.require_person_via_temporary_sidecar("token").await?;
    let file = TokenFile::new(&context.dirs.state);
    let token = if args.action.is_some() { file.rotate()? } else { file.get_or_create()? };
    context.output.result(&json!({ "token": token }), || format!("{token}\n"))
}
