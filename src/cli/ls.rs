use globset::{GlobBuilder, GlobMatcher};

use super::{
    context::Context,
    output::{DIM, Output, PLAIN, age, status_style},
    table::{self, Column},
};
use crate::model::{Code, Conversation, EnvironmentState, ListParams, Listing, Method, Result, Status, Time};

/// List conversations, those that need you first
#[derive(clap::Args)]
#[command(
    visible_alias = "list",
    after_help = "Examples:\n  herdr-spyglass ls --status blocked\n  herdr-spyglass ls --all 'unmanaged/work/*'"
)]
pub struct Args {
    /// Only these paths; * stays within a segment and ** crosses them
    #[arg(value_name = "PATTERN")]
    patterns: Vec<String>,
    /// Include ended conversations
    #[arg(short, long)]
    all: bool,
    /// Only this agent, such as copilot
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// Only this status
    #[arg(long, value_parser = status_parser())]
    status: Option<Status>,
    /// Only this environment: an id, a label, a peer's name or `local`
    #[arg(long, alias = "env", value_name = "NAME")]
    environment: Option<String>,
    /// Only this herdr session
    #[arg(long, alias = "herdr-session", value_name = "NAME")]
    session: Option<String>,
}

pub fn status_parser() -> impl clap::builder::TypedValueParser<Value = Status> {
    use clap::builder::{PossibleValuesParser, TypedValueParser};
    PossibleValuesParser::new(["working", "idle", "blocked", "unknown", "ended"])
        .try_map(|word| serde_json::from_value::<Status>(word.into()))
}

fn matcher(pattern: &str) -> Result<GlobMatcher> {
    let glob = GlobBuilder::new(pattern.trim_end_matches('/')).literal_separator(true).build();
    glob.map(|glob| glob.compile_matcher())
        .map_err(|error| Code::InvalidRequest.because("invalid_pattern", error.to_string()))
}

pub async fn run(context: &Context, args: Args) -> Result<()> {
    let patterns = args.patterns.iter().map(|pattern| matcher(pattern)).collect::<Result<Vec<_>>>()?;
    let is_filtered = !patterns.is_empty()
        || args.provider.is_some()
        || args.status.is_some()
        || args.environment.is_some()
        || args.session.is_some();
    let params = ListParams {
        all: Some(args.all),
        provider: args.provider,
        status: args.status,
        environment: args.environment,
        herdr_session: args.session,
    };
    let mut listing: Listing = context.client().await?.call(Method::List, params).await?;
    // A pattern without a wildcard also names everything below it, as a directory would.
    let is_below = |row: &Conversation| {
        args.patterns.iter().any(|pattern| row.path.starts_with(&format!("{}/", pattern.trim_end_matches('/'))))
    };
    listing.conversations.retain(|row| {
        patterns.is_empty() || is_below(row) || patterns.iter().any(|pattern| pattern.is_match(&row.path))
    });
    let gaps: Vec<String> = listing.environments.iter().flat_map(EnvironmentState::gaps).collect();
    if listing.conversations.is_empty() {
        let why = match (is_filtered, gaps.is_empty(), args.all) {
            (true, ..) => "No conversation matches these filters.",
            (_, false, _) => "No conversation is known, but not everything can be seen:",
            (_, true, true) => "No agent is running in herdr, and none has been seen.",
            (_, true, false) => "No agent is running in herdr. `--all` lists ended conversations.",
        };
        return context.output.result(&listing, || {
            std::iter::once(why)
                .chain(gaps.iter().map(String::as_str))
                .map(|line| context.output.paint(PLAIN, line) + "\n")
                .collect()
        });
    }
    context.output.result(&listing, || render(context.output, &listing))?;
    gaps.iter().for_each(|gap| context.output.remark(gap));
    Ok(())
}

pub fn render(output: Output, listing: &Listing) -> String {
    let (now, has_peers) = (Time::now(), listing.environments.iter().any(|state| state.peer.is_some()));
    let columns =
        [("ID", 0), ("ENVIRONMENT", 2), ("PATH", 4), ("PROVIDER", 3), ("STATUS", 0), ("AGE", 1), ("TITLE", 0)];
    let is_shown = |at: usize| has_peers || at != 1;
    let cells = |row: &Conversation| {
        let all = [
            (DIM, row.short_id()),
            (PLAIN, listing.environment_of(row).map(EnvironmentState::name).unwrap_or_default().to_owned()),
            (PLAIN, row.path.clone()),
            (PLAIN, row.provider.clone()),
            (status_style(row), row.status_label()),
            (DIM, age(now.since(row.status_changed_at))),
            (PLAIN, row.display_title().to_owned()),
        ];
        all.into_iter().enumerate().filter(|(at, _)| is_shown(*at)).map(|(_, cell)| cell).collect()
    };
    let columns: Vec<_> = columns
        .into_iter()
        .enumerate()
        .filter(|(at, _)| is_shown(*at))
        .map(|(_, (heading, expendable))| Column { heading, expendable })
        .collect();
    table::render(output, &columns, listing.conversations.iter().map(|row| cells(row)).collect(), output.width())
}
