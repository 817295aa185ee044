//! Choosing rows by glob patterns.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::model::{Code, Conversation, Result};

pub struct Patterns(GlobSet);

impl Patterns {
    pub fn new(patterns: &[String]) -> Result<Self> {
        let invalid = |error: globset::Error| Code::InvalidRequest.because("invalid_pattern", error.to_string());
        let mut set = GlobSetBuilder::new();
        for pattern in patterns.iter().map(|pattern| pattern.trim_end_matches('/')) {
            set.add(GlobBuilder::new(pattern).literal_separator(true).build().map_err(invalid)?);
            // A pattern without a wildcard also names everything below it, as a directory would.
            set.add(GlobBuilder::new(&format!("{}/**", globset::escape(pattern))).build().map_err(invalid)?);
        }
        set.build().map(Self).map_err(invalid)
    }

    /// By its path, a pane's id or a workspace's label. With no pattern, every row matches.
    pub fn matches(&self, row: &Conversation) -> bool {
        let panes = row.locations.iter().map(|location| location.pane_id.as_str());
        let labels = row.locations.iter().filter_map(|location| location.workspace_label.as_deref());
        self.0.is_empty() || self.0.is_match(row.path.as_str()) || panes.chain(labels).any(|name| self.0.is_match(name))
    }
}
