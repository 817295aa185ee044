//! `uninstall`.

use serde_json::json;

use super::{
    context::CommandContext,
    output::{GOOD, Output, PLAIN, WARNING},
    person_only::refuse_if_agent,
};
use crate::{
    install::uninstall::{Outcome, Plan, StepReport},
    model::{Code, Result},
    sidecar::from_config,
};

/// Remove all that was added to herdr, the agents and t3code, after saying what that is
#[derive(clap::Args)]
#[command(
    after_help = "It is safe to repeat.\n\nExamples:\n  herdr-spyglass uninstall --dry-run\n  herdr-spyglass uninstall --purge"
)]
pub struct Args {
    /// Delete the state and the config too: ids, history and paired devices
    #[arg(long)]
    purge: bool,
    /// Go ahead even if a managed agent is, or may be, working or blocked
    #[arg(long)]
    force: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Say what would be removed, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(context: &CommandContext, args: Args) -> Result<()> {
    let output = context.output;
    if !args.dry_run {
        refuse_if_agent(context, "uninstall").await?;
    }
    let mut plan = find_plan(context, &args).await?;
    let mut planned = plan.describe(context);
    if args.dry_run || planned.is_empty() {
        let mut notes = plan.notes.clone();
        notes
            .extend(check_idle(&plan, &args).err().map(|error| format!("It would be refused now: {}.", error.message)));
        let summary = if planned.is_empty() { "There is nothing to remove." } else { "Nothing was changed." };
        return print_result(output, &args, &planned, &notes, summary);
    }
    check_idle(&plan, &args)?;
    let mut is_agreed = args.yes;
    while !is_agreed {
        if !output.json {
            output.print(&format!("{}\n", render(output, &planned)))?;
        }
        if !output.confirm("Go ahead?") {
            let error = Code::InvalidRequest.because("not_confirmed", "nothing was changed; pass --yes to go ahead");
            return Err(error.with("steps", planned));
        }
        // An agent may have begun a turn while the question was open.
        plan = find_plan(context, &args).await?;
        check_idle(&plan, &args)?;
        let shown = std::mem::replace(&mut planned, plan.describe(context));
        is_agreed = shown == planned;
        if !is_agreed {
            output.print_notice("The list has changed meanwhile, so nothing was removed yet.");
        }
    }
    // Linux no longer gives the program's path once it is deleted.
    let program = std::env::current_exe().ok();
    let steps = plan.run(context).await;
    let failed: Vec<_> = steps.iter().filter(|step| step.outcome == Outcome::Failed).map(|step| step.name).collect();
    if failed.is_empty() {
        let notes = plan.closing_notes(context, program.as_deref());
        return print_result(output, &args, &steps, &notes, "herdr-spyglass is uninstalled.");
    }
    if !output.json {
        output.print(&render(output, &steps))?;
    }
    let message = format!("not everything was removed ({}); fix that, and run `uninstall` again", failed.join(", "));
    Err(Code::EnvironmentError.because("not_all_removed", message).with("steps", steps))
}

async fn find_plan(context: &CommandContext, args: &Args) -> Result<Plan> {
    // A config with a fault in it must not keep the rest from being removed.
    let integrations = context.load_config().map(|resolved| from_config::providers(&resolved).integrations());
    Plan::find(context, &integrations.unwrap_or_default(), args.purge).await
}

fn check_idle(plan: &Plan, args: &Args) -> Result<()> {
    if args.force || plan.busy_agents.is_empty() {
        return Ok(());
    }
    let message = format!("{}; wait for that, or pass --force to close it anyway", plan.busy_agents.join(", "));
    Err(Code::StateConflict.because("agents_working", message).with("agents", &plan.busy_agents))
}

fn print_result(output: Output, args: &Args, steps: &[StepReport], notes: &[String], summary: &str) -> Result<()> {
    output.result(&json!({ "dry_run": args.dry_run, "steps": steps, "notes": notes }), || {
        let gap = if steps.is_empty() { "" } else { "\n" };
        let notes: String = notes.iter().map(|note| format!("{}\n", output.paint(PLAIN, note))).collect();
        format!("{}{gap}{summary}\n{notes}", render(output, steps))
    })
}

fn render(output: Output, steps: &[StepReport]) -> String {
    let line = |step: &StepReport| {
        let style = if step.outcome == Outcome::Done { GOOD } else { WARNING };
        let outcome = output.paint(style, &format!("{:<7}", step.outcome));
        format!("{outcome}  {:<11} {}\n", step.name, output.paint(PLAIN, step.error.as_ref().unwrap_or(&step.detail)))
    };
    steps.iter().map(line).collect()
}
