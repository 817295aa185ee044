//! Scans the agents' files for what the index needs to know about conversations and their processes.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};

use tokio::sync::Notify;

use super::{
    pane_homes::PaneHomes,
    provider::is_valid_id,
    registry::Providers,
    threads::{self, OpenThreads, ThreadBindings},
    transcript_poller::ScannedTranscript,
    transcript_tracker::{ReadContext, TranscriptTracker},
};
use crate::{
    model::{
        ConversationKey, Reason,
        text::{inert_line, one_line},
    },
    observation::{AgentPane, BackgroundJobs, FileEvidence, FileFacts, Holder, WatchList},
    platform::process,
    transcript::{digest::Digest, history::short_hash},
};

const MAX_TITLE_CHARS: usize = 120;
const MAX_PATH_CHARS: usize = 1024;
/// How many unreadable files one problem names.
const MAX_NAMED_FILES: usize = 5;

/// Remembers each open conversation's digest, so that an unchanged file is not read again.
pub struct FileScanner {
    providers: Arc<Providers>,
    context: ReadContext,
    pane_homes: PaneHomes,
    trackers: BTreeMap<ConversationKey, TranscriptTracker>,
}

impl FileScanner {
    /// Makes a scanner that waits for every transcript, however slow.
    pub fn new(providers: Arc<Providers>) -> Self {
        let context = ReadContext { providers: providers.clone(), finished: None, has_timed_out: false };
        Self { providers, context, pane_homes: PaneHomes::default(), trackers: BTreeMap::new() }
    }

    /// Makes scans continue without a slow transcript, and notify `finished` once it has been read.
    pub fn without_waiting(mut self, finished: Arc<Notify>) -> Self {
        self.context.finished = Some(finished);
        self
    }

    /// Names the open conversations' files that cannot be read.
    pub fn problem(&self) -> Option<String> {
        let named: Vec<String> =
            self.trackers.values().filter_map(TranscriptTracker::problem).take(MAX_NAMED_FILES).collect();
        (!named.is_empty()).then(|| inert_line(&format!("cannot read {}", named.join("; ")), 4 * MAX_PATH_CHARS))
    }

    pub fn scan(&mut self, watch_list: &WatchList) -> FileEvidence {
        self.context.has_timed_out = false;
        self.providers.tidy(Instant::now());
        self.pane_homes.discover(&self.providers, &watch_list.agents);
        let jobs = self.jobs();
        let ThreadBindings { bindings, holders, servers } = self.bind_threads(watch_list);
        let holders = self.holders(watch_list, holders, &jobs);
        let bound = bindings.values().flat_map(|binding| &binding.conversations).map(|(key, _)| key);
        let in_panes =
            holders.iter().filter(|holder| holder.runs_under(&watch_list.foreground)).map(|holder| &holder.key);
        let open: BTreeSet<&ConversationKey> =
            watch_list.open.iter().chain(in_panes).chain(bound).chain(jobs.listed().map(|job| &job.key)).collect();
        self.trackers.retain(|key, _| open.contains(key));
        let mut facts: BTreeMap<ConversationKey, FileFacts> =
            open.into_iter().map(|key| (key.clone(), self.facts(key, &holders))).collect();
        let announced = self.named_by_title(watch_list, &holders, &facts);
        facts.extend(announced.iter().map(|key| (key.clone(), self.facts(key, &holders))));
        let locate = |key: &ConversationKey| {
            self.providers.checked(key).and_then(|provider| provider.check_exists(&key.native_id)).err()
        };
        FileEvidence {
            facts,
            holders,
            jobs,
            bindings,
            servers,
            named_by_title: announced,
            rechecked: watch_list.recheck.iter().map(|key| (key.clone(), locate(key))).collect(),
            alive: watch_list.pids.iter().filter_map(|pid| Some((*pid, process::find(*pid)?))).collect(),
            overdue_since: None,
        }
    }

    /// Finds the conversations that no process holds but that a pane's title names, if that title matches no held one.
    fn named_by_title(
        &self,
        watch_list: &WatchList,
        holders: &[Holder],
        facts: &BTreeMap<ConversationKey, FileFacts>,
    ) -> Vec<ConversationKey> {
        let matches_title = |facts: &FileFacts, title: &str| {
            facts.expected_title.as_ref().is_some_and(|own| own.match_length(title).is_some())
        };
        let held: Vec<(&ConversationKey, &FileFacts)> =
            holders.iter().filter_map(|holder| facts.get_key_value(&holder.key)).collect();
        let is_unmatched = |title: &&String| !held.iter().any(|(_, facts)| matches_title(facts, title));
        let titles: Vec<&String> =
            watch_list.panes.iter().filter_map(|pane| pane.title.as_ref()).filter(is_unmatched).collect();
        let mut matched = Vec::new();
        for (name, provider) in self.providers.all() {
            let mut programs = facts
                .iter()
                .filter(|(key, _)| key.provider == name)
                .filter_map(|(_, facts)| Some(facts.expected_title.as_ref()?.program));
            if !programs.next().is_some_and(|program| titles.iter().any(|title| title.ends_with(program))) {
                continue;
            }
            let is_named = |id: &String| {
                let mut facts = FileFacts::default();
                provider.add_facts(id, &[], &Digest::default(), &mut facts);
                facts.title.is_some() && titles.iter().any(|title| matches_title(&facts, title))
            };
            let ids = provider.listed_open_ids().into_iter().filter(|id| is_valid_id(id) && is_named(id));
            let keys = ids.map(|id| ConversationKey::new(name, &id));
            matched.extend(keys.filter(|key| !holders.iter().any(|holder| holder.key == *key)));
        }
        matched
    }

    /// The directories in which a change could alter the last scan's result.
    pub fn watched_dirs(&self) -> BTreeSet<PathBuf> {
        let dirs_of = |(key, tracker): (&ConversationKey, &TranscriptTracker)| {
            let shared =
                self.providers.checked(key).map(|provider| provider.watched_dirs(&key.native_id)).unwrap_or_default();
            shared.into_iter().chain(tracker.path.as_deref().and_then(Path::parent).map(Path::to_owned))
        };
        self.trackers.iter().flat_map(dirs_of).collect()
    }

    /// The transcripts that the last scan read to their end.
    pub fn transcripts(&self) -> BTreeMap<PathBuf, ScannedTranscript> {
        let scanned = |(key, tracker): (&ConversationKey, &TranscriptTracker)| {
            let revision = tracker.settled_revision()?.clone();
            let provider = self.providers.checked(key).ok()?;
            Some((tracker.path.clone()?, ScannedTranscript { provider, revision }))
        };
        self.trackers.iter().filter_map(scanned).collect()
    }

    fn jobs(&self) -> BackgroundJobs {
        self.providers.all().iter().map(|(_, provider)| provider.jobs()).collect()
    }

    /// Only one agent has threads. While none of its conversations is open, they are not looked at.
    fn bind_threads(&self, watch_list: &WatchList) -> ThreadBindings {
        let readers: Vec<_> = self.providers.all().into_iter().filter(|(_, reader)| reader.has_threads()).collect();
        let Some(&(agent, _)) = readers.first() else { return ThreadBindings::default() };
        let panes: Vec<&AgentPane> = watch_list.panes.iter().filter(|pane| pane.provider == agent).collect();
        if panes.is_empty() && watch_list.open.iter().all(|key| key.provider != agent) {
            return ThreadBindings::default();
        }
        let mut all = OpenThreads::default();
        for (_, provider) in readers {
            let threads = provider.threads(&panes);
            all.list.extend(threads.list);
            all.has_daemon |= threads.has_daemon;
        }
        // Two homes may be one folder.
        all.list.sort_by(|a, b| a.id.cmp(&b.id));
        all.list.dedup_by(|a, b| a.id == b.id);
        threads::bind(agent, &panes, all)
    }

    fn holders(
        &self,
        watch_list: &WatchList,
        bound: Vec<(ConversationKey, u32)>,
        jobs: &BackgroundJobs,
    ) -> Vec<Holder> {
        // A thread is tied to its pane by a binding, so the ancestors of its process are left out.
        let mut holders =
            Vec::from_iter(bound.into_iter().map(|(key, pid)| Holder { key, pid, ancestors: Vec::new() }));
        for (name, provider) in self.providers.all() {
            let open = watch_list.open.iter().filter(|key| key.provider == name).map(|key| key.native_id.as_str());
            let held = provider.holders(&open.filter(|id| is_valid_id(id)).collect::<Vec<_>>());
            let valid = held.into_iter().filter(|(id, _)| is_valid_id(id));
            holders.extend(valid.map(|(id, pid)| Holder {
                key: ConversationKey::new(name, &id),
                pid,
                ancestors: process::ancestors(pid),
            }));
        }
        // A job's ancestors lead to the pane that happened to start its daemon, not to the one that shows it.
        for holder in holders.iter_mut().filter(|holder| jobs.find(&holder.key).is_some()) {
            holder.ancestors.clear();
        }
        holders.sort_by(|a, b| (&a.key, a.pid).cmp(&(&b.key, b.pid)));
        // Two homes may be one folder.
        holders.dedup();
        holders
    }

    fn facts(&mut self, key: &ConversationKey, holders: &[Holder]) -> FileFacts {
        let provider = match self.providers.checked(key) {
            Ok(provider) => provider,
            Err(reason) => return FileFacts { no_transcript: Some(reason), ..FileFacts::default() },
        };
        let id = &key.native_id;
        let tracker = self.trackers.entry(key.clone()).or_default();
        let no_transcript = tracker.refresh(&mut self.context, &*provider, key).err();
        let summary = &tracker.summary;
        let digest = &summary.digest;
        let mut facts = FileFacts {
            no_transcript,
            unread_since: if no_transcript.is_none() { tracker.unread_since } else { None },
            revision: summary.revision.as_ref().map(|revision| short_hash(revision.as_bytes())),
            title: digest.best_title().cloned(),
            is_named: digest.chosen_title.is_some(),
            last_activity_at: digest.turn.last_activity_at,
            cwd: digest.cwd.clone(),
            git_branch: digest.git_branch.clone(),
            model: digest.model.clone(),
            last_message: summary.last_message.clone(),
            usage: digest.usage.clone(),
            last_turn: digest.turn.last.clone(),
            // A conversation that never had a prompt cannot be resumed.
            resume_command: (no_transcript != Some(Reason::NotFound)).then(|| provider.resume_command(id)),
            ..FileFacts::default()
        };
        let pids: Vec<u32> = holders.iter().filter(|holder| holder.key == *key).map(|holder| holder.pid).collect();
        provider.add_facts(id, &pids, digest, &mut facts);
        for label in [&mut facts.title, &mut facts.git_branch, &mut facts.model].into_iter().flatten() {
            *label = one_line(label, MAX_TITLE_CHARS);
        }
        facts.cwd = facts.cwd.filter(|cwd| cwd.chars().count() <= MAX_PATH_CHARS);
        facts
    }
}
