use serde_json::json;

use super::{
    context::CommandContext,
    output::{BOLD, PLAIN},
    rpc,
};
use crate::{
    client::admin,
    install::bridges::{self, Bridge, BridgeLedger},
    model::{AdminRequest, Code, Result},
    sidecar::from_config,
};

/// Install the bridges through which agents are answered, prompted and interrupted
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: ControlSubcommand,
}

#[derive(clap::Subcommand)]
enum ControlSubcommand {
    /// Install bridges, after saying what changes
    #[command(
        after_help = "Examples:\n  herdr-spyglass control enable --dry-run\n  herdr-spyglass control enable copilot"
    )]
    Enable(EnableArgs),
    /// Remove bridges, and put back the settings that they changed
    Disable {
        /// [default: all that are installed]
        #[arg(value_name = "PROVIDER")]
        providers: Vec<String>,
    },
    /// Answer the control table's JSON requests from stdin, one a line
    Rpc,
}

#[derive(clap::Args)]
struct EnableArgs {
    /// Such as copilot [default: each agent that has been used here, or is on PATH]
    #[arg(value_name = "PROVIDER")]
    providers: Vec<String>,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(context: &CommandContext, args: Args) -> Result<()> {
    match args.action {
        ControlSubcommand::Enable(args) => enable(context, args).await,
        ControlSubcommand::Disable { providers } => disable(context, &providers).await,
        ControlSubcommand::Rpc => rpc::control(context).await,
    }
}

async fn enable(context: &CommandContext, args: EnableArgs) -> Result<()> {
    let output = context.output;
    let integrations = from_config::providers(&context.load_config()?).integrations();
    let wanted = Bridge::wanted(&args.providers, &integrations, &context.dirs, &context.vars)?;
    if wanted.is_empty() {
        let message =
            format!("no agent with a bridge was found here; name one of: {}", bridges::providers().join(", "));
        return Err(Code::EnvironmentError.because("no_agent", message));
    }
    let mut listed = Vec::new();
    let mut plan = String::new();
    for bridge in &wanted {
        let changes = bridge.changes(&context.dirs)?;
        plan += &format!("{}\n", output.paint(BOLD, &bridge.provider));
        plan.extend(changes.iter().map(|change| format!("  {}\n", output.paint(PLAIN, change))));
        let how_to_load = bridges::how_to_load(&bridge.provider);
        listed.push(
            json!({ "provider": bridge.provider, "home": bridge.home, "changes": changes, "how_to_load": how_to_load }),
        );
    }
    let result = json!({ "dry_run": args.dry_run, "bridges": listed });
    if args.dry_run {
        return output.result(&result, || format!("{plan}\nNothing was changed.\n"));
    }
    context.require_person("control enable").await?;
    if !output.json {
        output.print(&format!("{plan}\n"))?;
    }
    if !args.yes && !output.confirm("Go ahead?") {
        let error = Code::InvalidRequest.because("not_confirmed", "nothing was changed; pass --yes to go ahead");
        return Err(error.with("bridges", listed));
    }
    let changed = BridgeLedger::open(&context.dirs)?.enable(wanted);
    admin::request(&context.dirs, &AdminRequest::Relink).await;
    let Some(error) = changed.error("enabled") else { return output.result(&result, || advice(&changed.done)) };
    if !output.json && !changed.done.is_empty() {
        output.print(&advice(&changed.done))?;
    }
    Err(error)
}

fn advice(enabled: &[Bridge]) -> String {
    let mut advice = format!(
        "Control is enabled for this machine's commands, for {}. Agents that start from now on have it.\n",
        provider_names(enabled)
    );
    for bridge in enabled {
        let how = bridges::how_to_load(&bridge.provider).unwrap_or_default();
        advice += &format!("  If {} is already running: {how}.\n", bridge.provider);
    }
    advice
}

fn provider_names(bridges: &[Bridge]) -> String {
    let mut names: Vec<_> = bridges.iter().map(|bridge| bridge.provider.as_str()).collect();
    names.dedup();
    names.join(", ")
}

async fn disable(context: &CommandContext, providers: &[String]) -> Result<()> {
    context.require_person_via_temporary_sidecar("control disable").await?;
    let changed = BridgeLedger::open(&context.dirs)?.disable(providers)?;
    admin::request(&context.dirs, &AdminRequest::Relink).await;
    let removed = &changed.done;
    let summary = || {
        if removed.is_empty() {
            return "No such bridge is installed.\n".to_owned();
        }
        format!(
            "Removed for {}. An agent that has loaded its bridge keeps it until it reloads or exits.\n",
            provider_names(removed)
        )
    };
    let Some(error) = changed.error("removed") else {
        return context.output.result(&json!({ "removed": removed }), summary);
    };
    if !context.output.json && !removed.is_empty() {
        context.output.print(&summary())?;
    }
    Err(error)
}
