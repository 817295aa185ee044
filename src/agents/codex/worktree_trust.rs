//! Whether Codex trusts a git worktree because it trusts the repository.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::platform::files;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// Returns the top of the linked worktree that has this folder, and the repository's main checkout.
fn find_checkouts(folder: &Path) -> Option<(&Path, PathBuf)> {
    let read = |path: &Path| files::read_text(path, MAX_FILE_BYTES).ok();
    let top = folder.ancestors().find(|above| above.join(".git").exists())?;
    let own_directory = top.join(read(&top.join(".git"))?.strip_prefix("gitdir: ")?.trim_end()).canonicalize().ok()?;
    // Any folder can name a trusted repository, so the repository must name the folder too.
    let named = own_directory.join(read(&own_directory.join("gitdir"))?.trim_end()).canonicalize().ok()?;
    let list = own_directory.parent().filter(|list| list.ends_with(".git/worktrees"))?;
    (named == top.join(".git")).then_some((top, list.parent()?.parent()?.to_owned()))
}

/// A choice that the user has made for the worktree itself comes first.
pub fn is_inherited(home: &Path, cwd: &Path) -> bool {
    let Ok(cwd) = cwd.canonicalize() else { return false };
    let Some((top, main)) = find_checkouts(&cwd) else { return false };
    let text = files::read_text(&home.join("config.toml"), MAX_FILE_BYTES).unwrap_or_default();
    let config: Value = toml::from_str(&text).unwrap_or_default();
    let level = |folder: &Path| config["projects"][&*folder.to_string_lossy()]["trust_level"].as_str();
    let mut inside = cwd.ancestors().take_while(|above| above.starts_with(top));
    level(&main) == Some("trusted") && inside.all(|folder| level(folder).is_none())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::agents::fuzz::write;

    #[test]
    fn only_a_true_worktree_of_a_trusted_repository_inherits_its_trust() {
        let scratch = tempfile::tempdir().unwrap();
        let home = scratch.path().canonicalize().unwrap();
        write(&home.join("main/.git/worktrees/fix/gitdir"), b"../../../../fix/.git\n");
        for name in ["fix", "impostor"] {
            write(&home.join(name).join(".git"), b"gitdir: ../main/.git/worktrees/fix\n");
        }
        let entry = |name: &str, level: &str| format!("[projects.{:?}]\ntrust_level = '{level}'\n", home.join(name));
        for (config, folder, expected) in [
            (entry("main", "trusted"), "fix", true),
            (entry("main", "trusted"), "impostor", false),
            (entry("main", "untrusted"), "fix", false),
            (entry("main", "trusted") + &entry("fix", "untrusted"), "fix", false),
            (String::new(), "fix", false),
        ] {
            write(&home.join("config.toml"), config.as_bytes());
            assert_eq!(is_inherited(&home, &home.join(folder)), expected, "{folder}: {config}");
        }
    }
}
