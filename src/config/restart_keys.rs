//! Finding the changed keys that a running sidecar cannot apply.

use std::collections::{BTreeMap, BTreeSet};

use toml::{Table, Value};

use super::Config;

/// A new table needs a restart until it is listed here, so that it is not silently ignored.
fn is_reloaded(key: &str) -> bool {
    match key.split('.').next() {
        Some("peers" | "t3code") => true,
        Some("managed") => key != "managed.session",
        Some("control") => key != "control.agents_may_respond",
        _ => false,
    }
}

/// The keys, such as `http.listen`, that differ between the two configs and take effect only at a start.
pub fn keys_that_need_restart(started_with: &Config, current: &Config) -> BTreeSet<String> {
    let before = values_by_key(started_with);
    let after = values_by_key(current);
    // The id counts only in the first run, so a restart would not apply it either.
    let needs_restart = |key: &&String| !is_reloaded(key) && *key != "environment.id";
    let changed = before.keys().chain(after.keys()).filter(|key| before.get(*key) != after.get(*key));
    changed.filter(needs_restart).cloned().collect()
}

fn values_by_key(config: &Config) -> BTreeMap<String, Value> {
    let table: Table = toml::from_str(&config.text).unwrap_or_default();
    let mut pending: Vec<(String, Value)> = table.into_iter().collect();
    let mut values = BTreeMap::new();
    while let Some((key, value)) = pending.pop() {
        if let Value::Table(table) = value {
            pending.extend(table.into_iter().map(|(name, value)| (format!("{key}.{name}"), value)));
        } else {
            values.insert(key, value);
        }
    }
    values
}
