//! Drawing children under the conversation that ran them.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use uuid::Uuid;

use crate::model::Conversation;

/// Each row with its depth, parents before their children, and otherwise in the order given.
pub fn tree_order<'a>(rows: &[&'a Arc<Conversation>]) -> Vec<(usize, &'a Arc<Conversation>)> {
    let listed: HashSet<Uuid> = rows.iter().map(|row| row.id).collect();
    let mut children: HashMap<Option<Uuid>, Vec<&Arc<Conversation>>> = HashMap::new();
    for row in rows {
        children.entry(row.parent_id.filter(|parent| listed.contains(parent))).or_default().push(row);
    }
    let mut arranged = Vec::new();
    push_descendants(None, 0, &mut children, &mut arranged);
    // Only a damaged or hostile listing has a circle of parents.
    arranged.extend(children.into_values().flatten().map(|row| (0, row)));
    arranged
}

fn push_descendants<'a>(
    parent: Option<Uuid>,
    depth: usize,
    children: &mut HashMap<Option<Uuid>, Vec<&'a Arc<Conversation>>>,
    arranged: &mut Vec<(usize, &'a Arc<Conversation>)>,
) {
    for row in children.remove(&parent).unwrap_or_default() {
        arranged.push((depth, row));
        push_descendants(Some(row.id), depth + 1, children, arranged);
    }
}

pub fn branch_prefix(depth: usize) -> String {
    depth.checked_sub(1).map(|indent| format!("{}↳ ", "  ".repeat(indent))).unwrap_or_default()
}
