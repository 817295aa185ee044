//! Pi: `sessions/*/<time>_<id>.jsonl`, a tree of entries. It has no approval dialog, pid file or lock.

use std::{
    io,
    path::{Path, PathBuf},
};

use super::{
    Provider, Setup,
    digest::{Digest, update},
    entries::{COMPACTED, INTERRUPTED, Sink},
    history::History,
    home::Home,
    log::{
        self, Context, Format, Standing, Unpacker,
        tree::{self, Link, Parent, Part},
    },
    record::Record,
};
use crate::model::{Reason, Role};

pub fn reader(setup: &Setup) -> Box<dyn Provider> {
    let home = setup.home(setup.vars.path("PI_CODING_AGENT_DIR"), ".pi/agent");
    let from_settings = || {
        let folder =
            PathBuf::from(Record::parse(&home.read_small(&home.join("settings.json"))?)?.first(&["sessionDir"])?);
        // A relative one is relative to each project, which we must not guess.
        Some(folder.strip_prefix("~").map_or(folder.clone(), |rest| setup.user_home.join(rest)))
            .filter(|folder| folder.is_absolute())
    };
    let flat =
        setup.places.store.clone().or_else(|| setup.vars.path("PI_CODING_AGENT_SESSION_DIR")).or_else(from_settings);
    Box::new(Pi { flat: flat.map(|folder| Home::new(folder, setup.kind)), home, unpacker: setup.unpacker.clone() })
}

struct Pi {
    home: Home,
    /// A folder that holds session files directly.
    flat: Option<Home>,
    unpacker: Unpacker,
}

impl Provider for Pi {
    fn home(&self) -> &Home {
        &self.home
    }

    fn herdr_integration(&self) -> PathBuf {
        self.home.join("extensions").join("herdr-agent-state.ts")
    }

    fn resume_command(&self, id: &str) -> String {
        format!("pi --session {id}")
    }

    fn locate(&self, id: &str) -> Result<PathBuf, Reason> {
        let is_wanted = |path: &PathBuf| {
            path.file_name()
                .and_then(|name| name.to_str()?.strip_suffix(".jsonl"))
                .is_some_and(|stem| self.id_in(stem) == id)
        };
        let flat = self.flat.as_ref().map(|flat| flat.newest(flat.paths_in(flat.path().to_owned()).filter(is_wanted)));
        let projects =
            || self.home.paths_in(self.home.join("sessions")).flat_map(|project| self.home.paths_in(project));
        flat.filter(|found| *found != Err(Reason::NotFound))
            .unwrap_or_else(|| self.home.newest(projects().filter(is_wanted)))
    }

    fn open(&self, _id: &str, path: &Path) -> io::Result<Box<dyn History>> {
        Ok(log::history(self.unpacker.open(path)?, Entries))
    }

    fn digest(&self, _id: &str, path: &Path, digest: &mut Digest) -> io::Result<()> {
        digest.catch_up(self.unpacker.open(path)?, absorb)
    }

    fn id_in<'a>(&self, file_stem: &'a str) -> &'a str {
        file_stem.split_once('_').map_or(file_stem, |(_time, id)| id)
    }
}

struct Entries;

impl Format for Entries {
    const ID: &str = "id";

    fn knows(&self, record: &Record) -> bool {
        matches!(&*record.str("type"), "session" | "message" | "model_change" | "thinking_level_change" | "compaction")
    }

    fn standing(&self, record: &Record, context: &mut Context) -> io::Result<Standing> {
        match link(record) {
            Some(found) => tree::standing(found, link, context),
            // The first format had no links.
            None if self.knows(record) && record.str("type") != "session" => Ok(Standing::Live),
            None => Ok(Standing::Hidden),
        }
    }

    fn entries(&self, record: &Record, _: &mut Context, sink: &mut Sink) -> io::Result<()> {
        match &*record.str("type") {
            "message" => message_entries(&record.child("message"), sink),
            "compaction" => sink.notice(COMPACTED),
            _ => {}
        }
        Ok(())
    }

    fn lacks_start(&self, state: &str) -> bool {
        tree::lacks_start(state)
    }
}

/// Pi keeps parallel calls on the branch, so whatever hangs off it was undone.
fn link<'a>(record: &Record<'a>) -> Option<Link<'a>> {
    record.raw("parentId")?;
    Some(Link { id: record.text("id")?, parent: Parent::in_field(record, "parentId"), part: Part::Prompt })
}

fn message_entries(message: &Record, sink: &mut Sink) {
    match &*message.str("role") {
        "user" => sink.message(Role::User, &message.content("content")),
        "toolResult" => {
            sink.tool_result(&message.str("toolName"), &message.str("toolCallId"), &message.content("content"))
        }
        "bashExecution" => sink.shell_escape(&message.str("command")),
        "assistant" => {
            for block in message.items("content") {
                match &*block.str("type") {
                    "text" => sink.message(Role::Assistant, &block.str("text")),
                    "thinking" => sink.reasoning(&block.str("thinking")),
                    "toolCall" => {
                        sink.tool_call(&block.str("name"), &block.str("id"), block.raw("arguments").unwrap_or_default())
                    }
                    _ => {}
                }
            }
            match &*message.str("stopReason") {
                "aborted" => sink.notice(INTERRUPTED),
                "error" => sink.error(&message.str("errorMessage")),
                _ => {}
            }
        }
        _ => {}
    }
}

fn absorb(digest: &mut Digest, record: &Record) {
    match &*record.str("type") {
        "session" => update(&mut digest.cwd, record.first(&["cwd"])),
        "session_info" => update(&mut digest.chosen_title, record.first(&["name"])),
        "model_change" => update(&mut digest.model, record.first(&["modelId"])),
        "message" => {
            let message = record.child("message");
            update(&mut digest.model, message.first(&["model"]));
            if message.str("role") == "user" {
                digest.note_prompt(&message.content("content"));
            }
        }
        _ => {}
    }
}
