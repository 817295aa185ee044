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
    reading::{Reading, Reads},
    registry::Providers,
    threads::{self, Bound, Threads},
};
use crate::{
    model::{
        Key, Reason,
        text::{inert_line, one_line},
    },
    observation::{Evidence, Facts, Holder, Jobs, Questions, Sighting},
    platform::process,
    transcript::{digest::Digest, history::short_hash},
};

const MAX_TITLE_CHARS: usize = 120;
const MAX_PATH_CHARS: usize = 1024;
/// How many unreadable files one problem names.
const MAX_NAMED_FILES: usize = 5;

/// Remembers each open conversation's digest, so that an unchanged file is not read again.
pub struct Survey {
    providers: Arc<Providers>,
    reads: Reads,
    pane_homes: PaneHomes,
    known: BTreeMap<Key, Reading>,
}

impl Survey {
    /// Makes a scanner that waits for every transcript, however slow.
    pub fn new(providers: Arc<Providers>) -> Self {
        let context = Reads { providers: providers.clone(), finished: None, is_late: false };
        Self { providers, reads: context, pane_homes: PaneHomes::default(), known: BTreeMap::new() }
    }

    /// Makes scans continue without a slow transcript, and notify `finished` once it has been read.
    pub fn without_waiting(mut self, finished: Arc<Notify>) -> Self {
        self.reads.finished = Some(finished);
        self
    }

    /// Names the open conversations' files that cannot be read.
    pub fn problem(&self) -> Option<String> {
        let named: Vec<String> = self.known.values().filter_map(Reading::problem).take(MAX_NAMED_FILES).collect();
        (!named.is_empty()).then(|| inert_line(&format!("cannot read {}", named.join("; ")), 4 * MAX_PATH_CHARS))
    }

    pub fn gather(&mut self, watch_list: &Questions) -> Evidence {
        self.reads.is_late = false;
        self.providers.tidy(Instant::now());
        self.pane_homes.discover(&self.providers, &watch_list.agents);
        let jobs = self.jobs();
        let Bound { bindings, holders, servers } = self.bind(watch_list);
        let holders = self.holders(watch_list, holders, &jobs);
        let bound = bindings.values().flat_map(|binding| &binding.conversations).map(|(key, _)| key);
        let in_panes =
            holders.iter().filter(|holder| holder.runs_under(&watch_list.foreground)).map(|holder| &holder.key);
        let open: BTreeSet<&Key> =
            watch_list.open.iter().chain(in_panes).chain(bound).chain(jobs.listed().map(|job| &job.key)).collect();
        self.known.retain(|key, _| open.contains(key));
        let mut facts: BTreeMap<Key, Facts> =
            open.into_iter().map(|key| (key.clone(), self.facts(key, &holders))).collect();
        let announced = self.announced(watch_list, &holders, &facts);
        facts.extend(announced.iter().map(|key| (key.clone(), self.facts(key, &holders))));
        let locate =
            |key: &Key| self.providers.checked(key).and_then(|provider| provider.confirm(&key.native_id)).err();
        Evidence {
            facts,
            holders,
            jobs,
            bindings,
            servers,
            announced,
            rechecked: watch_list.recheck.iter().map(|key| (key.clone(), locate(key))).collect(),
            alive: watch_list.pids.iter().filter_map(|pid| Some((*pid, process::find(*pid)?))).collect(),
            overdue_since: None,
        }
    }

    /// Finds the conversations that no process holds but that a pane's title names, if that title matches no held one.
    fn announced(&self, watch_list: &Questions, holders: &[Holder], facts: &BTreeMap<Key, Facts>) -> Vec<Key> {
        let matches_title =
            |facts: &Facts, title: &str| facts.screen_title.as_ref().is_some_and(|own| own.fit(title).is_some());
        let held: Vec<(&Key, &Facts)> = holders.iter().filter_map(|holder| facts.get_key_value(&holder.key)).collect();
        let is_unmatched = |title: &&String| !held.iter().any(|(_, facts)| matches_title(facts, title));
        let titles: Vec<&String> =
            watch_list.panes.iter().filter_map(|pane| pane.title.as_ref()).filter(is_unmatched).collect();
        let mut matched = Vec::new();
        for (name, provider) in self.providers.all() {
            let mut programs = facts
                .iter()
                .filter(|(key, _)| key.provider == name)
                .filter_map(|(_, facts)| Some(facts.screen_title.as_ref()?.program));
            if !programs.next().is_some_and(|program| titles.iter().any(|title| title.ends_with(program))) {
                continue;
            }
            let is_named = |id: &String| {
                let mut facts = Facts::default();
                provider.describe(id, &[], &Digest::default(), &mut facts);
                facts.title.is_some() && titles.iter().any(|title| matches_title(&facts, title))
            };
            let ids = provider.announced().into_iter().filter(|id| is_valid_id(id) && is_named(id));
            let keys = ids.map(|id| Key::new(name, &id));
            matched.extend(keys.filter(|key| !holders.iter().any(|holder| holder.key == *key)));
        }
        matched
    }

    /// The directories in which a change could alter the last scan's result.
    pub fn watched_dirs(&self) -> BTreeSet<PathBuf> {
        let dirs_of = |(key, tracker): (&Key, &Reading)| {
            let shared =
                self.providers.checked(key).map(|provider| provider.watched_dirs(&key.native_id)).unwrap_or_default();
            shared.into_iter().chain(tracker.path.as_deref().and_then(Path::parent).map(Path::to_owned))
        };
        self.known.iter().flat_map(dirs_of).collect()
    }

    fn jobs(&self) -> Jobs {
        self.providers.all().iter().map(|(_, provider)| provider.jobs()).collect()
    }

    /// Only one agent has threads. While none of its conversations is open, they are not looked at.
    fn bind(&self, watch_list: &Questions) -> Bound {
        let readers: Vec<_> = self.providers.all().into_iter().filter(|(_, reader)| reader.has_threads()).collect();
        let Some(&(agent, _)) = readers.first() else { return Bound::default() };
        let panes: Vec<&Sighting> = watch_list.panes.iter().filter(|pane| pane.provider == agent).collect();
        if panes.is_empty() && watch_list.open.iter().all(|key| key.provider != agent) {
            return Bound::default();
        }
        let mut all = Threads::default();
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

    fn holders(&self, watch_list: &Questions, bound: Vec<(Key, u32)>, jobs: &Jobs) -> Vec<Holder> {
        // A thread is tied to its pane by a binding, so the ancestors of its process are left out.
        let mut holders =
            Vec::from_iter(bound.into_iter().map(|(key, pid)| Holder { key, pid, ancestors: Vec::new() }));
        for (name, provider) in self.providers.all() {
            let open = watch_list.open.iter().filter(|key| key.provider == name).map(|key| key.native_id.as_str());
            let held = provider.holders(&open.filter(|id| is_valid_id(id)).collect::<Vec<_>>());
            let valid = held.into_iter().filter(|(id, _)| is_valid_id(id));
            holders.extend(valid.map(|(id, pid)| Holder {
                key: Key::new(name, &id),
                pid,
                ancestors: process::ancestors(pid),
            }));
        }
        // A job's ancestors lead to the pane that happened to start its daemon, not to the one that shows it.
        for holder in holders.iter_mut().filter(|holder| jobs.of(&holder.key).is_some()) {
            holder.ancestors.clear();
        }
        holders.sort_by(|a, b| (&a.key, a.pid).cmp(&(&b.key, b.pid)));
        // Two homes may be one folder.
        holders.dedup();
        holders
    }

    fn facts(&mut self, key: &Key, holders: &[Holder]) -> Facts {
        let provider = match self.providers.checked(key) {
            Ok(provider) => provider,
            Err(reason) => return Facts { no_transcript: Some(reason), ..Facts::default() },
        };
        let id = &key.native_id;
        let tracker = self.known.entry(key.clone()).or_default();
        let no_transcript = tracker.refresh(&mut self.reads, &*provider, key).err();
        let summary = &tracker.summary;
        let digest = &summary.digest;
        let mut facts = Facts {
            no_transcript,
            behind_since: if no_transcript.is_none() { tracker.behind_since } else { None },
            revision: summary.revision.as_ref().map(|revision| short_hash(revision.as_bytes())),
            title: digest.best_title().cloned(),
            is_named: digest.chosen_title.is_some(),
            stirred_at: digest.turn.stirred_at,
            cwd: digest.cwd.clone(),
            git_branch: digest.git_branch.clone(),
            model: digest.model.clone(),
            last_message: summary.last_message.clone(),
            last_turn: digest.turn.last.clone(),
            // A conversation that never had a prompt cannot be resumed.
            resume_command: (no_transcript != Some(Reason::NotFound)).then(|| provider.resume_command(id)),
            ..Facts::default()
        };
        let pids: Vec<u32> = holders.iter().filter(|holder| holder.key == *key).map(|holder| holder.pid).collect();
        provider.describe(id, &pids, digest, &mut facts);
        for label in [&mut facts.title, &mut facts.git_branch, &mut facts.model].into_iter().flatten() {
            *label = one_line(label, MAX_TITLE_CHARS);
        }
        facts.cwd = facts.cwd.filter(|cwd| cwd.chars().count() <= MAX_PATH_CHARS);
        facts
    }
}
