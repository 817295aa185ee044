//! The plugin's manifest, for a binary that came without a checkout.

use std::path::{Path, PathBuf};

use toml_edit::{Array, DocumentMut};

use crate::{
    client::SidecarLauncher,
    model::{Error, Result},
    platform::{
        Dirs,
        files::{self, Survive},
    },
};

pub const FILE: &str = "herdr-plugin.toml";
const COMMITTED_MANIFEST: &str = include_str!("../../herdr-plugin.toml");

/// The directory in which `setup` writes the manifest.
pub fn root(dirs: &Dirs) -> PathBuf {
    dirs.state.join("plugin")
}

pub fn is_current(launcher: &SidecarLauncher) -> bool {
    let written = std::fs::read_to_string(root(&launcher.dirs).join(FILE));
    written.is_ok_and(|written| expected_text(launcher).is_ok_and(|expected| expected == written))
}

pub fn write(launcher: &SidecarLauncher) -> Result<()> {
    let root = root(&launcher.dirs);
    let manifest = expected_text(launcher)?;
    files::create_private_dir(&root)
        .and_then(|()| files::replace(&root.join(FILE), manifest.as_bytes(), Survive::PowerLoss))
        .map_err(|error| Error::file("write the plugin to", &root, error))
}

fn expected_text(launcher: &SidecarLauncher) -> Result<String> {
    rewrite_for(&launcher.dirs.stable_binary(), launcher.vars.path("SPYGLASS_HOME").as_deref())
}

/// The committed manifest, with nothing to build and every command run from `program`.
fn rewrite_for(program: &Path, home: Option<&Path>) -> Result<String> {
    let mut manifest: DocumentMut =
        COMMITTED_MANIFEST.parse().map_err(|error| Error::file("parse", FILE.as_ref(), error))?;
    manifest.remove("build");
    let lists = manifest.iter_mut().filter_map(|(_, item)| item.as_array_of_tables_mut());
    for entry in lists.flat_map(|tables| tables.iter_mut()) {
        let Some(command) = entry.get_mut("command").and_then(|item| item.as_array_mut()) else { continue };
        let words = command.iter().filter_map(|word| word.as_str());
        let mut rewritten = Array::from_iter([program.to_string_lossy().as_ref()]);
        rewritten.extend(words.skip_while(|word| !word.contains("herdr-spyglass")).skip(1));
        if let Some(home) = home {
            rewritten.extend(["--home", &home.to_string_lossy()]);
        }
        *command = rewritten;
    }
    Ok(manifest.to_string())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manifest_has_this_version_and_a_copy_runs_the_stable_binary_everywhere() {
        let copy: toml::Table = super::rewrite_for("/s/bin".as_ref(), None).unwrap().parse().unwrap();
        assert_eq!(copy["version"].as_str(), Some(crate::model::VERSION));
        assert!(!copy.contains_key("build"));
        for entry in ["startup", "events", "actions", "panes"].iter().flat_map(|kind| copy[*kind].as_array().unwrap()) {
            let command = entry["command"].as_array().unwrap();
            assert!(command[0].as_str() == Some("/s/bin") && command.len() > 1, "{entry:?}");
        }
    }
}
