//! The conversations that a client may see: this environment's, and those of peers with `share = true`.

use std::path::{Path, PathBuf};

use agent_client_protocol::v1::schema::{ListSessionsRequest, ListSessionsResponse, SessionInfo};

use crate::{
    client::SidecarLauncher,
    config::ResolvedConfig,
    model::{
        Code, Conversation, EnvironmentState, Error, ListParams, Listing, Result,
        markdown::text_or_code,
        text::{inert_line, one_line, slug},
    },
};

const SESSIONS_PER_PAGE: usize = 200;
const MAX_TITLE_CHARS: usize = 80;

/// The config is read each time, so that a peer is hidden as soon as it is no longer shared.
pub fn is_shared(launcher: &SidecarLauncher, state: &EnvironmentState) -> bool {
    let Some(name) = &state.peer else { return true };
    ResolvedConfig::load_or_last_valid(launcher.vars.clone()).is_ok_and(|resolved| {
        resolved.config.peers.iter().map(|peer| peer.get_ref()).any(|peer| peer.share && peer.name.0 == *name)
    })
}

pub fn not_found(target: &str) -> Error {
    Code::NotFound.because("no_such_conversation", format!("no conversation is called `{}`", inert_line(target, 80)))
}

pub async fn shared_listing(launcher: &SidecarLauncher, with_ended: bool) -> Result<Listing> {
    let params = ListParams { all: Some(with_ended), ..ListParams::default() };
    let mut listing = launcher.client().await?.call(params).await?;
    listing.environments.retain(|state| is_shared(launcher, state));
    let shared = &listing.environments;
    listing.conversations.retain(|row| shared.iter().any(|state| state.environment.id == row.environment_id));
    Ok(listing)
}

pub async fn find(launcher: &SidecarLauncher, target: &str) -> Result<Conversation> {
    let row = launcher.client().await?.conversation(target).await?;
    let is_visible = shared_listing(launcher, false).await?.environment_of(&row).is_some();
    if is_visible { Ok(row) } else { Err(not_found(target)) }
}

/// Whether the row's folder is one of this environment's, and not a peer's folder of the same name.
pub async fn is_local(launcher: &SidecarLauncher, row: &Conversation) -> Result<bool> {
    Ok(shared_listing(launcher, false).await?.environment_of(row).is_some_and(|state| state.peer.is_none()))
}

/// Lists the conversations in or below `cwd`. The published folder is our own project, so it lists all of them.
pub async fn list_sessions(launcher: &SidecarLauncher, request: ListSessionsRequest) -> Result<ListSessionsResponse> {
    let bad_cursor = |_| Code::InvalidRequest.because("bad_cursor", "that cursor is not one of ours");
    let skipped: usize = request.cursor.as_deref().map_or(Ok(0), str::parse).map_err(bad_cursor)?;
    let published = ResolvedConfig::load_or_last_valid(launcher.vars.clone())?.publish_dir();
    let resolve = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let own_project =
        request.cwd.clone().filter(|cwd| published.is_some_and(|folder| resolve(&folder) == resolve(cwd)));
    let describe = |row: &Conversation| {
        let cwd = own_project.clone().or_else(|| row.cwd.as_ref().map(PathBuf::from));
        let title = inert_line(row.display_title(), MAX_TITLE_CHARS);
        SessionInfo::new(row.id.to_string(), cwd.unwrap_or_else(|| launcher.dirs.home.clone()))
            .title(format!("{title} ({}, {})", slug(&row.provider), row.status_label()))
            .updated_at(row.active_at().to_string())
    };
    let listing = shared_listing(launcher, true).await?;
    let mut wanted = listing
        .conversations
        .iter()
        .map(|row| describe(row))
        .filter(|session| request.cwd.as_ref().is_none_or(|cwd| session.cwd.starts_with(cwd)))
        .skip(skipped);
    let page = wanted.by_ref().take(SESSIONS_PER_PAGE).collect();
    let next = wanted.next().map(|_| (skipped + SESSIONS_PER_PAGE).to_string());
    Ok(ListSessionsResponse::new(page).next_cursor(next))
}

/// A conversation's title and agent, as Markdown.
pub fn name(row: &Conversation) -> String {
    format!("{} · {}", text_or_code(&one_line(row.display_title(), MAX_TITLE_CHARS)), slug(&row.provider))
}

/// One conversation with its status, on one line of Markdown.
pub fn summary_line(row: &Conversation) -> String {
    let status = if row.needs_person() { "**needs you**".to_owned() } else { row.status_label() };
    let warning = if row.skips_approvals { " · **skips approvals**" } else { "" };
    format!("{} · {status}{warning}", name(row))
}
