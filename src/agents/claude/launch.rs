//! Starting Claude Code with its bridge.

use std::{
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use super::bridge::plugin;
use crate::{
    agents::acting::launch::{LaunchContext, LaunchRules, ResumeRules},
    model::Permissions,
    platform::files,
    transcript::record::JsonRecord,
};

const HOME_VARIABLE: &str = "CLAUDE_CONFIG_DIR";
const DEFAULT_HOME: &str = ".claude";
/// How much of a transcript is searched for its first folder.
const MAX_SEARCHED_BYTES: u64 = 16 << 20;

pub struct ClaudeLaunch;

/// A row's folder follows the `cd` of the agent's commands, but its project and settings are where it was started.
fn first_folder(transcript: &Path) -> Option<PathBuf> {
    let start = BufReader::new(files::open_regular(transcript).ok()?.take(MAX_SEARCHED_BYTES));
    let folder = start.lines().map_while(Result::ok).find_map(|line| JsonRecord::parse(&line)?.first_text(&["cwd"]));
    folder.map(PathBuf::from)
}

impl LaunchRules for ClaudeLaunch {
    fn bridge_arguments(&self, context: &LaunchContext) -> io::Result<Vec<String>> {
        let installed = context.agent_home(HOME_VARIABLE, DEFAULT_HOME).join("skills").join(plugin::NAME);
        if installed.exists() {
            return Ok(Vec::new());
        }
        Ok(vec![context.write_plugin(plugin::files(context.dirs))?])
    }

    fn permission_arguments(&self, permissions: Permissions, _context: &LaunchContext) -> Vec<&'static str> {
        match permissions {
            Permissions::Ask => vec!["--permission-mode=manual"],
            Permissions::Inherit => Vec::new(),
            Permissions::Bypass => vec!["--dangerously-skip-permissions"],
        }
    }

    fn resume_rules(&self) -> Option<ResumeRules> {
        Some(ResumeRules {
            home_variable: HOME_VARIABLE,
            default_home: DEFAULT_HOME,
            arguments: |id| vec!["--resume".to_owned(), id.to_owned()],
            read_folder: first_folder,
            save_permissions: None,
        })
    }
}
