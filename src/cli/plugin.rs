//! Being a herdr plugin: the event hook, the actions, and registration.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::{ExitCode, Stdio},
};

use serde_json::Value;
use toml_edit::DocumentMut;

use super::{context::Context, setup, sidebar::Sidebar, status};
use crate::{
    channel::admin::{self, Order},
    control::{cannot_run_herdr, herdr_command},
    model::{Code, Error, PLUGIN_ID, Result, text::inert_line},
    platform::{
        Dirs, PANE_ID_SUFFIX, Vars,
        files::{self, Survive},
    },
};

const MANIFEST: &str = include_str!("../../herdr-plugin.toml");

/// Wakes the sidecar and exits. A sidecar that is not running stays so: the user may have stopped it.
pub fn hook(arguments: &[OsString]) -> ExitCode {
    let vars = match arguments {
        [flag, home] if flag == "--home" => Vars::of_process().with("SPYGLASS_HOME", home),
        _ => Vars::of_process(),
    };
    if let Ok(dirs) = Dirs::new(&vars) {
        let event: Value =
            vars.text("HERDR_PLUGIN_EVENT_JSON").and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
        let pane_id = event["data"]["pane_id"].as_str().map(str::to_owned);
        let _ = admin::tell(&dirs, &Order::Hook { socket: vars.path("HERDR_SOCKET_PATH"), pane_id });
    }
    ExitCode::SUCCESS
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Action {
    Setup,
    Status,
    Open,
}

/// An action has no terminal, and its output goes to herdr's log. So it opens a pane, and never prints the token.
pub async fn act(context: &Context, action: Action) -> Result<()> {
    let pane = match action {
        Action::Setup => {
            setup::run(context, setup::Args::default()).await?;
            Some("setup").filter(|_| Sidebar::open(context).is_ok_and(|sidebar| !sidebar.has_tag()))
        }
        Action::Status => status::run(context).await.map(|()| Some("status"))?,
        Action::Open => Some("open"),
    };
    let Some(pane) = pane else { return Ok(()) };
    let opened = herdr(
        context,
        &["plugin", "pane", "open", "--plugin", PLUGIN_ID, "--entrypoint", &format!("{pane}{PANE_ID_SUFFIX}")],
    );
    // herdr may have no workspace to open it in, and the others have already done their work.
    if matches!(action, Action::Open) { opened.map(drop) } else { Ok(()) }
}

/// Runs herdr's own command, and returns what it printed.
pub fn herdr(context: &Context, arguments: &[&str]) -> Result<String> {
    let output =
        herdr_command(&context.vars).args(arguments).stdin(Stdio::null()).output().map_err(cannot_run_herdr)?;
    let said = |bytes| String::from_utf8_lossy(bytes).into_owned();
    let failed = || {
        format!(
            "`herdr {}` failed: {}",
            arguments.join(" "),
            inert_line(&(said(&output.stderr) + &said(&output.stdout)), 300)
        )
    };
    if output.status.success() {
        Ok(said(&output.stdout))
    } else {
        Err(Code::EnvironmentError.because("herdr_failed", failed()))
    }
}

pub struct Registration {
    pub is_enabled: bool,
    pub root: PathBuf,
    pub warnings: Vec<String>,
}

/// How herdr has us registered, if it has.
pub fn registration(context: &Context) -> Result<Option<Registration>> {
    let list: Value = serde_json::from_str(&herdr(context, &["plugin", "list", "--json"])?).unwrap_or_default();
    let ours =
        list["result"]["plugins"].as_array().into_iter().flatten().find(|plugin| plugin["plugin_id"] == PLUGIN_ID);
    Ok(ours.map(|plugin| Registration {
        is_enabled: plugin["enabled"] == true,
        root: plugin["plugin_root"].as_str().unwrap_or_default().into(),
        warnings: plugin["warnings"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|warning| Some(warning.as_str()?.to_owned()))
            .collect(),
    }))
}

/// Where `setup` keeps the plugin of a binary that came without a checkout.
pub fn own_root(dirs: &Dirs) -> PathBuf {
    dirs.state.join("plugin")
}

/// The committed manifest, with nothing to build and every command run from `program`.
fn manifest_for(program: &Path, home: Option<&Path>) -> Result<String> {
    let mut manifest: DocumentMut =
        MANIFEST.parse().map_err(|error| Error::file("parse", "herdr-plugin.toml".as_ref(), error))?;
    manifest.remove("build");
    let entries =
        manifest.iter_mut().filter_map(|(_, item)| item.as_array_of_tables_mut()).flat_map(|tables| tables.iter_mut());
    for command in entries.filter_map(|entry| entry.get_mut("command")?.as_array_mut()) {
        let arguments = command
            .iter()
            .filter_map(|word| word.as_str())
            .skip_while(|word| !word.contains("herdr-spyglass"))
            .skip(1)
            .map(str::to_owned);
        let home = home.into_iter().flat_map(|home| ["--home".to_owned(), home.to_string_lossy().into_owned()]);
        *command = std::iter::once(program.to_string_lossy().into_owned()).chain(arguments).chain(home).collect();
    }
    Ok(manifest.to_string())
}

pub fn is_manifest_current(context: &Context) -> bool {
    let wanted = manifest_for(&context.dirs.stable_binary(), context.vars.path("SPYGLASS_HOME").as_deref());
    std::fs::read_to_string(own_root(&context.dirs).join("herdr-plugin.toml"))
        .is_ok_and(|text| wanted.is_ok_and(|wanted| wanted == text))
}

pub fn register(context: &Context) -> Result<()> {
    let (root, manifest) = (
        own_root(&context.dirs),
        manifest_for(&context.dirs.stable_binary(), context.vars.path("SPYGLASS_HOME").as_deref())?,
    );
    let write = files::create_private_dir(&root)
        .and_then(|()| files::replace(&root.join("herdr-plugin.toml"), manifest.as_bytes(), Survive::PowerLoss));
    write.map_err(|error| Error::file("write the plugin to", &root, error))?;
    herdr(context, &["plugin", "link", &root.to_string_lossy()]).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manifest_has_this_version_and_a_copy_runs_the_stable_binary_everywhere() {
        let copy: toml::Table = manifest_for("/s/bin".as_ref(), None).unwrap().parse().unwrap();
        assert_eq!(copy["version"].as_str(), Some(crate::model::VERSION));
        assert!(!copy.contains_key("build"));
        for entry in ["startup", "events", "actions", "panes"].iter().flat_map(|kind| copy[*kind].as_array().unwrap()) {
            let command = entry["command"].as_array().unwrap();
            assert!(command[0].as_str() == Some("/s/bin") && command.len() > 1, "{entry}");
        }
    }
}
