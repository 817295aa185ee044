//! The numbered list of conversations, and choosing one of them with little typing.

use uuid::Uuid;

use super::conversation_list::{self, summary_line};
use crate::{
    client::SidecarLauncher,
    model::{
        Code, Conversation, EnvironmentState, Listing, Result, Time, format_age,
        markdown::{code, code_span, text_or_code},
        text::verbatim_preview,
    },
};

const MAX_LISTED: usize = 50;
const MAX_PREVIEW_CHARS: usize = 80;

/// What a number refers to.
#[derive(Default)]
pub enum ConversationPicker {
    /// The session is new, and has shown no list.
    #[default]
    NoList,
    /// An earlier process may have shown a list, which this one does not know.
    UnknownList,
    Listed(Vec<Uuid>),
}

/// A place in the list. A longer run of digits may be the start of an id.
pub fn parse_number(text: &str) -> Option<usize> {
    Some(text.trim()).filter(|text| text.len() <= 2)?.parse().ok()
}

impl ConversationPicker {
    /// The open conversations, as Markdown. Their numbers hold until the next list.
    pub async fn list(&mut self, launcher: &SidecarLauncher) -> Result<String> {
        let listing = conversation_list::shared_listing(launcher, false).await?;
        let mut rows: Vec<&Conversation> = listing.conversations.iter().map(|row| &**row).collect();
        rows.sort_by_key(|row| row.urgency_rank());
        let mut out = String::from("**Conversations in herdr**\n\n");
        for (row, number) in rows.iter().take(MAX_LISTED).zip(1..) {
            out += &format!("{number}. {}\n", item_lines(&listing, row).join("  \n    "));
        }
        match rows.len() {
            0 => out += "None is open.\n",
            count if count > MAX_LISTED => out += &format!("\n{} more are not shown.\n", count - MAX_LISTED),
            _ => {}
        }
        for gap in listing.environments.iter().flat_map(EnvironmentState::gaps) {
            out += &format!("\nCannot be seen: {}\n", code(&gap));
        }
        *self = Self::Listed(rows.iter().take(MAX_LISTED).map(|row| row.id).collect());
        Ok(out)
    }

    /// The conversation that a number, a target or a word names. For `None`, the user needs to see the list.
    pub async fn choose(&self, launcher: &SidecarLauncher, choice: &str) -> Result<Option<Uuid>> {
        match (parse_number(choice), self) {
            (Some(number), Self::Listed(ids)) => Ok(number.checked_sub(1).and_then(|index| ids.get(index)).copied()),
            (Some(1), Self::NoList) => only_blocked(launcher).await,
            (Some(_), _) => Ok(None),
            (None, _) => match conversation_list::find(launcher, choice).await {
                Err(error) if error.code == Code::NotFound => find_by_word(launcher, choice).await.map(Some),
                found => found.map(|row| Some(row.id)),
            },
        }
    }
}

/// If one conversation alone needs the user, it is certain to be the first of the list.
async fn only_blocked(launcher: &SidecarLauncher) -> Result<Option<Uuid>> {
    let listing = conversation_list::shared_listing(launcher, false).await?;
    let mut blocked = listing.conversations.iter().filter(|row| row.needs_person());
    Ok(blocked.next().filter(|_| blocked.next().is_none()).map(|row| row.id))
}

/// The one open conversation that has the word as its agent or workspace, or in its title.
async fn find_by_word(launcher: &SidecarLauncher, word: &str) -> Result<Uuid> {
    let listing = conversation_list::shared_listing(launcher, false).await?;
    let lowercase = word.to_lowercase();
    let fits = |row: &Conversation| {
        let is_named = [Some(row.provider.as_str()), workspace(row)].into_iter().flatten().map(str::to_lowercase);
        let title = row.title.as_deref().unwrap_or_default().to_lowercase();
        is_named.chain(title.split_whitespace().map(str::to_owned)).any(|name| name == lowercase) || title == lowercase
    };
    let found: Vec<Uuid> = listing.conversations.iter().filter(|row| fits(row)).map(|row| row.id).collect();
    match found[..] {
        [] => Err(conversation_list::not_found(word)),
        [id] => Ok(id),
        _ => {
            let message = format!("{} conversations fit; send /ls, and then the number of one", found.len());
            Err(Code::AmbiguousTarget.because("several_match", message))
        }
    }
}

pub fn workspace(row: &Conversation) -> Option<&str> {
    row.locations.first()?.workspace_label.as_deref()
}

fn item_lines(listing: &Listing, row: &Conversation) -> Vec<String> {
    let peer = listing.environment_of(row).and_then(|state| state.peer.as_deref());
    let details = [
        peer.map(|peer| format!("on {}", text_or_code(peer))),
        workspace(row).map(text_or_code),
        row.cwd.as_deref().filter(|_| row.title.is_some()).map(code),
        Some(format!("{} ago", format_age(Time::now().since(row.active_at())))),
        Some(format!("`/open {}`", row.short_id())),
    ];
    let mut lines = vec![summary_line(row), details.into_iter().flatten().collect::<Vec<_>>().join(" · ")];
    if let Some(request) = row.shown_requests().first() {
        let preview = verbatim_preview(&request.text, MAX_PREVIEW_CHARS);
        let subject = if preview.is_empty() { preview } else { format!(": {}", code_span(&preview)) };
        lines.push(format!("Waits for {}{subject}", text_or_code(&request.label())));
    }
    lines
}
