//! The command line.

mod attach;
mod client;
mod context;
mod demo;
mod doctor;
mod feed;
mod kill;
mod lifecycle;
mod link;
mod logs;
mod ls;
mod open;
mod output;
mod plugin;
mod rpc;
mod screen;
mod search;
mod send;
mod setup;
mod show;
mod sidebar;
mod status;
mod styled;
mod table;
mod token;
mod top;
mod wait;

use std::{ffi::OsString, path::PathBuf, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand, error::ErrorKind};

use self::{context::Context, output::Output};
use crate::{
    model::{Code, Result},
    platform::Vars,
};

const EXAMPLES: &str = "Examples:
  herdr-spyglass demo                 try it without herdr
  herdr-spyglass setup                register the plugin with herdr
  herdr-spyglass ls --status blocked  who needs you
  herdr-spyglass logs 1a2b3c4d -f     follow a conversation
  herdr-spyglass open                 a sign-in link for the web page

A TARGET is an id, an unambiguous id prefix, a path or a native session id.";

/// See which coding agents in herdr need you and what they said, without touching them.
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
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Ls(ls::Args),
    Show(show::Args),
    Screen(screen::Args),
    Logs(logs::Args),
    Search(search::Args),
    Wait(wait::Args),
    /// Browse every conversation, live
    Top,
    Attach(attach::Args),
    Send(send::Args),
    Kill(kill::Args),
    Open(open::Args),
    /// Play recorded conversations in a temporary home, with no herdr needed
    Demo,
    Setup(setup::Args),
    /// Check the installation, and print the fix for each gap
    Doctor,
    /// Show the sidecar, its herdr sessions, peers and integrations
    Status,
    /// Start the sidecar in the background
    Start,
    /// Stop the sidecar
    Stop,
    /// Run the sidecar in the foreground
    Serve,
    Token(token::Args),
    /// Answer JSON requests from stdin, one a line
    #[command(after_help = "Example:\n  echo '{\"id\":1,\"method\":\"conversation.list\"}' | herdr-spyglass rpc")]
    Rpc,
    T3code(link::Args),
    /// Print a shell's completion script
    #[command(
        after_help = "Example:\n  herdr-spyglass completions fish > ~/.config/fish/completions/herdr-spyglass.fish"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
    #[command(hide = true)]
    Action {
        name: plugin::Action,
    },
}

/// Runs the command that this process was given, and returns its exit code.
pub fn run() -> ExitCode {
    let words: Vec<OsString> = std::env::args_os().collect();
    // Before any parsing: herdr runs the first on every status change.
    match words.get(1).and_then(|word| word.to_str()) {
        Some("hook") => return plugin::hook(&words[2..]),
        Some("demo-agent") => return demo::idle_agent(),
        _ => {}
    }
    let cli = match Cli::try_parse_from(&words) {
        Ok(cli) => cli,
        Err(error) => {
            return usage_error(&error, words.iter().take_while(|word| *word != "--").any(|word| word == "--json"));
        }
    };
    let (output, pause) = (Output::new(cli.json), cli.pause);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let outcome = runtime
        .map_err(|error| Code::EnvironmentError.because("internal", format!("cannot start: {error}")))
        .and_then(|runtime| {
            let outcome = runtime.block_on(dispatch(cli, output));
            // A read of a hung disk must not keep the process alive.
            runtime.shutdown_background();
            outcome
        });
    let code = outcome.unwrap_or_else(|error| output.error(&error));
    if pause {
        output.ask("\nPress Enter to close.");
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

async fn dispatch(cli: Cli, output: Output) -> Result<u8> {
    let vars = cli.home.into_iter().fold(Vars::of_process(), |vars, home| vars.with("SPYGLASS_HOME", home));
    let context = || Context::new(vars.clone(), output, !cli.no_start);
    match cli.command {
        Command::Ls(args) => ls::run(&context()?, args).await,
        Command::Show(args) => show::run(&context()?, args).await,
        Command::Screen(args) => screen::run(&context()?, args).await,
        Command::Logs(args) => logs::run(&context()?, args).await,
        Command::Search(args) => search::run(&context()?, args).await,
        Command::Wait(args) => wait::run(&context()?, args).await,
        Command::Top => top::run(&context()?).await,
        Command::Attach(args) => return attach::run(&context()?, args).await,
        Command::Send(args) => send::run(&context()?, args).await,
        Command::Kill(args) => kill::run(&context()?, args).await,
        Command::Open(args) => open::run(&context()?, args).await,
        Command::Demo => demo::run(output).await,
        Command::Setup(args) => setup::run(&context()?, args).await,
        Command::Doctor => doctor::run(&context()?).await,
        Command::Status => status::run(&context()?).await,
        Command::Start => lifecycle::start(&context()?).await,
        Command::Stop => lifecycle::stop(&context()?).await,
        Command::Serve => lifecycle::serve(&context()?).await,
        Command::Token(args) => token::run(&context()?, args),
        Command::Rpc => rpc::run(&context()?).await,
        Command::T3code(args) => link::run(&context()?, args).await,
        Command::Action { name } => plugin::act(&context()?, name).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "herdr-spyglass", &mut script);
            let script = String::from_utf8_lossy(&script);
            output.result(&serde_json::json!({ "script": script }), || script.to_string())
        }
    }
    .map(|()| 0)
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
            let is_http_only = matches!(code, Code::Unauthorized | Code::Forbidden | Code::UnknownMethod);
            assert!(is_http_only || row.contains(&format!("`{}`", name.as_str().unwrap())), "{name} in {row}");
        }
    }
}
