//! The command line and the environment with which an agent is started.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{
    bridge::files::{CLAUDE_PLUGIN, claude_plugin, copilot_extension},
    model::{ConversationPath, Permissions},
    platform::{
        Dirs,
        files::{self, Survive},
    },
    providers::copilot_extensions::{INSTALLED_BRIDGE, PLUGIN_BRIDGE_ID, Unagreed, trust_argument},
};

pub type Environment = BTreeMap<String, String>;

/// These describe a terminal, so the agent gets its own pane's and not the caller's.
const OF_THE_PANE: &str = "HERDR_ENV HERDR_PANE_ID HERDR_PANE_RUNTIME_ID HERDR_TAB_ID HERDR_WORKSPACE_ID HERDR_SESSION \
    HERDR_SOCKET_PATH HERDR_CLIENT_SOCKET_PATH TERM COLORTERM TERM_PROGRAM TMUX TMUX_PANE STY COLUMNS LINES PWD";
/// With these the agent would take itself for a part of the agent that called.
const OF_THE_CALLER: &str = "CLAUDECODE CLAUDE_PID CLAUDE_CODE_ENTRYPOINT CLAUDE_CODE_SESSION_ID CLAUDE_CODE_SSE_PORT \
    CLAUDE_CODE_CHILD_SESSION CLAUDE_CODE_MESSAGING_SOCKET CODEX_THREAD_ID CODEX_SESSION_ID COPILOT_CLI \
    COPILOT_AGENT_SESSION_ID COPILOT_LOADER_PID";
/// With these tools, which the flag for our bridge adds, the model could write an extension and run it unapproved.
const NO_EXTENSION_TOOLS: &str = "--excluded-tools=extensions_manage,extensions_reload";

/// The content of a launch file. The environment may hold secrets.
#[derive(Serialize, Deserialize)]
pub struct Recipe {
    pub path: ConversationPath,
    pub agent: String,
    pub cwd: PathBuf,
    pub model: Option<String>,
    pub permissions: Permissions,
    pub args: Vec<String>,
    /// `None` for the pane's own.
    pub env: Option<Environment>,
}

/// Whether we know the agent's flags, and start it with a bridge.
pub fn is_bridged(agent: &str) -> bool {
    matches!(agent, "copilot" | "claude") || (agent == "codex" && cfg!(unix))
}

/// The program that a command names, in the directories of a `PATH`.
pub fn find_program(command: &str, path: &str) -> Option<PathBuf> {
    let suffixes: &[&str] = if cfg!(windows) { &[".exe", ".cmd"] } else { &[""] };
    let named = |folder: PathBuf| suffixes.iter().map(move |suffix| folder.join(format!("{command}{suffix}")));
    std::env::split_paths(path).flat_map(named).find(|file| file.is_absolute() && file.is_file())
}

impl Recipe {
    pub fn environment(&self, pane: &Environment) -> Environment {
        let mut env = self.env.as_ref().unwrap_or(pane).clone();
        for name in OF_THE_PANE.split_whitespace().chain(OF_THE_CALLER.split_whitespace()) {
            env.remove(name);
        }
        for name in OF_THE_PANE.split_whitespace() {
            env.extend(pane.get(name).map(|value| (name.to_owned(), value.clone())));
        }
        if self.permissions == Permissions::Ask {
            env.remove("COPILOT_ALLOW_ALL");
        }
        if self.agent == "copilot" {
            let flags = env.entry("COPILOT_CLI_ENABLED_FEATURE_FLAGS".to_owned()).or_default();
            *flags = flags.split_terminator(',').chain(["EXTENSIONS"]).collect::<Vec<_>>().join(",");
        }
        env.insert("SPYGLASS_PATH".to_owned(), self.path.to_string());
        env
    }

    /// Also writes the bridge's files, unless `control enable` has put them in the agent's home.
    pub fn arguments(&self, dirs: &Dirs, env: &Environment) -> io::Result<Vec<String>> {
        let plugin = dirs.state.join("managed").join(&self.agent);
        let mut words: Vec<String> = Vec::new();
        match self.agent.as_str() {
            "copilot" if copilot_home(dirs, env).join(INSTALLED_BRIDGE).exists() => {
                words.push(trust_argument("user:spyglass"));
            }
            "copilot" => {
                let manifest = ("plugin.json", r#"{"name":"spyglass"}"#.to_owned());
                let extension = ("extensions/spyglass/extension.mjs", copilot_extension(dirs));
                words.push(load_plugin(&plugin, vec![manifest, extension])?);
                words.push(trust_argument(PLUGIN_BRIDGE_ID));
            }
            "claude" if !claude_home(dirs, env).join("skills").join(CLAUDE_PLUGIN).exists() => {
                words.push(load_plugin(&plugin, claude_plugin(dirs))?);
            }
            _ => {}
        }
        if self.agent == "copilot" {
            words.push(NO_EXTENSION_TOOLS.to_owned());
        }
        words.extend(self.permission_flag().map(str::to_owned));
        words.extend(self.model.iter().map(|model| format!("--model={model}")));
        words.extend(self.args.iter().cloned());
        Ok(words)
    }

    /// Fails if our bridge would make the agent run a repository's code that nobody has agreed to.
    ///
    /// The agreement is one of the agent's own arguments, since an agent that must ask for approvals may give none.
    pub fn check_repository(&self, dirs: &Dirs, env: &Environment) -> io::Result<()> {
        if self.agent != "copilot" {
            return Ok(());
        }
        let home = copilot_home(dirs, env);
        match Unagreed::find(&home, &self.cwd, &self.args) {
            Some(extensions) => Err(io::Error::other(extensions.refusal(&home))),
            None => Ok(()),
        }
    }

    fn permission_flag(&self) -> Option<&'static str> {
        match (self.agent.as_str(), self.permissions) {
            ("copilot", Permissions::Bypass) => Some("--allow-all"),
            ("claude", Permissions::Ask) => Some("--permission-mode=manual"),
            ("claude", Permissions::Bypass) => Some("--dangerously-skip-permissions"),
            ("codex", Permissions::Ask) => Some("--ask-for-approval=on-request"),
            ("codex", Permissions::Bypass) => Some("--dangerously-bypass-approvals-and-sandbox"),
            _ => None,
        }
    }
}

fn copilot_home(dirs: &Dirs, env: &Environment) -> PathBuf {
    env.get("COPILOT_HOME").map_or_else(|| dirs.home.join(".copilot"), PathBuf::from)
}

fn claude_home(dirs: &Dirs, env: &Environment) -> PathBuf {
    env.get("CLAUDE_CONFIG_DIR").map_or_else(|| dirs.home.join(".claude"), PathBuf::from)
}

/// Returns the flag that loads it. A file that is rewritten would make running agents reload it.
fn load_plugin(folder: &Path, contents: Vec<(&str, String)>) -> io::Result<String> {
    for (name, text) in contents {
        let path = folder.join(name);
        if std::fs::read_to_string(&path).ok().as_ref() != Some(&text) {
            files::create_parent(&path)?;
            files::replace(&path, text.as_bytes(), Survive::Crash)?;
        }
    }
    Ok(format!("--plugin-dir={}", folder.display()))
}
