//! Resolving a target, as a person types it, to one row.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::model::{Code, Conversation, EnvironmentState, Error, Location, Result, text::inert_line};

const MAX_AMBIGUOUS_CANDIDATES: usize = 20;
const MAX_SUGGESTIONS: usize = 5;
/// Comparing is quadratic, and no real name is longer.
const MAX_COMPARED_CHARS: usize = 64;

pub type Candidate<'a> = (&'a Arc<Conversation>, &'a EnvironmentState);

#[derive(Clone, Copy, PartialEq)]
pub enum LookupPurpose {
    /// An exact name wins over an id prefix, which wins over a pane id or a workspace's label.
    Read,
    /// A target that names one row and the pane or workspace of another is refused as ambiguous.
    /// Nothing acts on a peer, so a name or a place that both have means our own.
    Act,
}

pub fn resolve<'a>(target: &str, rows: &[Candidate<'a>], purpose: LookupPurpose) -> Result<Candidate<'a>> {
    let lower = target.to_lowercase();
    let id = lower.parse().ok();
    let is_named = |row: &Conversation| {
        Some(row.id) == id
            || row.path.as_str() == target.strip_prefix('/').unwrap_or(target)
            || row.native_session_id.as_deref() == Some(target)
            || row.aliases.contains(&lower)
    };
    let has_prefix = |row: &Conversation| {
        let is_alias = row.aliases.iter().any(|alias| !alias.contains('/') && alias.starts_with(&lower));
        is_alias || row.id.hyphenated().encode_lower(&mut [0; 36]).starts_with(&lower)
    };
    let is_shown_there = |row: &Conversation| row.locations.iter().any(|location| is_shown_at(location, target));
    let matching = |predicate: &dyn Fn(&Conversation) -> bool| -> Vec<Candidate> {
        rows.iter().copied().filter(|(row, _)| predicate(row)).collect()
    };
    let mut found = matching(&is_named);
    keep_current_path_owner(&mut found);
    if purpose == LookupPurpose::Act && found.iter().any(is_own) {
        found.retain(is_own);
    }
    if found.is_empty() {
        found = matching(&has_prefix);
    }
    if found.is_empty() || purpose == LookupPurpose::Act {
        let mut placed = matching(&|row| is_shown_there(row) && found.iter().all(|(named, _)| named.id != row.id));
        if purpose == LookupPurpose::Act && found.iter().chain(&placed).any(is_own) {
            placed.retain(is_own);
        }
        found.extend(placed);
    }
    if found.is_empty() {
        // The pane may hold a conversation without showing it, as when the agent is suspended.
        found = matching(&|row| row.locations.iter().any(|location| is_at(location, target)));
    }
    match found[..] {
        [row] => Ok(row),
        [] => Err(not_found(target, rows)),
        _ => {
            let candidates: Vec<_> =
                found.iter().copied().take(MAX_AMBIGUOUS_CANDIDATES).map(describe_candidate).collect();
            let message =
                format!("`{}` fits {} conversations; give the id of one", inert_line(target, 80), found.len());
            Err(Code::AmbiguousTarget.because("several_match", message).with("candidates", candidates))
        }
    }
}

fn is_own((_, state): &Candidate) -> bool {
    state.peer.is_none()
}

/// Managed paths are reused. A path names the conversation that has it now, or else the one that ended last.
fn keep_current_path_owner(found: &mut Vec<Candidate>) {
    let rank = |row: &Conversation| {
        let is_open = !row.is_ended() && row.phase.is_some_and(|phase| !phase.is_over());
        (is_open, row.screen_location().is_some(), row.status_changed_at)
    };
    let Some((best, _)) = found.iter().copied().filter(|(row, _)| row.managed).max_by_key(|(row, _)| rank(row)) else {
        return;
    };
    found.retain(|(row, _)| row.id == best.id || row.path != best.path || row.environment_id != best.environment_id);
}

/// Whether `place` is the id or workspace label of this pane, and the pane may be showing the conversation.
fn is_shown_at(location: &Location, place: &str) -> bool {
    location.on_screen != Some(false) && is_at(location, place)
}

fn is_at(location: &Location, place: &str) -> bool {
    location.pane_id.as_str() == place || location.workspace_label.as_deref() == Some(place)
}

fn not_found(target: &str, rows: &[Candidate]) -> Error {
    let compared: String = target.to_lowercase().chars().take(MAX_COMPARED_CHARS).collect();
    let mut nearest: Vec<(f64, Candidate)> = rows.iter().map(|row| (similarity(&compared, row.0), *row)).collect();
    nearest.sort_by(|a, b| b.0.total_cmp(&a.0));
    let candidates: Vec<_> =
        nearest.into_iter().take(MAX_SUGGESTIONS).map(|(_, row)| describe_candidate(row)).collect();
    let message = format!("no conversation is called `{}`", inert_line(target, 80));
    Code::NotFound.because("no_such_conversation", message).with("candidates", candidates)
}

fn similarity(target: &str, row: &Conversation) -> f64 {
    let start = |name: &str| name.chars().take(target.chars().count()).collect::<String>();
    let title = row.title.as_deref().unwrap_or_default().to_lowercase();
    if title.contains(target) || row.path.contains(target) {
        return 1.0;
    }
    let native_id = row.native_session_id.as_deref().unwrap_or_default();
    let names = [start(&row.id.to_string()), row.path.to_string(), start(native_id)];
    names.iter().map(|name| strsim::normalized_levenshtein(target, name)).fold(0.0, f64::max)
}

fn describe_candidate((row, state): Candidate) -> Value {
    json!({
        "id": row.id,
        "path": row.path,
        "environment_id": row.environment_id,
        "environment": state.name(),
        "title": row.title,
        "status": row.status,
    })
}
