//! The command line and the environment with which an agent is started.

use std::{
    io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{
    agents::{
        self,
        acting::{
            self,
            launch::{LaunchContext, ResumeRules, Variables},
        },
    },
    model::{ConversationPath, NativeId, Permissions},
};

/// These describe a terminal, so the agent gets its own pane's and not the caller's.
const PANE_VARIABLES: &str = "HERDR_ENV HERDR_PANE_ID HERDR_PANE_RUNTIME_ID HERDR_TAB_ID HERDR_WORKSPACE_ID HERDR_SESSION \
    HERDR_SOCKET_PATH HERDR_CLIENT_SOCKET_PATH TERM COLORTERM TERM_PROGRAM TMUX TMUX_PANE STY COLUMNS LINES PWD";

/// The content of a launch file. The environment may hold secrets.
#[derive(Serialize, Deserialize)]
pub struct LaunchSpec {
    pub path: ConversationPath,
    pub agent: String,
    pub cwd: PathBuf,
    pub model: Option<String>,
    pub permissions: Permissions,
    pub args: Vec<String>,
    /// `None` if the agent gets the login shell's variables.
    pub env: Option<Variables>,
    /// The variables with which that shell is started. Without them, the agent gets the pane's own.
    #[serde(default)]
    pub shell_env: Option<Variables>,
    #[serde(default)]
    pub resumes: Option<ResumedConversation>,
}

#[derive(Serialize, Deserialize)]
pub struct ResumedConversation {
    pub native_id: NativeId,
    /// The agent's home that has its transcript.
    pub home: PathBuf,
    /// It had to ask before it changed a file.
    pub asked_before_writing: bool,
}

pub fn search_path(variables: &Variables) -> Option<&str> {
    variables.iter().find(|(name, _)| name.eq_ignore_ascii_case("PATH")).map(|(_, path)| path.as_str())
}

/// The program that a command names, in the directories of a `PATH`.
pub fn find_program(command: &str, path: &str) -> Option<PathBuf> {
    let suffixes: &[&str] = if cfg!(windows) { &[".exe", ".cmd"] } else { &[""] };
    let named = |folder: PathBuf| suffixes.iter().map(move |suffix| folder.join(format!("{command}{suffix}")));
    std::env::split_paths(path).flat_map(named).find(|file| file.is_absolute() && file.is_file())
}

/// Returns `variables`, with those that describe a terminal taken from `pane`.
pub fn in_pane(mut variables: Variables, pane: &Variables) -> Variables {
    for name in PANE_VARIABLES.split_whitespace() {
        variables.remove(name);
        variables.extend(pane.get(name).map(|value| (name.to_owned(), value.clone())));
    }
    variables
}

impl LaunchSpec {
    pub fn resume(&self) -> Option<(&ResumedConversation, ResumeRules)> {
        self.resumes.as_ref().zip(acting::launch_rules(&self.agent).resume_rules())
    }

    /// `inherited` are the variables of the caller or of the login shell.
    pub fn variables(&self, inherited: Variables, pane: &Variables, user_home: &Path) -> Variables {
        let mut variables = in_pane(inherited, pane);
        for agent in agents::all() {
            // With these, the new agent would take itself for a part of the agent that called.
            for name in agent.command_variables.iter().chain(&agent.session_variable) {
                variables.remove(*name);
            }
            if let Some(name) = agent.approvals.skipping_variable
                && self.permissions == Permissions::Ask
            {
                variables.remove(name);
            }
        }
        let rules = acting::launch_rules(&self.agent);
        rules.set_variables(&mut variables, self.permissions, &self.args);
        if let Some((resumed, rules)) = self.resume() {
            rules.set_home(&mut variables, user_home, &resumed.home);
        }
        variables.insert("SPYGLASS_PATH".to_owned(), self.path.to_string());
        variables
    }

    /// This also writes any file of the bridge that the arguments name.
    pub fn arguments(&self, context: &LaunchContext) -> io::Result<Vec<String>> {
        let rules = acting::launch_rules(&self.agent);
        let mut words = Vec::new();
        let resume = self.resume();
        words.extend(resume.iter().flat_map(|(resumed, rules)| (rules.arguments)(&resumed.native_id)));
        if rules.gives_bridge() {
            words.extend(rules.bridge_arguments(context)?);
        }
        if resume.is_some_and(|(_, rules)| rules.save_permissions.is_some()) {
            return Ok(words);
        }
        words.extend(rules.permission_arguments(self.permissions, context).into_iter().map(str::to_owned));
        words.extend(self.model.iter().flat_map(|model| rules.model_arguments(model)));
        words.extend(self.args.iter().cloned());
        Ok(words)
    }
}
