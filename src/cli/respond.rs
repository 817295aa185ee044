//! `requests`, `approve`, `deny` and `answer`.

use std::io::IsTerminal;

use serde_json::json;

use super::{
    context::CommandContext,
    output::{BOLD, DIM},
    prompt_argument,
    receipt::{self, CommandIdArg},
    request,
};
use crate::model::{
    Action, Code, Conversation, Decision, ListParams, NOTHING_WAS_DONE, Refusal, Request, RequestId, RequestKind,
    RespondParams, Result, text::inert_line,
};

/// List what agents wait for you to decide
#[derive(clap::Args)]
#[command(after_help = "Example:\n  herdr-spyglass requests")]
pub struct ListArgs {
    /// Only this conversation's
    target: Option<String>,
}

#[derive(clap::Args)]
pub struct RequestSelector {
    /// An id, an id prefix, a path, a native session id, a pane id or a workspace's label
    target: String,
    /// The request's id, from `requests`. On a terminal, leave it out to be shown the request and asked
    #[arg(long, value_name = "ID")]
    request: Option<String>,
    #[command(flatten)]
    command: CommandIdArg,
}

/// Approve one request or plan
#[derive(clap::Args)]
#[command(after_help = "Example:\n  herdr-spyglass approve 1a2b3c4d")]
pub struct ApproveArgs {
    #[command(flatten)]
    selector: RequestSelector,
    /// Also grant the rule that the request shows, in the agent's memory
    #[arg(long)]
    remember: bool,
}

/// Deny one request, or close a dialog with Esc
#[derive(clap::Args)]
#[command(after_help = "Example:\n  herdr-spyglass deny 1a2b3c4d --message 'Use the staging database'")]
pub struct DenyArgs {
    #[command(flatten)]
    selector: RequestSelector,
    /// What to tell the agent
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true, value_parser = prompt_argument::parse)]
    message: Option<String>,
}

/// Answer an agent's questions, or choose a row of its dialog
#[derive(clap::Args)]
#[command(
    after_help = "Give one ANSWER for each question: an option, its number, or your own words. Where several options
may be chosen, join them with commas. An empty ANSWER leaves out an optional question, and gives a required one its default.

Examples:
  herdr-spyglass answer 1a2b3c4d Blue
  herdr-spyglass answer 1a2b3c4d 1,3 'By Friday' '' --request 5e6f7a8b9c0d1e2f"
)]
pub struct AnswerArgs {
    #[command(flatten)]
    selector: RequestSelector,
    #[arg(required = true, value_name = "ANSWER", allow_negative_numbers = true)]
    answers: Vec<String>,
}

pub async fn list(context: &CommandContext, args: ListArgs) -> Result<()> {
    let mut client = context.client().await?;
    let rows = match &args.target {
        Some(target) => vec![client.conversation(target).await?.into()],
        None => client.call(ListParams::default()).await?.conversations,
    };
    let mut listed = Vec::new();
    let mut text = String::new();
    for row in &rows {
        for request in &row.requests {
            let mut entry = json!(request);
            entry["conversation_id"] = json!(row.id);
            entry["path"] = json!(row.path);
            listed.push(entry);
            text += &render(context, row, request);
        }
        if row.status == crate::model::Status::Blocked && row.requests.is_empty() {
            context
                .output
                .print_notice(&format!("{} is blocked at a dialog that only `screen` shows.", row.short_id()));
        }
    }
    if listed.is_empty() {
        context.output.print_notice("No request is open.");
    }
    context.output.result(&json!({ "requests": listed }), || text)
}

fn render(context: &CommandContext, row: &Conversation, request: &Request) -> String {
    let output = context.output;
    let heading = format!("{}  {}  {}", row.short_id(), row.provider, inert_line(row.display_title(), 60));
    let footer = match (request.answerable, row.why_unanswerable(request)) {
        (true, _) if request.can_remember => format!("--request {}, and --remember to grant the rule", request.id),
        (true, _) => format!("--request {}", request.id),
        (false, _) if row.control.actions.contains(&Action::Keys) && request.kind == RequestKind::Dialog => {
            format!("Answer it with keys: `herdr-spyglass screen {}` says how.", row.short_id())
        }
        (false, Some(why)) => format!("Answer it in the terminal: {why}"),
        (false, None) => "Answer it in the terminal.".to_owned(),
    };
    format!("{}\n{}{}\n\n", output.paint(BOLD, &heading), request::render(output, request), output.paint(DIM, &footer))
}

pub async fn approve(context: &CommandContext, args: ApproveArgs) -> Result<u8> {
    let params =
        RespondParams { remember: args.remember, ..build_params(context, args.selector, Decision::Approve).await? };
    let done = if args.remember { "Approved, and granted the rule, for" } else { "Approved for" };
    receipt::print(context, &context.act(params).await?, done)
}

pub async fn deny(context: &CommandContext, args: DenyArgs) -> Result<u8> {
    let params = RespondParams { message: args.message, ..build_params(context, args.selector, Decision::Deny).await? };
    receipt::print(context, &context.act(params).await?, "Denied for")
}

pub async fn answer(context: &CommandContext, args: AnswerArgs) -> Result<u8> {
    let answers = args.answers.into_iter().map(|answer| vec![answer]).collect();
    let params = RespondParams {
        answers: Some(answers),
        typed: true,
        ..build_params(context, args.selector, Decision::Answer).await?
    };
    receipt::print(context, &context.act(params).await?, "Answered")
}

async fn build_params(
    context: &CommandContext,
    selector: RequestSelector,
    decision: Decision,
) -> Result<RespondParams> {
    let request_id = match &selector.request {
        Some(request) => request.as_str().into(),
        None => choose_request(context, &selector.target, decision).await?,
    };
    let command_id = selector.command.id();
    Ok(RespondParams {
        command_id,
        target: selector.target,
        request_id,
        decision,
        message: None,
        answers: None,
        typed: false,
        remember: false,
    })
}

/// Shows each open request whole, until the person says that it is the one.
async fn choose_request(context: &CommandContext, target: &str, decision: Decision) -> Result<RequestId> {
    let row = context.client().await?.conversation_to_act_on(target).await?;
    if !row.requests.is_empty() && row.requests.iter().all(|request| !request.answerable) {
        let refusal = Refusal::not_answerable();
        return Err(Code::StateConflict.because(refusal.reason, refusal.explanation));
    }
    if context.output.json || !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() {
        let message = "name the request with --request ID; `herdr-spyglass requests` lists them";
        return Err(Code::InvalidRequest.because("request_required", message));
    }
    if row.requests.is_empty() {
        return Err(Code::StateConflict.because(Refusal::request_gone().reason, "that agent has no open request"));
    }
    for request in row.requests.iter().filter(|request| request.answerable) {
        context.output.print(&render(context, &row, request))?;
        if context.output.confirm(&format!("{} this?", verb(decision))) {
            return Ok(request.id.clone());
        }
    }
    Err(Code::InvalidRequest.because("declined", format!("no request was chosen{NOTHING_WAS_DONE}")))
}

fn verb(decision: Decision) -> &'static str {
    match decision {
        Decision::Approve => "Approve",
        Decision::Deny => "Deny",
        Decision::Answer => "Answer",
    }
}
