//! Codex: `sessions/Y/M/D/rollout-<time>-<id>[_<segment>].jsonl[.zst]`. A rewind or fork starts a new file
//! that names the part of an older one on which it builds.

use std::{
    io,
    ops::ControlFlow::{Break, Continue},
    path::{Path, PathBuf},
    rc::Rc,
};

use super::{
    Provider, Setup,
    digest::{Digest, update},
    entries::{COMPACTED, INTERRUPTED, Sink},
    history::History,
    home::Home,
    is_valid_id,
    log::{self, Context, Format, Lines, Log, Standing, Unpacker},
    record::{Line, Record, lossy},
};
use crate::model::{Facts, Reason, Role};

/// How many files one history may span. Also ends a cycle.
const MAX_FILES: usize = 200;
/// How far apart the two records of one message, or a summary and its compaction, can be.
const NEARBY_LINES: usize = 24;
/// Year, month and day.
const FOLDER_DEPTH: u8 = 3;

pub fn reader(setup: &Setup) -> Box<dyn Provider> {
    Box::new(Codex { home: setup.home(setup.vars.path("CODEX_HOME"), ".codex"), unpacker: setup.unpacker.clone() })
}

struct Codex {
    home: Home,
    unpacker: Unpacker,
}

/// The part of a rollout's name between `rollout-` and the extension.
fn stem(name: &str) -> Option<&str> {
    name.strip_suffix(".zst").unwrap_or(name).strip_suffix(".jsonl")?.strip_prefix("rollout-")
}

fn ends_with_id(text: &str, id: &str) -> bool {
    text.strip_suffix(id).is_some_and(|rest| rest.ends_with(['-', '_']))
}

impl Codex {
    fn find(&self, is_wanted: &dyn Fn(&str) -> bool) -> Result<PathBuf, Reason> {
        let found = ["sessions", "archived_sessions"]
            .iter()
            .find_map(|root| self.newest_in(&self.home.join(root), FOLDER_DEPTH, is_wanted));
        self.home.file(&found.ok_or(Reason::NotFound)?)
    }

    /// Names sort by time, so the search usually ends in today's folder.
    fn newest_in(&self, folder: &Path, depth: u8, is_wanted: &dyn Fn(&str) -> bool) -> Option<PathBuf> {
        let (mut folders, files): (Vec<String>, Vec<String>) =
            self.home.names_in(folder).partition(|name| name.bytes().all(|byte| byte.is_ascii_digit()));
        folders.sort_unstable();
        let deeper = folders
            .iter()
            .rev()
            .filter(|_| depth > 0)
            .find_map(|name| self.newest_in(&folder.join(name), depth - 1, is_wanted));
        // While both exist, the plain file is the one that may still grow.
        let here = || {
            files
                .iter()
                .filter(|name| stem(name).is_some_and(is_wanted))
                .max_by_key(|name| (stem(name), !name.ends_with(".zst")))
        };
        deeper.or_else(|| here().map(|name| folder.join(name)))
    }

    /// The whole history that ends in `path`.
    fn chain(&self, path: &Path) -> io::Result<(Log, Rollout)> {
        let mut header = Header::of(&mut Lines::new(Rc::new(self.unpacker.open(path)?)))?;
        let mut log = self.unpacker.open(path)?;
        let mut format = Rollout { prompts_are_events: header.is_paginated, lacks_start: false };
        let mut seen = vec![path.to_owned()];
        while let Some(base) = header.base {
            let found = self.find(&|stem| is_valid_id(&base.thread_id) && ends_with_id(stem, &base.thread_id)).ok();
            let older = found.filter(|path| !seen.contains(path) && seen.len() < MAX_FILES).and_then(|path| {
                seen.push(path.clone());
                self.unpacker.open(&path).ok()
            });
            let Some(older) = older else {
                format.lacks_start = true;
                break;
            };
            let mut lines = Lines::new(Rc::new(older));
            // An editor may have dropped the last newline.
            format.lacks_start |= lines.len() + 1 < base.end_offset;
            let end = base.end_in(&mut lines)?;
            log.prepend(lines.log(), end);
            header = Header::of(&mut lines)?;
            format.prompts_are_events &= header.is_paginated;
        }
        Ok((log, format))
    }
}

#[derive(Default)]
struct Header {
    is_paginated: bool,
    base: Option<Base>,
}

struct Base {
    thread_id: String,
    end_offset: u64,
    end_ordinal: Option<u64>,
}

/// Applies `read` to the first record of the line at `start`, and says where the next line starts.
fn record_at<T>(lines: &mut Lines, start: u64, read: impl FnOnce(&Record) -> T) -> io::Result<Option<(T, u64)>> {
    let Some(span) = lines.line_at(start)? else { return Ok(None) };
    let bytes = lines.bytes(span)?;
    Ok(Some((
        read(Line::parse(&lossy(&bytes), span.terminated).records.first().unwrap_or(&Record::default())),
        span.next(),
    )))
}

impl Header {
    fn of(lines: &mut Lines) -> io::Result<Self> {
        let read = |record: &Record| {
            let meta = record.child("payload");
            let base = meta.child("history_base");
            let named = base.first(&["thread_id"]).zip(base.number("end_byte_offset"));
            let base = named.map(|(thread_id, end_offset)| Base {
                thread_id,
                end_offset,
                end_ordinal: base.number("end_ordinal_exclusive"),
            });
            record.has("type").then_some(Self { is_paginated: meta.has("history_mode"), base })
        };
        let mut start = 0;
        for _ in 0..NEARBY_LINES {
            match record_at(lines, start, read)? {
                Some((Some(header), _)) => return Ok(header),
                Some((None, next)) => start = next,
                None => break,
            }
        }
        Ok(Self::default())
    }
}

impl Base {
    /// The recorded offset falls short in a file that was saved again with CRLF or blank lines; the ordinals do not.
    fn end_in(&self, lines: &mut Lines) -> io::Result<u64> {
        let mut end = lines.line_around(self.end_offset)?.map_or(lines.len(), |span| span.start);
        let Some(limit) = self.end_ordinal else { return Ok(end) };
        let mut start = end;
        while let Some((ordinal, next)) = record_at(lines, start, |record| record.number("ordinal"))? {
            match ordinal {
                Some(ordinal) if ordinal >= limit => break,
                Some(_) => end = next,
                None if next - end > 1 << 20 => break,
                None => {}
            }
            start = next;
        }
        Ok(end)
    }
}

impl Provider for Codex {
    fn home(&self) -> &Home {
        &self.home
    }

    fn herdr_integration(&self) -> PathBuf {
        self.home.join(crate::platform::HERDR_HOOK_SCRIPT)
    }

    fn resume_command(&self, id: &str) -> String {
        format!("codex resume {id}")
    }

    fn locate(&self, id: &str) -> Result<PathBuf, Reason> {
        self.find(&|stem| {
            ends_with_id(stem, id) && !stem.contains('_')
                || stem.rsplit_once('_').is_some_and(|(first, _)| ends_with_id(first, id))
        })
    }

    fn open(&self, _id: &str, path: &Path) -> io::Result<Box<dyn History>> {
        self.chain(path).map(|(log, format)| log::history(log, format))
    }

    fn digest(&self, _id: &str, path: &Path, digest: &mut Digest) -> io::Result<()> {
        digest.catch_up(self.chain(path)?.0, absorb)
    }

    fn id_in<'a>(&self, file_stem: &'a str) -> &'a str {
        let after_time = file_stem.get("rollout-2026-01-01T00-00-00-".len()..).unwrap_or(file_stem);
        after_time.split('_').next().unwrap_or(after_time)
    }

    /// The writer is a daemon that outlives the pane, and its lock does not name a conversation's owner.
    fn describe(&self, _id: &str, _holders: &[u32], _digest: &Digest, facts: &mut Facts) {
        facts.shared_writer = true;
    }
}

/// A record's payload, and its kind as `<record type>/<payload type>`.
fn unwrap_payload<'a, T>(record: &Record<'a>, read: impl FnOnce(&str, &str, &Record<'a>) -> T) -> T {
    match record.has("payload") {
        true => {
            let payload = record.child("payload");
            read(&record.str("type"), &payload.str("type"), &payload)
        }
        // The oldest files hold bare response items.
        false => read("response_item", &record.str("type"), record),
    }
}

/// A message as one record holds it. Most are recorded twice: as an event, and as a response item.
struct Said {
    role: Role,
    text: String,
    is_event: bool,
}

fn is_injected(text: &str) -> bool {
    let text = text.trim();
    (text.starts_with('<') && text.ends_with('>')) || text.starts_with("# AGENTS.md instructions")
}

fn said(record: &Record) -> Option<Said> {
    let (role, text, is_event) = unwrap_payload(record, |outer, inner, payload| match (outer, inner) {
        ("event_msg", "user_message") => Some((Role::User, payload.content("message"), true)),
        ("event_msg", "agent_message") => Some((Role::Assistant, payload.content("message"), true)),
        ("event_msg", "item_completed") => {
            let item = payload.child("item");
            let role = [("UserMessage", Role::User), ("AgentMessage", Role::Assistant)]
                .into_iter()
                .find(|(name, _)| item.str("type") == *name)?
                .1;
            Some((role, item.content("content"), true))
        }
        ("response_item", "message") => match &*payload.str("role") {
            "assistant" => Some((Role::Assistant, payload.content("content"), false)),
            "user" => {
                let typed: Vec<_> = payload
                    .texts("content")
                    .into_iter()
                    .filter(|text| !is_injected(text) && text != "[image]")
                    .collect();
                Some((Role::User, typed.join("\n"), false))
            }
            _ => None,
        },
        _ => None,
    })?;
    (!text.trim().is_empty()).then_some(Said { role, text, is_event })
}

/// No pair of records of one message lies across one of these.
fn is_boundary(record: &Record) -> bool {
    unwrap_payload(record, |_, inner, _| {
        matches!(inner, "task_started" | "task_complete" | "turn_aborted") || inner.ends_with("call_output")
    })
}

struct Rollout {
    /// Every typed prompt has an event, so a user's response item is either its twin or injected.
    prompts_are_events: bool,
    lacks_start: bool,
}

impl Rollout {
    fn candidate(&self, record: &Record) -> Option<Said> {
        said(record).filter(|said| said.is_event || said.role != Role::User || !self.prompts_are_events)
    }

    /// The first-written record of a message counts, so a follower never gets it twice.
    fn message(&self, record: &Record, context: &mut Context) -> io::Result<Option<Said>> {
        let Some(this) = self.candidate(record) else { return Ok(None) };
        let mut unpaired_twins = 0;
        let count_twins = |older: &Record| match self.candidate(older) {
            Some(other) if other.role != this.role => Break(()),
            Some(other) if other.text.contains(this.text.trim()) || this.text.contains(other.text.trim()) => {
                unpaired_twins += if other.is_event == this.is_event { -1 } else { 1 };
                Continue(())
            }
            _ if is_boundary(older) => Break(()),
            _ => Continue(()),
        };
        context.older(NEARBY_LINES, |_| true, count_twins)?;
        if unpaired_twins > 0 {
            return Ok(None);
        }
        let is_summary = this.role == Role::Assistant && !this.is_event && is_summary(context)?;
        Ok((!is_summary).then_some(this))
    }
}

/// Whether an answer that has no event is the summary for a compaction.
fn is_summary(context: &mut Context) -> io::Result<bool> {
    let find_compaction = |newer: &Record| match newer.str("type") == "compacted" {
        false if said(newer).is_none() && !is_boundary(newer) => Continue(()),
        is_compaction => Break(is_compaction),
    };
    if let Some(is_compaction) = context.newer(NEARBY_LINES, find_compaction)? {
        return Ok(is_compaction);
    }
    // Nothing that tells is written yet. But `/compact` has a turn of its own, with no prompt in it.
    let find_bare_turn = |older: &Record| match &*older.child("payload").str("type") {
        "task_started" => Break(true),
        "token_count" | "reasoning" => Continue(()),
        _ => Break(false),
    };
    Ok(context.older(NEARBY_LINES, |_| true, find_bare_turn)? == Some(true))
}

impl Format for Rollout {
    // Few records have one, and twins share it.
    const ID: &str = "";

    fn knows(&self, record: &Record) -> bool {
        let is_known = matches!(
            &*record.str("type"),
            "session_meta" | "event_msg" | "response_item" | "turn_context" | "compacted" | "function_call"
        );
        is_known || record.has("record_type") || record.raw("instructions").is_some() || said(record).is_some()
    }

    /// Older versions rewind with an event. The state counts the prompts that it has yet to undo.
    fn standing(&self, record: &Record, context: &mut Context) -> io::Result<Standing> {
        let mut to_undo: u64 = context.state.parse().unwrap_or(0);
        let standing = if to_undo > 0 { Standing::Hidden } else { Standing::Live };
        if record.raw("payload").is_some_and(|payload| payload.contains("\"thread_rolled_back\"")) {
            to_undo = to_undo.saturating_add(record.child("payload").number("num_turns").unwrap_or(0));
        } else if to_undo > 0 && self.message(record, context)?.is_some_and(|said| said.role == Role::User) {
            to_undo -= 1;
        }
        *context.state = if to_undo > 0 { to_undo.to_string() } else { String::new() };
        Ok(standing)
    }

    fn entries(&self, record: &Record, context: &mut Context, sink: &mut Sink) -> io::Result<()> {
        if let Some(said) = self.message(record, context)? {
            sink.message(said.role, &said.text);
        }
        unwrap_payload(record, |outer, inner, payload| {
            let call_id = payload.str("call_id");
            match (outer, inner) {
                ("compacted", _) => sink.notice(COMPACTED),
                ("event_msg", "turn_aborted") => sink.notice(INTERRUPTED),
                ("event_msg", "error") => sink.error(&payload.str("message")),
                ("event_msg", "task_complete") if payload.has("error") => {
                    sink.error(&payload.child("error").str("message"))
                }
                ("response_item", "reasoning") => sink.reasoning(&payload.content("summary")),
                ("response_item", "function_call" | "custom_tool_call") => {
                    sink.tool_call(
                        &payload.str("name"),
                        &call_id,
                        &payload.first(&["arguments", "input"]).unwrap_or_default(),
                    );
                }
                ("response_item", "local_shell_call" | "web_search_call") => {
                    sink.tool_call(
                        inner.trim_end_matches("_call"),
                        &call_id,
                        payload.raw("action").unwrap_or_default(),
                    );
                }
                ("response_item", "function_call_output" | "custom_tool_call_output") => {
                    sink.tool_result(
                        "",
                        &call_id,
                        &payload.child("output").first(&["content"]).unwrap_or_else(|| payload.content("output")),
                    );
                }
                _ => {}
            }
        });
        Ok(())
    }

    fn lacks_start(&self, _state: &str) -> bool {
        self.lacks_start
    }
}

fn absorb(digest: &mut Digest, record: &Record) {
    unwrap_payload(record, |outer, inner, payload| match (outer, inner) {
        ("session_meta" | "turn_context", _) => {
            update(&mut digest.cwd, payload.first(&["cwd"]));
            update(&mut digest.model, payload.first(&["model"]));
            update(&mut digest.git_branch, payload.child("git").first(&["branch"]));
        }
        ("event_msg", "thread_name_updated") => update(&mut digest.chosen_title, payload.first(&["thread_name"])),
        _ => {}
    });
    if digest.first_prompt.is_none()
        && let Some(Said { role: Role::User, text, .. }) = said(record)
    {
        digest.note_prompt(&text);
    }
}
