//! Answering the index's questions from the agents' files.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{Provider, Providers, digest::Digest, is_valid_id, reason_for, short_hash};
use crate::{
    model::{EntryKind, Evidence, Facts, Holder, Key, Questions, Reason, text::one_line},
    platform::process,
};

const MAX_TITLE_CHARS: usize = 120;
const MAX_LAST_MESSAGE_CHARS: usize = 160;
const MAX_PATH_CHARS: usize = 1024;
/// How much is read in search of the last message.
const MAX_LAST_MESSAGE_COST: u64 = 4 << 20;

/// Remembers each open conversation's digest, so that an unchanged file is not read again.
pub struct Survey {
    providers: Arc<Providers>,
    known: BTreeMap<Key, Known>,
}

#[derive(Default)]
struct Known {
    path: Option<PathBuf>,
    revision: Option<String>,
    digest: Digest,
    last_message: Option<String>,
    /// Nothing in this revision was understood, and reading it again would not help.
    is_foreign: bool,
}

impl Survey {
    pub fn new(providers: Arc<Providers>) -> Self {
        Self { providers, known: BTreeMap::new() }
    }

    pub fn gather(&mut self, questions: &Questions) -> Evidence {
        let holders = self.holders(questions);
        let in_panes =
            holders.iter().filter(|holder| holder.runs_under(&questions.foreground)).map(|holder| &holder.key);
        let open: BTreeSet<&Key> = questions.open.iter().chain(in_panes).collect();
        self.known.retain(|key, _| open.contains(key));
        let mut facts: BTreeMap<Key, Facts> =
            open.into_iter().map(|key| (key.clone(), self.facts(key, &holders))).collect();
        let announced = self.announced(questions, &holders, &facts);
        facts.extend(announced.iter().map(|key| (key.clone(), self.facts(key, &holders))));
        let locate =
            |key: &Key| self.providers.checked(key).and_then(|provider| provider.confirm(&key.native_id)).err();
        Evidence {
            facts,
            holders,
            announced,
            rechecked: questions.recheck.iter().map(|key| (key.clone(), locate(key))).collect(),
            alive: questions.pids.iter().copied().filter(|pid| process::find(*pid).is_some()).collect(),
        }
    }

    /// The conversations that nothing holds, but that a title names which no held one explains.
    fn announced(&self, questions: &Questions, holders: &[Holder], facts: &BTreeMap<Key, Facts>) -> Vec<Key> {
        let fits = |facts: &Facts, title: &str| facts.screen_title.as_ref().is_some_and(|own| own.fit(title).is_some());
        let held: Vec<(&Key, &Facts)> = holders.iter().filter_map(|holder| facts.get_key_value(&holder.key)).collect();
        let is_unexplained = |title: &&String| !held.iter().any(|(_, facts)| fits(facts, title));
        let titles: Vec<&String> = questions.titles.iter().filter(is_unexplained).collect();
        let mut announced = Vec::new();
        for (name, provider) in &self.providers.0 {
            let mut programs = facts
                .iter()
                .filter(|(key, _)| key.provider == *name)
                .filter_map(|(_, facts)| Some(facts.screen_title.as_ref()?.program));
            if !programs.next().is_some_and(|program| titles.iter().any(|title| title.ends_with(program))) {
                continue;
            }
            let is_named = |id: &String| {
                let mut facts = Facts::default();
                provider.describe(id, &[], &Digest::default(), &mut facts);
                facts.title.is_some() && titles.iter().any(|title| fits(&facts, title))
            };
            let ids = provider.announced().into_iter().filter(|id| is_valid_id(id) && is_named(id));
            announced.extend(
                ids.map(|id| Key::new(name, &id)).filter(|key| !holders.iter().any(|holder| holder.key == *key)),
            );
        }
        announced
    }

    /// The directories in which a change could alter the last answer.
    pub fn watched_dirs(&self) -> BTreeSet<PathBuf> {
        let of = |(key, known): (&Key, &Known)| {
            let shared =
                self.providers.checked(key).map(|provider| provider.watched_dirs(&key.native_id)).unwrap_or_default();
            shared.into_iter().chain(known.path.as_deref().and_then(Path::parent).map(Path::to_owned))
        };
        self.known.iter().flat_map(of).collect()
    }

    fn holders(&self, questions: &Questions) -> Vec<Holder> {
        let mut holders = Vec::new();
        for (name, provider) in &self.providers.0 {
            let open = questions.open.iter().filter(|key| key.provider == *name).map(|key| key.native_id.as_str());
            let held = provider.holders(&open.filter(|id| is_valid_id(id)).collect::<Vec<_>>());
            let valid = held.into_iter().filter(|(id, _)| is_valid_id(id));
            holders.extend(valid.map(|(id, pid)| Holder {
                key: Key::new(name, &id),
                pid,
                ancestors: process::ancestors(pid),
            }));
        }
        holders.sort_by(|a, b| (&a.key, a.pid).cmp(&(&b.key, b.pid)));
        holders
    }

    fn facts(&mut self, key: &Key, holders: &[Holder]) -> Facts {
        let provider = match self.providers.checked(key) {
            Ok(provider) => provider,
            Err(reason) => return Facts { no_transcript: Some(reason), ..Facts::default() },
        };
        let (id, known) = (&key.native_id, self.known.entry(key.clone()).or_default());
        let no_transcript = known.refresh(provider, id).err();
        if no_transcript.is_some() {
            let revision = known.revision.take().filter(|_| known.is_foreign && known.path.is_some());
            *known = Known { path: known.path.take(), is_foreign: revision.is_some(), revision, ..Known::default() };
        }
        let digest = &known.digest;
        let mut facts = Facts {
            no_transcript,
            revision: known.revision.as_ref().map(|revision| short_hash(revision.as_bytes())),
            title: [&digest.chosen_title, &digest.title, &digest.first_prompt].into_iter().flatten().next().cloned(),
            cwd: digest.cwd.clone(),
            git_branch: digest.git_branch.clone(),
            model: digest.model.clone(),
            last_message: known.last_message.clone(),
            resume_command: Some(provider.resume_command(id)),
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

impl Known {
    fn refresh(&mut self, provider: &dyn Provider, id: &str) -> Result<(), Reason> {
        self.path = None;
        let path = self.path.insert(provider.locate(id)?).clone();
        let revision = Some(provider.revision(&path).map_err(|error| reason_for(&error))?);
        if revision != self.revision {
            let outcome = self.read(provider, id, &path);
            self.is_foreign = outcome.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::InvalidData);
            self.revision = revision;
            outcome.map_err(|error| reason_for(&error))?;
        }
        if self.is_foreign { Err(Reason::Unreadable) } else { Ok(()) }
    }

    fn read(&mut self, provider: &dyn Provider, id: &str, path: &Path) -> io::Result<()> {
        provider.digest(id, path, &mut self.digest)?;
        let mut history = provider.open(id, path)?;
        while history.cost() < MAX_LAST_MESSAGE_COST {
            let Some(step) = history.previous()? else {
                self.last_message = None;
                break;
            };
            if let Some(message) = step.entries.iter().rfind(|entry| entry.kind == EntryKind::Message) {
                self.last_message = Some(one_line(&message.text, MAX_LAST_MESSAGE_CHARS));
                break;
            }
        }
        Ok(())
    }
}
