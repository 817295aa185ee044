//! From what a person typed to one row.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::model::{Code, Conversation, EnvironmentState, Result, text::inert_line};

const MAX_AMBIGUOUS: usize = 20;
const MAX_NEAREST: usize = 5;
/// Comparing is quadratic, and no real name is longer.
const MAX_COMPARED_CHARS: usize = 64;

type Row<'a> = (&'a Arc<Conversation>, &'a EnvironmentState);

/// A whole name wins over an id prefix.
pub fn resolve<'a, I: Iterator<Item = Row<'a>>>(target: &str, rows: impl Fn() -> I) -> Result<Row<'a>> {
    let lower = target.to_lowercase();
    let id = lower.parse().ok();
    let is_named = |(row, _): &Row| {
        Some(row.id) == id
            || row.path == target
            || row.native_session_id.as_deref() == Some(target)
            || row.aliases.contains(&lower)
    };
    let has_prefix = |(row, _): &Row| {
        let is_alias = row.aliases.iter().any(|alias| !alias.contains('/') && alias.starts_with(&lower));
        is_alias || row.id.hyphenated().encode_lower(&mut [0; 36]).starts_with(&lower)
    };
    let mut found: Vec<Row> = rows().filter(is_named).collect();
    if found.is_empty() {
        found.extend(rows().filter(has_prefix));
    }
    let shown = inert_line(target, 80);
    match found[..] {
        [row] => Ok(row),
        [] => {
            let mut nearest: Vec<(f64, Row)> = rows().map(|row| (likeness(&lower, row.0), row)).collect();
            nearest.sort_by(|a, b| b.0.total_cmp(&a.0));
            let candidates: Vec<_> = nearest.into_iter().take(MAX_NEAREST).map(|(_, row)| candidate(row)).collect();
            Err(Code::NotFound
                .because("no_such_conversation", format!("no conversation is called `{shown}`"))
                .with("candidates", candidates))
        }
        _ => {
            let candidates: Vec<_> = found.iter().copied().take(MAX_AMBIGUOUS).map(candidate).collect();
            let message = format!("`{shown}` fits {} conversations; give the id of one", found.len());
            Err(Code::AmbiguousTarget.because("several_match", message).with("candidates", candidates))
        }
    }
}

fn likeness(target: &str, row: &Conversation) -> f64 {
    let target: String = target.chars().take(MAX_COMPARED_CHARS).collect();
    let start = |name: &str| name.chars().take(target.chars().count()).collect::<String>();
    let title = row.title.as_deref().unwrap_or_default().to_lowercase();
    if title.contains(&target) || row.path.contains(&target) {
        return 1.0;
    }
    let names =
        [start(&row.id.to_string()), row.path.clone(), start(row.native_session_id.as_deref().unwrap_or_default())];
    names.iter().map(|name| strsim::normalized_levenshtein(&target, name)).fold(0.0, f64::max)
}

fn candidate((row, state): Row) -> Value {
    json!({ "id": row.id, "path": row.path, "environment_id": row.environment_id, "environment": state.name(), "title": row.title, "status": row.status })
}
