//! `t3code link` and `t3code unlink`.

use std::path::PathBuf;

use super::{context::CommandContext, output::PLAIN};
use crate::{install::t3code_link, model::Result};

/// Show conversations in t3code, or stop doing so
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: T3codeSubcommand,
}

#[derive(clap::Subcommand)]
enum T3codeSubcommand {
    /// Offer conversations to t3code as threads and as a project of files, and accept its credentials
    #[command(after_help = "Example:\n  herdr-spyglass t3code link --publish ~/herdr-conversations")]
    Link {
        /// The folder to publish to [default: the one in use, or one in the state directory]
        #[arg(long, value_name = "DIR")]
        publish: Option<PathBuf>,
        /// t3code's home [default: $T3CODE_HOME, the one linked before, or ~/.t3]
        #[arg(long, value_name = "DIR")]
        t3_home: Option<PathBuf>,
        /// Let t3code's threads send prompts, interrupt and answer requests. Without it they only read
        #[arg(long)]
        control: bool,
    },
    /// Remove the provider and what was published, and refuse t3code's credentials
    Unlink,
}

pub async fn run(context: &CommandContext, args: Args) -> Result<()> {
    let output = context.output;
    match args.action {
        T3codeSubcommand::Link { publish, t3_home, control } => {
            context.require_person_via_temporary_sidecar("t3code link").await?;
            output.print_notice("Linking. This runs `t3`, which can take some seconds.");
            let linked = t3code_link::link(context, publish, t3_home, control).await?;
            let text = format!("Linked to the t3code in {}.\n{}\n", linked.t3code_home, linked.notes.join("\n"));
            output.result(&linked, || output.paint(PLAIN, &text))
        }
        T3codeSubcommand::Unlink => {
            context.require_person_via_temporary_sidecar("t3code unlink").await?;
            let unlinked = t3code_link::unlink(context).await?;
            let text = match &unlinked.publish {
                Some(folder) => {
                    format!(
                        "Unlinked. The provider and our files in {folder} are removed; remove its project in t3code yourself.\n"
                    )
                }
                None => "Nothing is published, and no t3code is linked.\n".to_owned(),
            };
            output.result(&unlinked, || output.paint(PLAIN, &text))
        }
    }
}
