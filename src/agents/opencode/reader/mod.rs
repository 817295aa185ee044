//! OpenCode and its fork Kilo: one SQLite database, whose rows change in place. It holds credentials too, in tables
//! that we never name.

mod database;
mod history;
mod message;
mod session;
mod turn;
mod v1;
mod v2;

use std::{
    io,
    path::{Path, PathBuf},
};

use self::{history::Messages, session::Session};
use crate::{
    model::Reason,
    observation::{Caption, Facts, PaneQuirks},
    providers::{
        home::Home,
        provider::{Provider, activity_without_dialogs},
        resume_flags::flag_value,
        setup::Setup,
    },
    transcript::{
        digest::Digest,
        history::{History, reason_for},
    },
};

pub fn reader(setup: &Setup) -> Box<dyn Provider> {
    Box::new(OpenCode::new(setup, "opencode", "OPENCODE_DB", "plugins"))
}

pub fn kilo_reader(setup: &Setup) -> Box<dyn Provider> {
    Box::new(OpenCode::new(setup, "kilo", "KILO_DB", "plugin"))
}

struct OpenCode {
    /// The command, which also names its folders and its database.
    name: &'static str,
    home: Home,
    /// The database need not be in the home.
    folder: Home,
    database: PathBuf,
    plugins: PathBuf,
}

impl OpenCode {
    fn new(setup: &Setup, name: &'static str, database_variable: &str, plugins: &str) -> Self {
        let moved = setup.vars.path("XDG_DATA_HOME").map(|data| data.join(name));
        let home = setup.home(moved, &format!(".local/share/{name}"));
        let named = if setup.places.home.is_none() { setup.vars.text(database_variable) } else { None };
        let file_name = named.unwrap_or_else(|| format!("{name}.db"));
        let database = setup.places.store.clone().unwrap_or_else(|| home.join(file_name));
        let folder = Home::new(database.parent().unwrap_or(home.path()).to_owned(), setup.kind);
        let plugins = setup.user_home.join(".config").join(name).join(plugins);
        Self { name, home, folder, database, plugins }
    }
}

impl Provider for OpenCode {
    fn home(&self) -> &Home {
        &self.home
    }

    fn pane_quirks(&self) -> PaneQuirks {
        PaneQuirks { is_held_by_bridge: true, ..PaneQuirks::default() }
    }

    fn home_variable(&self) -> &'static str {
        "XDG_DATA_HOME"
    }

    fn herdr_integration(&self) -> PathBuf {
        self.plugins.join("herdr-agent-state.js")
    }

    fn resume_command(&self, id: &str) -> String {
        format!("{} --session {id}", self.name)
    }

    fn resumed_session<'a>(&self, arguments: &[&'a str]) -> Option<&'a str> {
        flag_value(arguments, &["--session", "-s"])
    }

    fn parse_title(&self, title: &str, _cwd: Option<&str>) -> Option<Caption> {
        Some(Caption { name: Some(title.strip_prefix("OC | ")?.to_owned()), is_blocked: false })
    }

    fn locate(&self, _id: &str) -> Result<PathBuf, Reason> {
        let path = self.folder.file(&self.database)?;
        if database::is_safe_to_open(&path) { Ok(path) } else { Err(Reason::Unreadable) }
    }

    fn confirm(&self, id: &str) -> Result<(), Reason> {
        Session::open(&self.locate(id)?, id).map(drop).map_err(|error| reason_for(&error))
    }

    fn open(&self, id: &str, path: &Path) -> io::Result<Box<dyn History>> {
        Ok(Box::new(Messages::new(Session::open(path, id)?)))
    }

    fn digest(&self, id: &str, path: &Path, digest: &mut Digest) -> io::Result<()> {
        let session = Session::open(path, id)?;
        digest.turn = turn::read(&session)?;
        if session.row.title.is_none() {
            digest.note_prompt(&session.first_prompt()?.unwrap_or_default());
        }
        digest.shared_writer = session.is_version_2();
        digest.title = session.row.title;
        digest.cwd = session.row.directory;
        digest.model = session.row.model;
        Ok(())
    }

    fn revision(&self, path: &Path) -> io::Result<String> {
        database::revision(path)
    }

    fn describe(&self, id: &str, _holders: &[u32], digest: &Digest, facts: &mut Facts) {
        facts.shared_writer = digest.shared_writer;
        facts.activity = activity_without_dialogs(id, &digest.turn, &digest.turn.calls);
    }
}
