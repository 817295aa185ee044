//! Pi and its fork oh-my-pi: `sessions/*/<time>_<id>.jsonl`, a tree of entries. Neither has a pid file or lock.

mod digest;
mod entries;
mod prompt;

use std::{
    io::{self, Read},
    path::{Path, PathBuf},
};

use self::entries::PiFormat;
use crate::{
    model::Reason,
    observation::{FileFacts, PaneQuirks, ParsedTitle},
    platform::files,
    providers::{
        home::Home,
        provider::{Provider, activity_from_open_calls},
        resume_flags::flag_value,
        running_work::{ToolRoles, running_work},
        setup::ReaderSetup,
    },
    transcript::{
        digest::Digest,
        history::History,
        log::{self, Unpacker},
        record::{JsonRecord, utf8_lossy},
    },
};

/// A session's header is its first or second line.
const HEADER_BYTES: u64 = 16 << 10;

pub fn reader(setup: &ReaderSetup) -> Box<dyn Provider> {
    let home = setup.home(setup.vars.path("PI_CODING_AGENT_DIR"), ".pi/agent");
    let flat = configured_folder(setup).or_else(|| folder_in_settings(setup, &home));
    Box::new(PiReader::<false>::new(setup, home, flat))
}

pub fn omp_reader(setup: &ReaderSetup) -> Box<dyn Provider> {
    let root = setup.vars.text("PI_CONFIG_DIR").unwrap_or_else(|| ".omp".to_owned());
    let home = setup.home(setup.vars.path("PI_CODING_AGENT_DIR"), &format!("{root}/agent"));
    Box::new(PiReader::<true>::new(setup, home, configured_folder(setup)))
}

fn configured_folder(setup: &ReaderSetup) -> Option<PathBuf> {
    setup.paths.store.clone().or_else(|| setup.vars.path("PI_CODING_AGENT_SESSION_DIR"))
}

fn folder_in_settings(setup: &ReaderSetup, home: &Home) -> Option<PathBuf> {
    let settings = home.read_small(&home.join("settings.json"))?;
    let written = PathBuf::from(JsonRecord::parse(&settings)?.first_text(&["sessionDir"])?);
    let folder = written.strip_prefix("~").map_or_else(|_| written.clone(), |rest| setup.user_home.join(rest));
    // A relative path depends on each project's directory, which we must not guess.
    folder.is_absolute().then_some(folder)
}

struct PiReader<const IS_OMP: bool> {
    home: Home,
    /// A folder that holds session files directly.
    flat_folder: Option<Home>,
    unpacker: Unpacker,
}

impl<const IS_OMP: bool> PiReader<IS_OMP> {
    fn new(setup: &ReaderSetup, home: Home, flat: Option<PathBuf>) -> Self {
        Self { home, flat_folder: flat.map(|folder| Home::new(folder, setup.kind)), unpacker: setup.unpacker.clone() }
    }
}

impl<const IS_OMP: bool> Provider for PiReader<IS_OMP> {
    fn home(&self) -> &Home {
        &self.home
    }

    fn pane_quirks(&self) -> PaneQuirks {
        PaneQuirks { is_held_by_bridge: true, has_permanent_bridge: true, ..PaneQuirks::default() }
    }

    fn home_variable(&self) -> &'static str {
        "PI_CODING_AGENT_DIR"
    }

    fn herdr_integration_path(&self) -> PathBuf {
        self.home.join("extensions").join(if IS_OMP { "herdr-omp-agent-state.ts" } else { "herdr-agent-state.ts" })
    }

    fn resume_command(&self, id: &str) -> String {
        if IS_OMP { format!("omp --resume={id}") } else { format!("pi --session {id}") }
    }

    fn resumed_session<'a>(&self, arguments: &[&'a str]) -> Option<&'a str> {
        flag_value(arguments, if IS_OMP { &["--resume", "-r", "--session"] } else { &["--session"] })
    }

    /// The title is `π - <name> - <folder>`, in which the name may be missing.
    fn parse_title(&self, title: &str, cwd: Option<&str>) -> Option<ParsedTitle> {
        if IS_OMP {
            return None;
        }
        let rest = title.strip_prefix("π - ")?;
        // A folder's name may hold the separator.
        let folder = cwd.and_then(|cwd| cwd.rsplit(['/', '\\']).next()).filter(|folder| rest.ends_with(folder));
        let name = match folder {
            Some(folder) => rest.strip_suffix(folder)?.strip_suffix(" - "),
            None => rest.rsplit_once(" - ").map(|(name, _)| name),
        };
        Some(ParsedTitle { name: name.map(str::to_owned), is_blocked: false })
    }

    fn is_session_file(&self, path: &Path, id: &str) -> bool {
        let mut start = Vec::new();
        let is_read =
            files::open_regular(path).and_then(|file| file.take(HEADER_BYTES).read_to_end(&mut start)).is_ok();
        let is_header = |record: JsonRecord| record.str("type") == "session" && record.str("id") == id;
        is_read && utf8_lossy(&start).lines().take(2).filter_map(JsonRecord::parse).any(is_header)
    }

    fn locate(&self, id: &str) -> Result<PathBuf, Reason> {
        let is_wanted = |path: &PathBuf| {
            let stem = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".jsonl"));
            stem.is_some_and(|stem| self.id_in_file_stem(stem) == id)
        };
        if let Some(flat) = &self.flat_folder {
            let found = flat.newest_file(flat.paths_in(flat.path().to_owned()).filter(is_wanted));
            if found != Err(Reason::NotFound) {
                return found;
            }
        }
        let projects = self.home.paths_in(self.home.join("sessions"));
        self.home.newest_file(projects.flat_map(|project| self.home.paths_in(project)).filter(is_wanted))
    }

    fn open(&self, _id: &str, path: &Path) -> io::Result<Box<dyn History>> {
        Ok(log::history(self.unpacker.open(path)?, PiFormat::<IS_OMP>))
    }

    fn update_digest(&self, _id: &str, path: &Path, digest: &mut Digest) -> io::Result<()> {
        log::catch_up(digest, self.unpacker.open(path)?, &PiFormat::<IS_OMP>)
    }

    fn id_in_file_stem<'a>(&self, file_stem: &'a str) -> &'a str {
        file_stem.split_once('_').map_or(file_stem, |(_time, id)| id)
    }

    /// A question may wait behind an earlier call, so only the oldest counts.
    fn add_facts(&self, id: &str, _holders: &[u32], digest: &Digest, facts: &mut FileFacts) {
        let oldest = digest.turn.calls.get(..1).unwrap_or_default();
        facts.activity = activity_from_open_calls(id, &digest.turn, oldest);
        facts.work = running_work(&digest.turn, &ToolRoles { subagent_tools: &["task"], task_id_argument: None }, None);
    }
}
