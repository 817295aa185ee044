use super::{
    context::CommandContext,
    hints::with_hint,
    output::{BAD, Output, format_age},
    progress, request, worktree,
};
use crate::model::{
    Availability, Conversation, GetParams, GetResult, LastTurn, Location, QueuedPrompt, Result, Status, Time, View,
};

/// Show what is known of one conversation, and how it is known
#[derive(clap::Args)]
#[command(after_help = "Example:\n  herdr-spyglass show unmanaged/default/w1_p1")]
pub struct Args {
    /// An id, an id prefix, a path, a native session id, a pane id or a workspace's label
    target: String,
}

pub async fn run(context: &CommandContext, args: Args) -> Result<()> {
    let found: GetResult = context.client().await?.call(GetParams { target: args.target }).await?;
    context.output.result(&found, || {
        let row = &found.conversation;
        context.output.fields(fields(row))
            + &approvals_warning(context.output, row)
            + &request::render_all(context.output, row)
    })
}

fn approvals_warning(output: Output, row: &Conversation) -> String {
    if !row.skips_approvals {
        return String::new();
    }
    output.paint(BAD.bold(), "SKIPS APPROVALS: this agent runs commands without asking.") + "\n"
}

fn last_turn(last: &LastTurn) -> String {
    let mut text = last.outcome.to_string();
    if let Some(at) = last.ended_at {
        text += &format!(" {} ago", format_age(Time::now().since(at)));
    }
    if let Some(error) = &last.error {
        text += &format!(": {error}");
    }
    text
}

fn pane(location: &Location) -> String {
    let shown = match location.on_screen {
        Some(true) => "on screen",
        Some(false) => "not on screen",
        None => "perhaps on screen",
    };
    let workspace = location.workspace_label.as_ref().unwrap_or(&location.workspace_id);
    format!("{} in herdr session {}, workspace {workspace}, {shown}", location.pane_id, location.herdr_session)
}

pub fn status_with_source(row: &Conversation) -> String {
    match row.status_source_label() {
        Some(basis) => format!("{} ({basis})", row.status_label()),
        None if row.last_known_status != Status::Unknown && row.last_known_status != row.status => {
            format!("{}, last known {}", row.status_label(), row.last_known_status)
        }
        None => row.status_label(),
    }
}

fn background_work(row: &Conversation) -> Option<String> {
    let clean_up = if row.managed { "; the agent is not cleaned up until that ends" } else { "" };
    row.background_work.then(|| format!("a subagent or shell is still running{clean_up}"))
}

fn queued_prompt(prompt: &QueuedPrompt) -> String {
    let wait = super::queued_prompt::wait_label(prompt).map(|label| format!("({label}) ")).unwrap_or_default();
    format!("{wait}{} [id {}]", prompt.text_with_attachments(), prompt.command_id)
}

fn fields(row: &Conversation) -> Vec<(&'static str, Option<String>)> {
    let view = |view: &View| {
        Some(view.reason.map_or("available".to_owned(), |reason| format!("{reason}: {}", reason.explanation())))
    };
    let is_live = row.availability == Availability::Live;
    // A source that has missed the dialog would seem to contradict the status.
    let opinion = |status: String| match row.screen_dialog() {
        Some(_) if status != Status::Blocked.to_string() => format!("nothing of the dialog (otherwise {status})"),
        _ => status,
    };
    let now = Time::now();
    let mut fields = vec![
        ("title", row.title.clone()),
        ("status", Some(status_with_source(row))),
        ("turn", row.turn.as_ref().map(|turn| turn.id.to_string())),
        ("last turn", row.last_turn.as_ref().map(last_turn)),
        ("step", row.step.as_ref().map(|step| progress::describe_step(step, now))),
        ("background", background_work(row)),
    ];
    fields.extend(row.tasks.iter().map(|task| ("task", Some(progress::describe_task(task, now)))));
    fields.push(("context", progress::context(row).map(progress::describe_context)));
    fields.extend(progress::limits(row, now).iter().map(|limit| ("limit", Some(progress::describe_limit(limit, now)))));
    fields.extend([
        (if is_live { "herdr says" } else { "herdr said" }, row.herdr_status.clone().map(opinion)),
        ("agent says", row.provider_status.map(|value| opinion(value.to_string()))),
        ("observed", Some(format!("{} ago ({})", format_age(Time::now().since(row.observed_at)), row.availability))),
        ("last message", row.last_message.clone()),
        ("id", Some(row.id.to_string())),
        ("path", Some(row.path.to_string())),
        ("environment", Some(row.environment_id.to_string())),
        ("provider", Some(row.provider.clone())),
        ("native id", row.native_session_id.as_ref().map(|id| format!("{id} (from {})", row.identity_source))),
        ("model", row.model.clone()),
        ("mode", row.mode.clone()),
        ("directory", row.cwd.clone()),
        ("branch", row.git_branch.clone()),
        ("worktree", row.worktree.as_ref().map(worktree::describe)),
        ("owner", Some(row.owner.explanation())),
    ]);
    fields.extend(row.queued_prompts.iter().map(|prompt| ("queued", Some(queued_prompt(prompt)))));
    for location in &row.locations {
        fields.push((if is_live { "pane" } else { "last pane" }, Some(pane(location))));
    }
    fields.extend([
        ("terminal", view(&row.views.terminal)),
        ("transcript", view(&row.views.transcript)),
        ("resume with", row.resume_command.clone()),
    ]);
    fields.extend(row.worktree.iter().flat_map(|it| &it.warnings).map(|warning| ("note", Some(warning.clone()))));
    fields.extend(row.notes.iter().map(|note| ("note", Some(with_hint(&note.kind, &note.message)))));
    fields
}
