//! `t3code link` and `t3code unlink`.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde_json::json;

use super::{context::Context, output::PLAIN};
use crate::{
    channel::admin::{self, Order},
    config::edit::TomlFile,
    model::{Code, Error, Result, text::inert_line},
    platform::{self, files, shell_quote},
    sidecar::launch,
    t3code::{Folder, Installation},
};

const PROJECT_TITLE: &str = "herdr conversations";
const KEYS: [&str; 3] = ["home", "environment_id", "publish"];

/// Show conversations in t3code, or stop doing so
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Publish conversations as a t3code project, and accept t3code's credentials
    #[command(after_help = "Example:\n  herdr-spyglass t3code link --publish ~/herdr-conversations")]
    Link {
        /// The folder to publish to [default: the one in use, or one in the state directory]
        #[arg(long, value_name = "DIR")]
        publish: Option<PathBuf>,
        /// t3code's home [default: $T3CODE_HOME, the one linked before, or ~/.t3]
        #[arg(long, value_name = "DIR")]
        t3_home: Option<PathBuf>,
    },
    /// Stop publishing, remove what was published, and refuse t3code's credentials
    Unlink,
}

pub async fn run(context: &Context, args: Args) -> Result<()> {
    match args.action {
        Action::Link { publish, t3_home } => link(context, publish, t3_home).await,
        Action::Unlink => unlink(context).await,
    }
}

fn absolute(path: &Path) -> Result<String> {
    let path = std::path::absolute(path).map_err(|error| Error::file("use", path, error))?;
    let text = path.to_str().filter(|text| !text.contains(char::is_control));
    text.map(str::to_owned).ok_or_else(|| Error::file("use", &path, "its name cannot be written in config.toml"))
}

async fn link(context: &Context, publish: Option<PathBuf>, t3_home: Option<PathBuf>) -> Result<()> {
    let setting = context.setting()?;
    let home =
        absolute(&t3_home.or_else(|| context.vars.path("T3CODE_HOME")).unwrap_or_else(|| setting.t3code_home()))?;
    let t3code = Installation::at(home.clone().into(), setting.kind).ok_or_else(|| {
        let message =
            format!("there is no t3code of this environment in {home}; start t3code here once, or pass --t3-home");
        Code::EnvironmentError.because("t3code_not_found", message)
    })?;
    let folder =
        absolute(&publish.or_else(|| setting.publish()).unwrap_or_else(|| context.dirs.state.join("published")))?;
    if Folder::has_foreign_index(&context.dirs.state, folder.as_ref()) {
        let message =
            format!("{folder} has an index.md that is not ours; move it, or pass another folder to --publish");
        return Err(Code::EnvironmentError.because("folder_in_use", message));
    }
    files::create_private_dir(folder.as_ref()).map_err(|error| Error::file("create", folder.as_ref(), error))?;

    let mut config = TomlFile::open(&context.dirs.config_file())?;
    let table = config.table(&["t3code"])?;
    for (key, value) in KEYS.into_iter().zip([&home, &t3code.environment_id, &folder]) {
        match table.get_mut(key).and_then(|item| item.as_value_mut()) {
            Some(old) if old.as_str() == Some(value) => {}
            // In place, which keeps the comments above and beside it.
            Some(old) => {
                let decor = old.decor().clone();
                *old = value.into();
                *old.decor_mut() = decor;
            }
            None => _ = table.insert(key, toml_edit::value(value)),
        }
    }
    config.save()?;
    let was_running = admin::ask(&context.dirs, &Order::Relink).await.is_some();
    if !was_running && context.may_start {
        context.sidecar().await?;
    }

    let command = format!("t3 project add {} --title {}", shell_quote(&folder), shell_quote(PROJECT_TITLE));
    let registered = register(&home, &folder);
    let mut notes = vec![
        format!("Transcripts and screens are copied to {folder}, where every client paired with t3code can read them."),
        registered.as_ref().map_or_else(
            |why| format!("Now add that folder to t3code ({why}):\n  {command}"),
            |()| format!("It is the t3code project \"{PROJECT_TITLE}\"; open index.md there."),
        ),
        "t3code's mobile app shows a project's files only once it has a thread, so start one thread in that project."
            .to_owned(),
    ];
    // After `t3`, which deletes the record of a server that is slow to answer it.
    if let Err(why) = t3code.server().await {
        notes.push(format!("t3code's credentials are refused for now: {why}. Start or restart t3code."));
    }
    if !was_running && !context.may_start {
        notes.push("Nothing is published until the sidecar runs: `herdr-spyglass start`.".to_owned());
    }
    let result = json!({
        "t3code_home": home, "t3code_environment_id": t3code.environment_id, "publish": folder,
        "registered": registered.is_ok(), "command": command, "notes": notes,
    });
    context.output.result(&result, || {
        context.output.paint(PLAIN, &format!("Linked to the t3code in {home}.\n{}\n", notes.join("\n")))
    })
}

fn register(home: &str, folder: &str) -> Result<(), String> {
    let run = |program| {
        Command::new(program)
            .args(["project", "add", folder, "--title", PROJECT_TITLE])
            .env("T3CODE_HOME", home)
            .stdin(Stdio::null())
            .output()
    };
    let output = platform::SCRIPT_SUFFIXES
        .iter()
        .find_map(|suffix| run(format!("t3{suffix}")).ok())
        .ok_or("`t3` is not on PATH")?;
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    // Adding a folder twice fails, which for us is success.
    if output.status.success() || said.contains("project already exists") {
        Ok(())
    } else {
        Err(format!("`t3` said: {}", inert_line(&said, 200)))
    }
}

async fn unlink(context: &Context) -> Result<()> {
    let published = context.setting()?.publish();
    let mut config = TomlFile::open(&context.dirs.config_file())?;
    if config.document.contains_key("t3code") {
        let table = config.table(&["t3code"])?;
        KEYS.iter().for_each(|key| _ = table.remove(key));
    }
    let was_linked = config.save()?;
    if admin::ask(&context.dirs, &Order::Relink).await.is_none() && launch::is_locked(&context.dirs) {
        return Err(launch::unresponsive(&context.dirs));
    }
    // A running sidecar has done this; doing it again reports what it could not remove.
    Folder::load(&context.dirs.state)?.remove_all()?;
    context.output.result(
        &json!({ "unlinked": was_linked, "publish": published.as_ref().map(|path| path.to_string_lossy()) }),
        || match published.as_ref() {
            Some(folder) => context.output.paint(
                PLAIN,
                &format!(
                    "Unlinked. Our files in {} are removed; remove its project in t3code yourself.\n",
                    folder.display()
                ),
            ),
            None => "Nothing is published, and no t3code is linked.\n".to_owned(),
        },
    )
}
