//! What it takes to start one agent with its bridge, with nothing installed in its home.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    process::Command,
};

use super::install::write_if_changed;
use crate::{model::Permissions, platform::Dirs};

pub type Variables = BTreeMap<String, String>;

/// One start of one agent.
pub struct LaunchContext<'a> {
    pub dirs: &'a Dirs,
    pub variables: &'a Variables,
    pub cwd: &'a Path,
    /// The arguments that the caller of `run` gave.
    pub args: &'a [String],
    /// The caller has a command line. A device that starts a profile has none, and can give no arguments.
    pub is_from_terminal: bool,
    /// Where the bridge's files may be written. Every start of this agent shares the folder.
    pub bridge_folder: PathBuf,
    /// Where the agent's own server listens, if it has one.
    pub socket: PathBuf,
}

/// Saves permissions in the conversation of this id, with the agent's program, which has no arguments yet. Blocks.
pub type SavePermissions = fn(Command, &str, Permissions, &LaunchContext) -> io::Result<()>;

/// How an agent goes on with an ended conversation.
pub struct ResumeRules {
    /// The variable that moves the agent's home.
    pub home_variable: &'static str,
    /// The agent's home without that variable, below the user's.
    pub default_home: &'static str,
    /// The arguments that resume an id. They come before all others. With an unknown id the agent must fail.
    pub arguments: fn(&str) -> Vec<String>,
    /// Reads from a transcript the folder in which to resume it. With `None` that is the row's folder.
    pub read_folder: fn(&Path) -> Option<PathBuf>,
    /// For an agent that takes no flag for permissions when it resumes. It then gets none, and no other argument.
    pub save_permissions: Option<SavePermissions>,
}

impl ResumeRules {
    /// The home of an agent that is started with these variables.
    pub fn home(&self, variables: &Variables, user_home: &Path) -> PathBuf {
        let moved = variables.get(self.home_variable).filter(|value| !value.is_empty());
        moved.map_or_else(|| user_home.join(self.default_home), PathBuf::from)
    }

    /// The variable is set only where it must be, because it can also move files that are otherwise beside the home.
    pub fn set_home(&self, variables: &mut Variables, user_home: &Path, home: &Path) {
        if self.home(variables, user_home) != home {
            variables.remove(self.home_variable);
        }
        if self.home(variables, user_home) != home {
            variables.insert(self.home_variable.to_owned(), home.display().to_string());
        }
    }
}

pub trait LaunchRules: Sync {
    /// Whether the agent gets its bridge on this system. If not, it gets no server and no bridge arguments.
    fn gives_bridge(&self) -> bool {
        true
    }

    fn set_variables(&self, _variables: &mut Variables, _permissions: Permissions, _args: &[String]) {}

    /// The arguments for a server that must listen on `context.socket` before the agent starts.
    fn server_arguments(&self, _context: &LaunchContext) -> Option<Vec<String>> {
        None
    }

    /// The arguments that give the agent its bridge. This also writes any file that they name.
    fn bridge_arguments(&self, context: &LaunchContext) -> io::Result<Vec<String>>;

    /// The name is in one word with its flag, so that it cannot be taken for a flag of its own.
    fn model_arguments(&self, model: &str) -> Vec<String> {
        vec![format!("--model={model}")]
    }

    fn permission_arguments(&self, permissions: Permissions, context: &LaunchContext) -> Vec<&'static str>;

    /// `None` if we cannot show that no process holds one of this agent's conversations.
    fn resume_rules(&self) -> Option<ResumeRules> {
        None
    }

    /// For an agent that changes the files of its folder unasked, the flag that makes it ask first.
    fn read_only_flag(&self) -> Option<&'static str> {
        None
    }

    /// Fails if our bridge would make the agent run a repository's code that nobody has agreed to.
    fn check_repository(&self, _context: &LaunchContext) -> io::Result<()> {
        Ok(())
    }
}

/// For an agent whose flags we do not know. It gets no bridge, and no flag but the usual one for a model.
pub struct PlainLaunch;

impl LaunchRules for PlainLaunch {
    fn gives_bridge(&self) -> bool {
        false
    }

    fn bridge_arguments(&self, _context: &LaunchContext) -> io::Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn permission_arguments(&self, _permissions: Permissions, _context: &LaunchContext) -> Vec<&'static str> {
        Vec::new()
    }
}

/// Whether the arguments have one of these flags, alone or joined to its value, as in `--flag=value` and `-fvalue`.
pub fn has_flag(args: &[String], flags: &[&str]) -> bool {
    let is_given = |word: &str, flag: &str| {
        let is_short = !flag.starts_with("--");
        word.strip_prefix(flag).is_some_and(|rest| is_short || rest.is_empty() || rest.starts_with('='))
    };
    args.iter().any(|word| flags.iter().any(|flag| is_given(word, flag)))
}

impl LaunchContext<'_> {
    /// The agent's home, which is `default` below the user's home unless `variable` moves it.
    pub fn agent_home(&self, variable: &str, default: &str) -> PathBuf {
        self.variables.get(variable).map_or_else(|| self.dirs.home.join(default), PathBuf::from)
    }

    /// Writes the files into the bridge's folder, and returns the flag that loads the folder as a plugin.
    pub fn write_plugin(&self, files: Vec<(&str, String)>) -> io::Result<String> {
        for (name, text) in files {
            write_if_changed(&self.bridge_folder.join(name), &text).map_err(io::Error::other)?;
        }
        Ok(format!("--plugin-dir={}", self.bridge_folder.display()))
    }
}
