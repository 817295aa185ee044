use super::{context::Context, output::age};
use crate::model::{Availability, Conversation, Found, GetParams, Method, Result, Status, Time, View, word};

/// Show what is known of one conversation, and how it is known
#[derive(clap::Args)]
#[command(after_help = "Example:\n  herdr-spyglass show unmanaged/default/w1_p1")]
pub struct Args {
    /// An id, an id prefix, a path or a native session id
    target: String,
}

pub async fn run(context: &Context, args: Args) -> Result<()> {
    let found: Found = context.client().await?.call(Method::Get, GetParams { target: args.target }).await?;
    context.output.result(&found, || context.output.fields(fields(&found.conversation)))
}

pub fn waiting_for(row: &Conversation) -> Option<String> {
    let waiting = row.waiting_for.as_ref()?;
    let named = [&waiting.tool, &waiting.command, &waiting.question].into_iter().flatten().cloned();
    Some(std::iter::once(word(waiting.kind)).chain(named).collect::<Vec<_>>().join(": "))
}

pub fn status_with_source(row: &Conversation) -> String {
    match row.status_basis() {
        Some(basis) => format!("{} ({basis})", row.status_label()),
        None if row.last_known_status != Status::Unknown => {
            format!("{}, last known {}", row.status_label(), word(row.last_known_status))
        }
        None => row.status_label(),
    }
}

fn fields(row: &Conversation) -> Vec<(&'static str, Option<String>)> {
    let view = |view: &View| {
        Some(view.reason.map_or("available".to_owned(), |reason| format!("{}: {}", word(reason), reason.explanation())))
    };
    let is_live = row.availability == Availability::Live;
    let mut fields = vec![
        ("title", row.title.clone()),
        ("status", Some(status_with_source(row))),
        ("waits for", waiting_for(row)),
        ("background", row.background_work.then(|| "a subagent or shell is still running".to_owned())),
        (if is_live { "herdr says" } else { "herdr said" }, row.herdr_status.clone()),
        ("agent says", row.provider_status.map(word)),
        ("observed", Some(format!("{} ago ({})", age(Time::now().since(row.observed_at)), word(row.availability)))),
        ("last message", row.last_message.clone()),
        ("id", Some(row.id.to_string())),
        ("path", Some(row.path.clone())),
        ("environment", Some(row.environment_id.clone())),
        ("provider", Some(row.provider.clone())),
        ("native id", row.native_session_id.as_ref().map(|id| format!("{id} (from {})", word(row.identity_source)))),
        ("model", row.model.clone()),
        ("directory", row.cwd.clone()),
        ("branch", row.git_branch.clone()),
        ("owner", Some(row.owner.explanation())),
    ];
    fields.extend(row.locations.iter().map(|location| {
        let shown = location
            .on_screen
            .map_or("perhaps on screen", |is_shown| if is_shown { "on screen" } else { "not on screen" });
        (
            if is_live { "pane" } else { "last pane" },
            Some(format!("{} in herdr session {}, {shown}", location.pane_id, location.herdr_session)),
        )
    }));
    fields.extend([
        ("terminal", view(&row.views.terminal)),
        ("transcript", view(&row.views.transcript)),
        ("resume with", row.resume_command.clone()),
    ]);
    fields.extend(row.notes.iter().map(|note| ("note", Some(note.message.clone()))));
    fields
}
