use std::path::Path;

use serde_json::json;

use super::{
    context::CommandContext,
    control,
    output::{DIM, GOOD, Output, PLAIN, WARNING},
};
use crate::{
    install::setup::{SetupRunner, SetupStep, StepOutcome},
    model::Result,
};

/// Register the plugin, give the command a stable path, and offer the sidebar row
#[derive(clap::Args, Default)]
#[command(
    after_help = "It is safe to repeat.\n\nExamples:\n  herdr-spyglass setup --dry-run\n  herdr-spyglass setup --yes"
)]
pub struct Args {
    /// Say what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Add the sidebar row to herdr's config without asking
    #[arg(short, long)]
    yes: bool,
}

pub async fn run(context: &CommandContext, args: Args) -> Result<()> {
    let output = context.output;
    if !args.dry_run {
        context.require_person_via_temporary_sidecar("setup").await?;
    }
    let may_edit = |path: &Path| args.yes || confirm_sidebar_edit(output, path);
    let setup = SetupRunner { launcher: context, is_dry_run: args.dry_run, may_edit: &may_edit };
    let steps = setup.run().await?;
    let offer = setup.offer_control()?;
    output.result(&json!({ "dry_run": args.dry_run, "steps": steps, "control": offer }), || {
        let lines: String = steps.iter().chain([&offer]).map(|step| render(output, step)).collect();
        lines + "\n`herdr-spyglass doctor` checks the rest, and `pair --control` pairs a phone.\n"
    })?;
    // --yes covers only the sidebar. A bridge is installed only after the user has read what it changes.
    let lacks_control = offer.outcome == StepOutcome::Skipped;
    if lacks_control
        && !args.yes
        && !args.dry_run
        && output.confirm("\nSee what it takes to answer agents from here too?")
        && let Err(error) = control::enable(context, control::EnableArgs::default()).await
    {
        output.print_notice(&error.message);
    }
    Ok(())
}

fn confirm_sidebar_edit(output: Output, path: &Path) -> bool {
    let offer = "Show each agent's origin and id in herdr's sidebar?";
    output.confirm(&format!("{offer} This edits {} and keeps a backup.", path.display()))
}

fn render(output: Output, step: &SetupStep) -> String {
    let style = match step.outcome {
        StepOutcome::Done => GOOD,
        StepOutcome::Unchanged => DIM,
        StepOutcome::Planned | StepOutcome::Skipped => WARNING,
    };
    let outcome = output.paint(style, &format!("{:<9}", step.outcome));
    format!("{outcome}  {:<8} {}\n", step.name, output.paint(PLAIN, &step.detail))
}
