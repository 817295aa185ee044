//! OpenCode and its fork Kilo: one SQLite database, whose rows change in place. It holds credentials too, in tables
//! that we never name.

mod database;
mod history;
mod message;
mod session;
mod turn;
mod usage;
mod v1;
mod v2;

use std::{
    io,
    path::{Path, PathBuf},
};

use self::{history::SessionHistory, session::DatabaseSession};
use crate::{
    model::Reason,
    observation::{FileFacts, PaneQuirks, ParsedTitle},
    providers::{
        home::Home,
        provider::{Provider, activity_from_open_calls},
        resume_flags::flag_value,
        running_work::{ToolRoles, running_work},
        setup::ReaderSetup,
    },
    transcript::{
        digest::Digest,
        history::{History, reason_for},
    },
};

pub fn reader(setup: &ReaderSetup) -> Box<dyn Provider> {
    Box::new(OpenCodeReader::new(setup, "opencode", "OPENCODE_DB", "plugins"))
}

pub fn kilo_reader(setup: &ReaderSetup) -> Box<dyn Provider> {
    Box::new(OpenCodeReader::new(setup, "kilo", "KILO_DB", "plugin"))
}

struct OpenCodeReader {
    /// The command, which also names its folders and its database.
    name: &'static str,
    home: Home,
    /// The database need not be in the home.
    database_folder: Home,
    database: PathBuf,
    plugins: PathBuf,
}

impl OpenCodeReader {
    fn new(setup: &ReaderSetup, name: &'static str, database_variable: &str, plugins: &str) -> Self {
        let moved = setup.vars.path("XDG_DATA_HOME").map(|data| data.join(name));
        let home = setup.home(moved, &format!(".local/share/{name}"));
        let named = if setup.paths.home.is_none() { setup.vars.text(database_variable) } else { None };
        let file_name = named.unwrap_or_else(|| format!("{name}.db"));
        let database = setup.paths.store.clone().unwrap_or_else(|| home.join(file_name));
        let folder = Home::new(database.parent().unwrap_or(home.path()).to_owned(), setup.kind);
        let plugins = setup.user_home.join(".config").join(name).join(plugins);
        Self { name, home, database_folder: folder, database, plugins }
    }
}

impl Provider for OpenCodeReader {
    fn home(&self) -> &Home {
        &self.home
    }

    fn pane_quirks(&self) -> PaneQuirks {
        PaneQuirks { is_held_by_bridge: true, ..PaneQuirks::default() }
    }

    fn home_variable(&self) -> &'static str {
        "XDG_DATA_HOME"
    }

    fn herdr_integration_path(&self) -> PathBuf {
        self.plugins.join("herdr-agent-state.js")
    }

    fn resume_command(&self, id: &str) -> String {
        format!("{} --session {id}", self.name)
    }

    fn resumed_session<'a>(&self, arguments: &[&'a str]) -> Option<&'a str> {
        flag_value(arguments, &["--session", "-s"])
    }

    fn parse_title(&self, title: &str, _cwd: Option<&str>) -> Option<ParsedTitle> {
        Some(ParsedTitle { name: Some(title.strip_prefix("OC | ")?.to_owned()), is_blocked: false })
    }

    fn locate(&self, _id: &str) -> Result<PathBuf, Reason> {
        let path = self.database_folder.resolve_file(&self.database)?;
        if database::is_safe_to_open(&path) { Ok(path) } else { Err(Reason::Unreadable) }
    }

    fn check_exists(&self, id: &str) -> Result<(), Reason> {
        DatabaseSession::open(&self.locate(id)?, id).map(drop).map_err(|error| reason_for(&error))
    }

    fn open(&self, id: &str, path: &Path) -> io::Result<Box<dyn History>> {
        Ok(Box::new(SessionHistory::new(DatabaseSession::open(path, id)?)))
    }

    fn update_digest(&self, id: &str, path: &Path, digest: &mut Digest) -> io::Result<()> {
        let session = DatabaseSession::open(path, id)?;
        digest.turn = turn::read(&session)?;
        digest.usage.context = usage::read_context(&session)?;
        if session.row.title.is_none() {
            digest.note_prompt(&session.first_prompt()?.unwrap_or_default());
        }
        digest.has_shared_writer = session.is_version_2();
        digest.title = session.row.title;
        digest.cwd = session.row.directory;
        digest.model = session.row.model;
        Ok(())
    }

    fn revision(&self, path: &Path) -> io::Result<String> {
        database::revision(path)
    }

    fn add_facts(&self, id: &str, _holders: &[u32], digest: &Digest, facts: &mut FileFacts) {
        facts.has_shared_writer = digest.has_shared_writer;
        facts.activity = activity_from_open_calls(id, &digest.turn, &digest.turn.calls);
        let roles = ToolRoles { subagent_tools: &["task", "subagent"], task_id_argument: None };
        facts.work = running_work(&digest.turn, &roles, None);
    }
}
