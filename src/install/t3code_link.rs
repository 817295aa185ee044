//! Linking to this environment's t3code, and undoing that.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde::Serialize;

use super::{
    additions::Additions,
    t3code_provider::{self, T3codeDriver, T3codeSettingsFile},
};
use crate::{
    access::T3codeInstallation,
    client::{SidecarLauncher, admin},
    config::{ResolvedConfig, toml_file::TomlFile},
    model::{AdminRequest, Code, Error, Result, text::inert_line},
    platform::{self, files, instance, shell_quote},
    publish::PublishedFolder,
};

const PROJECT_TITLE: &str = "herdr conversations";
const LINK_KEYS: [&str; 3] = ["home", "environment_id", "publish"];
const CONTROL_KEY: &str = "control";

#[derive(Serialize)]
pub struct LinkReport {
    pub t3code_home: String,
    t3code_environment_id: String,
    publish: String,
    registered: bool,
    /// The shell command with which the user can register the folder.
    command: String,
    /// The kind of t3code provider that starts `acp`.
    driver: String,
    /// Whether t3code's threads may act.
    control: bool,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct UnlinkReport {
    unlinked: bool,
    pub publish: Option<String>,
}

fn absolute_path_text(path: &Path) -> Result<String> {
    let path = std::path::absolute(path).map_err(|error| Error::file("use", path, error))?;
    let text = path.to_str().filter(|text| !text.contains(char::is_control));
    text.map(str::to_owned).ok_or_else(|| Error::file("use", &path, "its name cannot be written in config.toml"))
}

pub async fn link(
    launcher: &SidecarLauncher,
    publish: Option<PathBuf>,
    t3_home: Option<PathBuf>,
    control: bool,
) -> Result<LinkReport> {
    let dirs = &launcher.dirs;
    let resolved = ResolvedConfig::load(launcher.vars.clone())?;
    let home = t3_home.or_else(|| launcher.vars.path("T3CODE_HOME")).unwrap_or_else(|| resolved.t3code_home());
    let home = absolute_path_text(&home)?;
    let t3code = T3codeInstallation::from_home(home.clone().into(), resolved.kind).ok_or_else(|| {
        let fix = "start t3code here once, or pass --t3-home";
        let message = format!("there is no t3code of this environment in {home}; {fix}");
        Code::EnvironmentError.because("t3code_not_found", message)
    })?;
    let folder = absolute_path_text(
        &publish.or_else(|| resolved.publish_dir()).unwrap_or_else(|| dirs.state.join("published")),
    )?;
    if PublishedFolder::has_foreign_index(&dirs.state, folder.as_ref()) {
        let fix = "move it, or pass another folder to --publish";
        let message = format!("{folder} has an index.md that is not ours; {fix}");
        return Err(Code::EnvironmentError.because("folder_in_use", message));
    }
    let running = t3code.verified_server().await.ok();
    let settings = T3codeSettingsFile::open(home.as_ref())?;
    let wanted =
        running.map(|server| if server.needs_file_scope { T3codeDriver::LocalCommand } else { T3codeDriver::Cursor });
    let known_driver = wanted.or_else(|| settings.driver());
    let driver = known_driver.unwrap_or(T3codeDriver::LocalCommand);
    settings.add(launcher, driver, control)?;
    let additions = Additions::open(dirs)?;
    additions.record_folders(folder.as_ref())?;
    files::create_private_dir(folder.as_ref()).map_err(|error| Error::file("create", folder.as_ref(), error))?;
    save_keys(&dirs.config_file(), [&home, &t3code.environment_id, &folder], control)?;
    // `unlink` only knows the linked t3code, so a previously linked one must lose its provider entry now.
    if resolved.config.t3code.home.is_some() && resolved.t3code_home() != Path::new(&home) {
        remove_provider(&resolved.t3code_home())?;
    }
    additions.track(std::slice::from_ref(&settings.path), || settings.save())?;
    let was_running = admin::request(dirs, &AdminRequest::Relink).await.is_some();
    if !was_running && launcher.may_start {
        launcher.sidecar().await?;
    }

    let command = format!("t3 project add {} --title {}", shell_quote(&folder), shell_quote(PROJECT_TITLE));
    let registered = register_project(&home, &folder);
    let mut notes = vec![
        format!("Transcripts and screens are copied to {folder}, where every client paired with t3code can read them."),
        match &registered {
            Ok(()) => format!("It is the t3code project \"{PROJECT_TITLE}\"; open index.md there."),
            Err(why) => format!("Now add that folder to t3code ({why}):\n  {command}"),
        },
    ];
    notes.extend(thread_notes(control, known_driver.is_some()));
    // This check follows `t3`, because `t3` deletes the record of a server that is slow to answer.
    if let Err(why) = t3code.verified_server().await {
        notes.push(format!("t3code's credentials are refused for now: {why}. Start or restart t3code."));
    }
    if !was_running && !launcher.may_start {
        notes.push("Nothing is published until the sidecar runs: `herdr-spyglass start`.".to_owned());
    }
    Ok(LinkReport {
        t3code_home: home,
        t3code_environment_id: t3code.environment_id,
        publish: folder,
        registered: registered.is_ok(),
        command,
        driver: driver.as_ref().to_owned(),
        control,
        notes,
    })
}

fn thread_notes(control: bool, is_version_known: bool) -> Vec<String> {
    let mut notes = vec![
        format!(
            "t3code preselects another model there, which would get your messages. Change that once: press the gear \
             beside the project, and under New threads, Model, choose the provider \"{}\".",
            t3code_provider::NAME
        ),
        "For a live view, start a thread in that project and send /ls, or 1 for the agent that needs you.".to_owned(),
        if control {
            "Every client paired with t3code can now send prompts and answer requests in those threads.".to_owned()
        } else {
            "Those threads are read-only. To prompt and approve from them, link with --control.".to_owned()
        },
    ];
    if !is_version_known {
        notes.push("The provider is set up for t3code 0.1. With an older one, link again while it runs.".to_owned());
    }
    notes
}

fn remove_provider(t3code_home: &Path) -> Result<bool> {
    let settings = T3codeSettingsFile::open(t3code_home)?;
    settings.remove();
    settings.save()
}

fn save_keys(config_file: &Path, values: [&str; LINK_KEYS.len()], control: bool) -> Result<()> {
    let mut config = TomlFile::open(config_file)?;
    let table = config.table(&["t3code"])?;
    for (key, value) in LINK_KEYS.into_iter().zip(values) {
        match table.get_mut(key).and_then(|item| item.as_value_mut()) {
            Some(old) if old.as_str() == Some(value) => {}
            // Replacing the value in place keeps the comments above and beside it.
            Some(old) => {
                let decor = old.decor().clone();
                *old = value.into();
                *old.decor_mut() = decor;
            }
            None => {
                table.insert(key, toml_edit::value(value));
            }
        }
    }
    if !control {
        table.remove(CONTROL_KEY);
    } else if table.get(CONTROL_KEY).and_then(toml_edit::Item::as_bool) != Some(true) {
        table.insert(CONTROL_KEY, toml_edit::value(true));
    }
    config.save().map(drop)
}

fn register_project(home: &str, folder: &str) -> Result<(), String> {
    // The desktop app keeps its command in its home, and not on PATH.
    let own_directory = Path::new(home).join("bin");
    let names = || platform::SCRIPT_SUFFIXES.iter().map(|suffix| PathBuf::from(format!("t3{suffix}")));
    let mut programs = names().chain(names().map(|name| own_directory.join(name)));
    let output = programs.find_map(|program| {
        let mut command = Command::new(program);
        command.args(["project", "add", folder, "--title", PROJECT_TITLE]);
        command.env("T3CODE_HOME", home).stdin(Stdio::null()).output().ok()
    });
    let output = output.ok_or_else(|| format!("`t3` is not on PATH, nor in {}", own_directory.display()))?;
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    // Adding a folder twice fails, which for us is success.
    if output.status.success() || printed.contains("project already exists") {
        Ok(())
    } else {
        Err(format!("`t3` said: {}", inert_line(&printed, 200)))
    }
}

pub async fn unlink(launcher: &SidecarLauncher) -> Result<UnlinkReport> {
    let dirs = &launcher.dirs;
    let resolved = ResolvedConfig::load(launcher.vars.clone())?;
    let published = resolved.publish_dir();
    // The provider is removed first, since only the config records where t3code is.
    let had_provider = resolved.config.t3code.home.is_some() && remove_provider(&resolved.t3code_home())?;
    let mut config = TomlFile::open(&dirs.config_file())?;
    if config.document.contains_key("t3code") {
        let table = config.table(&["t3code"])?;
        for key in LINK_KEYS {
            table.remove(key);
        }
        table.remove(CONTROL_KEY);
    }
    let unlinked = config.save()? || had_provider;
    if admin::request(dirs, &AdminRequest::Relink).await.is_none() && instance::is_locked(dirs) {
        return Err(instance::unresponsive_error(dirs));
    }
    // A running sidecar has done this; doing it again reports what it could not remove.
    PublishedFolder::load(&dirs.state)?.remove_all()?;
    Ok(UnlinkReport { unlinked, publish: published.map(|path| path.display().to_string()) })
}
