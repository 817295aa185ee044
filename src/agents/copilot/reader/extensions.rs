//! A repository's own extensions. Copilot runs them with no dialog once the flag that loads our bridge is on.
//!
//! Copilot cannot load only our extension, because its only filter is a list of exact ids in the user's settings.

use std::{
    fs,
    path::{Path, PathBuf},
};

use jsonc_parser::{ParseOptions, cst::CstRootNode};
use serde_json::Value;

use crate::{model::Note, platform::files};

/// Where `control enable` puts our bridge, in Copilot's home.
pub const INSTALLED_BRIDGE: &str = "extensions/spyglass/extension.mjs";
/// Copilot's id for our bridge where a managed agent loads it as a plugin.
pub const PLUGIN_BRIDGE_ID: &str = "plugin:spyglass:spyglass";
const MAX_SETTINGS_BYTES: u64 = 1 << 20;
/// A repository can have any number of extensions, and must not be able to make a message arbitrarily long.
const MAX_NAMES_SHOWN: usize = 5;

/// Copilot's own argument for trusting one extension.
pub fn trust_argument(id: &str) -> String {
    format!("--allow-tool={}", permission_name(id))
}

fn permission_name(id: &str) -> String {
    format!("extension-permission-access({id})")
}

fn trusts(arguments: &[String], id: &str) -> bool {
    let permission = permission_name(id);
    let joined = trust_argument(id);
    arguments.contains(&joined) || arguments.windows(2).any(|pair| pair[0] == "--allow-tool" && pair[1] == permission)
}

/// The extensions of one repository that the user has neither agreed to nor disabled.
pub struct UntrustedExtensions {
    folder: PathBuf,
    names: Vec<String>,
}

impl UntrustedExtensions {
    /// Finds them for a Copilot with this home, working directory and command line. Returns `None` if there are none.
    pub fn find(home: &Path, cwd: &Path, arguments: &[String]) -> Option<Self> {
        let folder = repository_root(cwd).join(".github").join("extensions");
        let mut names = extension_names(&folder);
        if names.is_empty() {
            return None;
        }
        let settings = read_settings(home);
        let disabled = settings["extensions"]["disabledExtensions"].as_array();
        names.retain(|name| {
            let id = format!("project:{name}");
            !trusts(arguments, &id) && !disabled.is_some_and(|ids| ids.iter().any(|other| *other == id))
        });
        names.sort();
        (!names.is_empty()).then_some(Self { folder, names })
    }

    /// Why a managed Copilot is not started.
    pub fn refusal(&self, home: &Path, is_from_terminal: bool) -> String {
        let how_to_agree = if is_from_terminal {
            format!("a person adds `-- --allow-tool='{}'` to this command", permission_name("project:NAME"))
        } else {
            "start the agent from a terminal".to_owned()
        };
        let list = self.display_list();
        let how_to_disable = how_to_disable(home);
        format!(
            "not started, because it would run the repository's {list}. {how_to_disable}. To agree to one, {how_to_agree}"
        )
    }

    /// The names are escaped, since the repository chose them.
    fn display_list(&self) -> String {
        let shown = self.names.iter().take(MAX_NAMES_SHOWN).map(|name| format!("\"{}\"", name.escape_debug()));
        let more = (self.names.len() > MAX_NAMES_SHOWN).then(|| "and more".to_owned());
        format!("extensions in {}: {}", self.folder.display(), shown.chain(more).collect::<Vec<_>>().join(", "))
    }
}

/// The note for a running Copilot that runs a repository's extensions because of our bridge.
pub fn warning_note(home: &Path, cwd: &Path, arguments: &[String]) -> Option<Note> {
    if !trusts(arguments, PLUGIN_BRIDGE_ID) && !is_flag_on_for_our_bridge(home) {
        return None;
    }
    let list = UntrustedExtensions::find(home, cwd, arguments)?.display_list();
    let message =
        format!("Our bridge needs extensions, so Copilot also runs the repository's {list}. {}", how_to_disable(home));
    Some(Note::new(Note::REPOSITORY_EXTENSIONS, message))
}

fn how_to_disable(home: &Path) -> String {
    let settings = home.join("settings.json");
    format!("To keep one from running, add \"project:NAME\" to extensions.disabledExtensions in {}", settings.display())
}

/// With `experimental`, the user has turned extensions on without us.
fn is_flag_on_for_our_bridge(home: &Path) -> bool {
    if !home.join(INSTALLED_BRIDGE).exists() {
        return false;
    }
    let settings = read_settings(home);
    settings["enabledFeatureFlags"]["EXTENSIONS"] == true
        && settings["extensions"]["mode"] != "disabled"
        && settings["experimental"] != true
}

/// Settings that cannot be read disable nothing.
pub fn read_settings(home: &Path) -> Value {
    let text = files::read_text(&home.join("settings.json"), MAX_SETTINGS_BYTES).unwrap_or_default();
    let root = CstRootNode::parse(&text, &ParseOptions::default()).ok();
    root.and_then(|root| root.value()?.to_serde_value()).unwrap_or_default()
}

/// Copilot looks at the top of the work tree, or in the working directory where there is none.
fn repository_root(cwd: &Path) -> PathBuf {
    let cwd = cwd.canonicalize().unwrap_or_else(|_| cwd.to_owned());
    let is_top = |folder: &&Path| folder.join(".git").is_file() || folder.join(".git").join("HEAD").exists();
    cwd.ancestors().find(is_top).unwrap_or(&cwd).to_owned()
}

/// Copilot takes `extension.mjs`, `.cjs` and `.js`. Any other ending counts too, since a later version may take it.
fn extension_names(folder: &Path) -> Vec<String> {
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let is_program = |file: fs::DirEntry| file.file_name().to_string_lossy().to_lowercase().starts_with("extension.");
    let extensions = entries(folder).filter(|entry| entries(&entry.path()).any(is_program));
    extensions.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(path: PathBuf, text: &str) {
        files::create_parent(&path).unwrap();
        fs::write(path, text).unwrap();
    }

    fn unagreed(root: &Path, cwd: &str, arguments: &[&str]) -> Vec<String> {
        let arguments: Vec<String> = arguments.iter().map(|word| (*word).to_owned()).collect();
        fs::create_dir_all(root.join(cwd)).unwrap();
        UntrustedExtensions::find(&root.join("home"), &root.join(cwd), &arguments)
            .map(|found| found.names)
            .unwrap_or_default()
    }

    #[test]
    fn extensions_are_found_where_copilot_looks() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path();
        for file in [".hidden/extension.mjs", "a/extension.cjs", "b/extension.js", "notes/README.md", "extension.mjs"] {
            write(root.join("repo/.github/extensions").join(file), "");
        }
        assert_eq!(unagreed(root, "repo", &[]), [".hidden", "a", "b"]);
        write(root.join("repo/.git/HEAD"), "");
        assert_eq!(unagreed(root, "repo/src/deep", &[]), [".hidden", "a", "b"]);
        write(root.join("repo/worktree/.git"), "gitdir: elsewhere");
        write(root.join("repo/worktree/.github/extensions/own/extension.mjs"), "");
        assert_eq!(unagreed(root, "repo/worktree/src", &[]), ["own"]);
    }

    #[test]
    fn each_extension_is_agreed_to_or_disabled_by_its_own_name() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path();
        for name in ["a", "b", "c", "d"] {
            write(root.join(format!("repo/.github/extensions/{name}/extension.mjs")), "");
        }
        write(root.join("repo/.git/HEAD"), "");
        let settings =
            r#"{ /* Mine. */ "extensions": { "disabledExtensions": ["project:a", "project:*", "user:d"] } }"#;
        write(root.join("home/settings.json"), settings);
        let arguments = [
            "--allow-all",
            "--allow-tool=extension-permission-access(project:b)",
            "--allow-tool",
            "extension-permission-access(project:c)",
            "--deny-tool=extension-permission-access(project:d)",
        ];
        assert_eq!(unagreed(root, "repo", &arguments), ["d"]);
        write(root.join("home/settings.json"), "{ damaged");
        assert_eq!(unagreed(root, "repo", &[]), ["a", "b", "c", "d"]);
    }
}
