use serde_json::json;

use super::{
    context::CommandContext,
    output::{BAD, BOLD, DIM, GOOD, Output, PLAIN, WARNING},
    pair,
};
use crate::{
    install::setup::{Agreed, SetupRunner, SetupStep, SetupUser, StepOutcome},
    model::{DeviceRole, Error, Result},
    sidecar::from_config,
};

const AFTER_HELP: &str =
    "On a terminal it asks before each change. With --yes, or without a terminal, it asks nothing: it \
installs the plugin, and takes only the steps that flags name. It is safe to repeat.

Examples:
  herdr-spyglass setup
  herdr-spyglass setup --dry-run
  herdr-spyglass setup --yes --integrations --bridges --tunnel --pair --control";

/// Set up the plugin, the agents, a tunnel and a phone
#[derive(clap::Args, Default)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// Say what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Ask nothing: install the plugin, and add the sidebar row to herdr's config
    #[arg(short, long)]
    yes: bool,
    /// Install herdr's integration for each agent that is found
    #[arg(long)]
    integrations: bool,
    /// Install the bridge of each agent that is found
    #[arg(long)]
    bridges: bool,
    /// Serve the devices' listener to your tailnet with Tailscale
    #[arg(long)]
    tunnel: bool,
    /// Print a pairing code, unless such a device is paired
    #[arg(long)]
    pair: bool,
    /// Let that device answer, prompt, stop and start agents
    #[arg(long, requires = "pair")]
    control: bool,
}

pub async fn run(context: &CommandContext, args: Args) -> Result<()> {
    let output = context.output;
    if !args.dry_run {
        context.require_person_via_temporary_sidecar("setup").await?;
    }
    let role = if args.control { DeviceRole::Control } else { DeviceRole::View };
    let agreed = Agreed {
        sidebar: args.yes,
        integrations: args.integrations,
        bridges: args.bridges,
        tunnel: args.tunnel,
        pairing: args.pair.then_some(role),
    };
    let may_ask = !args.yes && output.can_ask();
    let setup = SetupRunner { launcher: context, user: &output, agreed, may_ask, is_dry_run: args.dry_run };
    let report = setup.run(&from_config::providers(&context.load_config()?).integrations()).await?;
    let offer = setup.offer_control();
    if !may_ask && !args.bridges {
        output.show_step(&offer);
    }
    if !output.json {
        output.print("\n`herdr-spyglass doctor` checks the rest.\n")?;
        if let Some(invitation) = &report.invitation {
            output.print(&format!("\n{}", pair::render(output, invitation)))?;
            output.print_notice(&pair::advice_after_setup(invitation));
        }
    }
    if let Some(error) = combined_error(&report.steps).or_else(|| offer.error.clone()) {
        return Err(error.with("steps", &report.steps).with("pairing", &report.invitation));
    }
    let result =
        json!({ "dry_run": args.dry_run, "steps": report.steps, "control": offer, "pairing": report.invitation });
    output.result(&result, String::new)
}

/// One error that names every step that failed, with the code of the first.
fn combined_error(steps: &[SetupStep]) -> Option<Error> {
    let first = steps.iter().find_map(|step| step.error.clone())?;
    let failed = steps.iter().filter(|step| step.error.is_some());
    let messages: Vec<_> = failed.map(|step| format!("the {} step failed: {}", step.name, step.detail)).collect();
    Some(Error { message: messages.join("\n"), ..first })
}

impl SetupUser for Output {
    fn agrees(&self, changes: &[String], question: &str) -> bool {
        self.show_line("");
        for change in changes {
            self.show_line(&format!("- {change}"));
        }
        self.confirm(&self.paint(BOLD, question))
    }

    fn show_line(&self, line: &str) {
        self.print_progress(&format!("{}\n", self.paint(PLAIN, line)));
    }

    fn show_step(&self, step: &SetupStep) {
        let style = match step.outcome {
            StepOutcome::Done => GOOD,
            StepOutcome::Unchanged => DIM,
            StepOutcome::Planned | StepOutcome::Skipped => WARNING,
            StepOutcome::Failed => BAD,
        };
        let outcome = self.paint(style, &format!("{:<9}", step.outcome));
        self.print_progress(&format!("{outcome}  {:<11}  {}\n", step.name, self.paint(PLAIN, &step.detail)));
    }
}
