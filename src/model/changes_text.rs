//! Changes in words, for the command line and for ACP.

use super::{
    ChangeScope, ChangedFile, Changes, FileStatus, short_id,
    text::{verbatim, verbatim_preview},
};

/// A commit's id is shortened to this many digits.
const SHORT_ID_DIGITS: usize = 10;

/// A diff in which every character shows, and none can act on a terminal or begin a line of its own. Tabs stay.
pub fn visible_diff(diff: &str) -> String {
    diff.split('\t').map(verbatim).collect::<Vec<_>>().join("\t")
}

fn visible_line(text: &str) -> String {
    verbatim_preview(text, usize::MAX)
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl ChangedFile {
    /// One inert line, which begins with `*` if the conversation itself edited the file.
    pub fn summary(&self) -> String {
        let counts = match (self.added, self.removed) {
            (Some(added), Some(removed)) => format!("+{added} -{removed}"),
            _ if self.submodule => "submodule".to_owned(),
            _ if self.binary => "binary".to_owned(),
            _ => "?".to_owned(),
        };
        let mark = if self.edited_here { '*' } else { ' ' };
        let status = if self.status == FileStatus::TypeChanged { "new type".into() } else { self.status.to_string() };
        let from = self.old_path.as_ref().map(|old| format!("{old} → ")).unwrap_or_default();
        format!("{mark} {status:<10} {counts:<11} {}", visible_line(&format!("{from}{}", self.path)))
    }

    /// Whether `path` names this file, or a folder that holds it.
    pub fn is_at_or_below(&self, path: &str) -> bool {
        let path = path.trim_start_matches("./").trim_end_matches('/');
        let fits = |own: &String| own.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        path.is_empty() || path == "." || fits(&self.path) || self.old_path.iter().any(fits)
    }
}

impl Changes {
    fn base_name(&self) -> &str {
        let base = self.base.as_deref().unwrap_or("its base");
        let is_id = base.len() >= 40 && base.bytes().all(|byte| byte.is_ascii_hexdigit());
        if is_id { &base[..SHORT_ID_DIGITS] } else { base }
    }

    /// One inert line that says what is compared.
    pub fn heading(&self) -> String {
        let files = counted(self.files.len(), "changed file");
        let branch = self.branch.as_deref().unwrap_or("a detached HEAD");
        let what = match self.scope {
            ChangeScope::Branch if self.base.is_some() => {
                format!("since {} ({})", self.base_name(), counted(self.commits as usize, "commit"))
            }
            _ => "not committed".to_owned(),
        };
        visible_line(&format!("{files} on {branch}, {what}, in {}", self.root))
    }

    /// Inert lines about what the files alone do not show. `branch_hint` says how to ask for the scope `branch`.
    pub fn notes(&self, branch_hint: &str) -> Vec<String> {
        let mut notes = Vec::new();
        if self.scope == ChangeScope::Uncommitted && self.commits > 0 {
            let commits = counted(self.commits as usize, "commit");
            notes.push(format!("The branch also has {commits} since {}: {branch_hint}.", self.base_name()));
        }
        if !self.shared_with.is_empty() {
            let ids: Vec<_> = self.shared_with.iter().map(|id| short_id(*id)).collect();
            notes.push(format!("Other agents work in this checkout, and may have made changes: {}.", ids.join(", ")));
        }
        notes.extend(self.gaps.iter().map(|gap| format!("Note: {}.", gap.message)));
        notes.iter().map(|note| visible_line(note)).collect()
    }

    /// A line for each file, and what the mark means.
    pub fn file_lines(&self) -> String {
        let mut text: String = self.files.iter().map(|file| file.summary() + "\n").collect();
        if self.files.iter().any(|file| file.edited_here) {
            text += "\n* edited by this conversation\n";
        }
        text
    }
}
