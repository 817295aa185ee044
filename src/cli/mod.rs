//! The command line.

mod acp;
mod ansi;
mod attach;
mod attach_files;
mod audit;
mod context;
mod control;
mod conversation;
mod demo;
mod devices;
mod diff;
mod doctor;
mod entries;
mod focus;
mod full_screen;
mod hints;
mod interrupt;
mod keys;
mod kill;
mod lifecycle;
mod lineage;
mod location;
mod logs;
mod ls;
mod open;
mod output;
mod pair;
mod patterns;
mod person_only;
mod plugin;
mod progress;
mod prompt_argument;
mod qr;
mod queued_prompt;
mod receipt;
mod request;
mod respond;
mod resume;
mod rpc;
mod run;
mod screen;
mod search;
mod send;
mod send_time;
mod setup;
mod show;
mod status;
mod streamed_logs;
mod t3code;
mod table;
mod token;
mod top;
mod uninstall;
mod wait;
mod worktree;

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::{CommandFactory, Parser, Subcommand, error::ErrorKind};

use self::{context::CommandContext, output::Output, person_only::refuse_if_agent_outside_plugin};
use crate::{
    access::{EntryPoint, Grant, ThisProgram},
    agents::acting,
    client::watchdog,
    demo::process as made_up,
    managed,
    model::{Code, Result},
    platform::{Dirs, Vars},
};

const SKILL: &str = include_str!("skill.md");
const EXAMPLES: &str = "Examples:
  herdr-spyglass demo                 try it without herdr
  herdr-spyglass setup                set up herdr, the agents and a phone
  herdr-spyglass ls --status blocked  who needs you
  herdr-spyglass logs 1a2b3c4d -f     follow a conversation
  herdr-spyglass open                 a sign-in link for the web page
  herdr-spyglass pair --control       answer from a phone

A TARGET is an id, an unambiguous id prefix, a path, a native session id, a pane id or a workspace's label.";

/// See which coding agents in herdr need you and what they said, and answer them.
#[derive(Parser)]
#[command(name = "herdr-spyglass", version, after_help = EXAMPLES, max_term_width = 100)]
struct Cli {
    /// Print {"ok":true,"result":…} or {"ok":false,"error":…}
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    /// Fail with exit code 2 if the sidecar is not running
    #[arg(long, global = true, help_heading = "Global options")]
    no_start: bool,
    /// Keep the config and all state in DIR, like SPYGLASS_HOME
    #[arg(long, global = true, value_name = "DIR", help_heading = "Global options")]
    home: Option<PathBuf>,
    /// Wait for Enter before exiting, so that a herdr pane stays open
    #[arg(long, global = true, hide = true)]
    pause: bool,
    #[command(subcommand)]
    command: CliCommand,
}

#[derive(Subcommand)]
enum CliCommand {
    Ls(ls::Args),
    Show(show::Args),
    Screen(screen::Args),
    Logs(logs::Args),
    Diff(diff::Args),
    Search(search::Args),
    Wait(wait::Args),
    /// Browse every conversation, live
    Top,
    Attach(attach::Args),
    Send(send::Args),
    SendNow(queued_prompt::SendNowArgs),
    Cancel(queued_prompt::CancelArgs),
    Requests(respond::ListArgs),
    Approve(respond::ApproveArgs),
    Deny(respond::DenyArgs),
    Answer(respond::AnswerArgs),
    Keys(keys::Args),
    Interrupt(interrupt::Args),
    /// Compact an idle conversation, to free its context
    Compact(conversation::CompactArgs),
    /// Begin a new conversation in the same pane
    Clear(conversation::ClearArgs),
    /// List an agent's models, or switch to one
    Model(conversation::ModelArgs),
    /// List an agent's modes, or switch to one
    Mode(conversation::ModeArgs),
    Resume(resume::Args),
    Run(run::RunArgs),
    Ask(run::AskArgs),
    Kill(kill::Args),
    /// Print a guide that teaches an agent to drive others, as a SKILL.md
    Skill,
    Focus(focus::Args),
    Audit(audit::Args),
    Control(control::Args),
    Open(open::Args),
    Pair(pair::Args),
    Devices(devices::Args),
    Demo(demo::Args),
    Setup(setup::Args),
    Uninstall(uninstall::Args),
    /// Check the installation and each profile, and print what each gap costs and its fix
    Doctor,
    /// Show the sidecar, its herdr sessions, peers and integrations
    Status,
    /// Start the sidecar in the background
    Start,
    /// Stop the sidecar
    Stop,
    /// Run the sidecar in the foreground
    Serve {
        /// Start a process that restarts the sidecar after a crash
        #[arg(long, hide = true)]
        watchdog: bool,
    },
    Token(token::Args),
    /// Answer JSON requests from stdin, one a line
    #[command(after_help = "Example:\n  echo '{\"id\":1,\"method\":\"conversation.list\"}' | herdr-spyglass rpc")]
    Rpc,
    T3code(t3code::Args),
    Acp(acp::Args),
    #[command(hide = true)]
    About {
        #[arg(long)]
        format: Option<String>,
    },
    /// Print a shell's completion script
    #[command(
        after_help = "Example:\n  herdr-spyglass completions fish > ~/.config/fish/completions/herdr-spyglass.fish"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
    #[command(hide = true, name = crate::control::LAUNCH)]
    Launch {
        state: PathBuf,
        id: uuid::Uuid,
    },
    #[command(hide = true)]
    Action {
        name: plugin::PluginAction,
    },
}

impl EntryPoint for ThisProgram {
    fn main(grant: Grant) -> ExitCode {
        run(grant)
    }
}

fn run(grant: Grant) -> ExitCode {
    let words: Vec<OsString> = std::env::args_os().collect();
    // These skip argument parsing, because herdr runs `hook` on every status change.
    match words.get(1).and_then(|word| word.to_str()) {
        Some("hook") => return plugin::hook(&words[2..]),
        Some(watchdog::SUBCOMMAND) if words.len() == 2 => return watchdog::run(),
        Some(made_up::AGENT_SUBCOMMAND) => return made_up::agent(words.get(2)),
        Some(made_up::RELAY_SUBCOMMAND) if words.len() == 3 => return made_up::relay(&words[2]),
        _ => {}
    }
    let mut agent_hooks = acting::ALL.iter().filter_map(|agent| agent.hook.as_ref());
    if let [_, name, socket] = &words[..]
        && let Some(hook) = agent_hooks.find(|hook| name == hook.name)
    {
        return (hook.run)(socket.as_ref());
    }
    let cli = match Cli::try_parse_from(&words) {
        Ok(cli) => cli,
        Err(error) => {
            return usage_error(&error, words.iter().take_while(|word| *word != "--").any(|word| word == "--json"));
        }
    };
    let output = Output::new(cli.json);
    let pause = cli.pause;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let outcome = runtime
        .map_err(|error| Code::EnvironmentError.because("internal", format!("cannot start: {error}")))
        .and_then(|runtime| {
            let outcome = runtime.block_on(dispatch(cli, output, grant));
            // A read of a hung disk must not keep the process alive.
            runtime.shutdown_background();
            outcome
        });
    let code = outcome.unwrap_or_else(|error| output.error(&error));
    if pause {
        output.read_answer("\nPress Enter to close.");
    }
    code.into()
}

fn usage_error(error: &clap::Error, json: bool) -> ExitCode {
    let is_help = matches!(error.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayVersion);
    if json && !is_help {
        let text = error.render().to_string();
        let message = crate::model::text::one_line(
            text.split("\nUsage:").next().unwrap_or_default().trim_start_matches("error:"),
            500,
        );
        return Output::new(true).error(&Code::InvalidRequest.because("wrong_arguments", message)).into();
    }
    let _ = error.print();
    if is_help { ExitCode::SUCCESS } else { Code::InvalidRequest.exit_code().into() }
}

async fn dispatch(cli: Cli, output: Output, grant: Grant) -> Result<u8> {
    let mut vars = Vars::from_process();
    if let Some(home) = cli.home {
        let usual = vars.clone();
        vars = vars.with("SPYGLASS_HOME", home);
        // This only reads from a running sidecar. The demo uses it for its peer, and must work when an agent starts it.
        let is_peer_link = cli.no_start && matches!(cli.command, CliCommand::Rpc);
        if !is_peer_link {
            refuse_other_home_to_agent(usual, &Dirs::new(&vars)?.state, output).await?;
        }
    }
    let context = || CommandContext::new(vars.clone(), output, !cli.no_start);
    match cli.command {
        CliCommand::Ls(args) => ls::run(&context()?, args).await,
        CliCommand::Show(args) => show::run(&context()?, args).await,
        CliCommand::Screen(args) => screen::run(&context()?, args).await,
        CliCommand::Logs(args) => logs::run(&context()?, args).await,
        CliCommand::Diff(args) => diff::run(&context()?, args).await,
        CliCommand::Search(args) => search::run(&context()?, args).await,
        CliCommand::Wait(args) => wait::run(&context()?, args).await,
        CliCommand::Top => top::run(&context()?).await,
        CliCommand::Attach(args) => return attach::run(&context()?, &grant, args).await,
        CliCommand::Send(args) => return send::run(&context()?, args).await,
        CliCommand::SendNow(args) => return queued_prompt::send_now(&context()?, args).await,
        CliCommand::Cancel(args) => return queued_prompt::cancel(&context()?, args).await,
        CliCommand::Run(args) => return run::run(&context()?, args).await,
        CliCommand::Ask(args) => run::ask(&context()?, args).await,
        CliCommand::Skill => output.result(&serde_json::json!({ "skill": SKILL }), || SKILL.to_owned()),
        CliCommand::Launch { state, id } => {
            // A launch file can name any program, and an agent may be able to write one.
            refuse_if_agent_outside_plugin(&context()?, "launch").await?;
            managed::check_launch_folder(&vars, &state)?;
            managed::launch(&Dirs { state, ..Dirs::new(&vars)? }, id).await
        }
        CliCommand::Kill(args) => return kill::run(&context()?, args).await,
        CliCommand::Requests(args) => respond::list(&context()?, args).await,
        CliCommand::Approve(args) => return respond::approve(&context()?, args).await,
        CliCommand::Deny(args) => return respond::deny(&context()?, args).await,
        CliCommand::Answer(args) => return respond::answer(&context()?, args).await,
        CliCommand::Interrupt(args) => return interrupt::run(&context()?, args).await,
        CliCommand::Keys(args) => return keys::run(&context()?, args).await,
        CliCommand::Compact(args) => return conversation::compact(&context()?, args).await,
        CliCommand::Clear(args) => return conversation::clear(&context()?, args).await,
        CliCommand::Model(args) => return conversation::model(&context()?, args).await,
        CliCommand::Mode(args) => return conversation::mode(&context()?, args).await,
        CliCommand::Resume(args) => return resume::run(&context()?, args).await,
        CliCommand::Focus(args) => focus::run(&context()?, args).await,
        CliCommand::Audit(args) => audit::run(&context()?, &args).await,
        CliCommand::Control(args) => control::run(&context()?, args).await,
        CliCommand::Open(args) => open::run(&context()?, args).await,
        CliCommand::Pair(args) => pair::run(&context()?, args).await,
        CliCommand::Devices(args) => devices::run(&context()?, args).await,
        CliCommand::Demo(args) => demo::run(output, grant, args).await,
        CliCommand::Setup(args) => setup::run(&context()?, args).await,
        CliCommand::Uninstall(args) => uninstall::run(&context()?, args).await,
        CliCommand::Doctor => doctor::run(&context()?).await,
        CliCommand::Status => status::run(&context()?).await,
        CliCommand::Start => lifecycle::start(&context()?).await,
        CliCommand::Stop => lifecycle::stop(&context()?).await,
        CliCommand::Serve { watchdog } => lifecycle::serve(&context()?, grant, watchdog).await,
        CliCommand::Token(args) => token::run(&context()?, args).await,
        CliCommand::Rpc => rpc::read(&context()?).await,
        CliCommand::T3code(args) => t3code::run(&context()?, args).await,
        CliCommand::Acp(args) => acp::run(&context()?, args).await,
        CliCommand::About { .. } => acp::about(&context()?),
        CliCommand::Action { name } => plugin::run_action(&context()?, name).await,
        CliCommand::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "herdr-spyglass", &mut script);
            let script = String::from_utf8_lossy(&script);
            output.result(&serde_json::json!({ "script": script }), || script.to_string())
        }
    }
    .map(|()| 0)
}

/// Another home has another config, which can name commands to run and can lift the rules for agents.
async fn refuse_other_home_to_agent(usual: Vars, state: &Path, output: Output) -> Result<()> {
    match CommandContext::new(usual, output, false) {
        Ok(usual) if usual.dirs.state != state => refuse_if_agent_outside_plugin(&usual, "--home").await,
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn visit(command: &clap::Command, prefix: &str, manual: &str) {
        for sub in command.get_subcommands().filter(|sub| !sub.is_hide_set()) {
            let name = format!("{prefix}{}", sub.get_name());
            let line =
                manual.lines().find(|line| [" ", "`"].iter().any(|end| line.starts_with(&format!("| `{name}{end}"))));
            if !sub.is_subcommand_required_set() {
                let usage =
                    line.unwrap_or_else(|| panic!("docs/cli.md has no row for `{name}`")).split('`').nth(1).unwrap();
                let mut documented: Vec<_> =
                    usage.split([' ', '[', ']']).filter_map(|word| word.strip_prefix("--")).collect();
                let mut actual: Vec<_> =
                    sub.get_arguments().filter(|arg| !arg.is_hide_set()).filter_map(clap::Arg::get_long).collect();
                documented.sort_unstable();
                actual.sort_unstable();
                assert_eq!(documented, actual, "the flags of `{name}` in docs/cli.md");
            }
            visit(sub, &format!("{name} "), manual);
        }
    }

    #[test]
    fn the_manual_lists_each_command_with_exactly_its_flags() {
        Cli::command().debug_assert();
        visit(&Cli::command(), "", include_str!("../../docs/cli.md"));
    }

    #[test]
    fn the_manual_gives_each_error_codes_exit_code() {
        let schema: serde_json::Value = serde_json::from_str(include_str!("../../schemas/error.json")).unwrap();
        for name in schema["definitions"]["Code"]["enum"].as_array().unwrap() {
            let code: Code = serde_json::from_value(name.clone()).unwrap();
            let row = include_str!("../../docs/cli.md")
                .lines()
                .find(|line| line.starts_with(&format!("| {} |", code.exit_code())))
                .unwrap();
            let is_http_only = matches!(code, Code::Unauthorized | Code::UnknownMethod);
            assert!(is_http_only || row.contains(&format!("`{}`", name.as_str().unwrap())), "{name} in {row}");
        }
    }
}
