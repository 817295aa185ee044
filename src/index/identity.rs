//! Which conversations a pane holds, and which of them it shows.

use crate::model::{Evidence, Holder, Key, Note, Sighting, Source};

/// One conversation in one pane.
#[derive(Debug)]
pub struct Claim<'a> {
    pub sighting: &'a Sighting,
    /// `None` for an agent whose session id is not known.
    pub key: Option<Key>,
    pub source: Source,
    pub on_screen: Option<bool>,
    /// Its holder has just gone, and herdr has not noticed yet.
    pub is_fading: bool,
}

/// The agent's own files outrank herdr's report, which is late and goes stale. Empty if they say nothing about this pane.
pub fn by_evidence<'a>(sighting: &'a Sighting, evidence: &Evidence) -> Vec<Claim<'a>> {
    let foreground = sighting.foreground.as_deref().unwrap_or_default();
    let in_pane: Vec<&Holder> = evidence
        .holders
        .iter()
        .filter(|holder| holder.key.provider == sighting.provider && holder.runs_under(foreground))
        .collect();
    // A deeper holder is a tool that the pane's agent runs.
    let shallowest = in_pane.iter().map(|holder| holder.ancestors.len()).min();
    let mut keys: Vec<&Key> =
        in_pane.iter().filter(|holder| Some(holder.ancestors.len()) == shallowest).map(|holder| &holder.key).collect();
    keys.dedup();
    let fit = |key: &Key| evidence.facts.get(key)?.screen_title.as_ref()?.fit(sighting.title.as_deref()?);
    // A conversation that was resumed from inside the agent is on screen at once, but is not held until its first prompt.
    let reported = sighting.reported_key().filter(|_| keys.is_empty());
    if keys.iter().copied().chain(&reported).map(fit).max() == Some(None) {
        let named = evidence.announced.iter().filter(|key| key.provider == sighting.provider && fit(key).is_some());
        keys.extend(named);
        // The agent itself was resumed, and so holds nothing at all yet. What herdr names is still open in it.
        keys.extend(reported.as_ref().filter(|_| !keys.is_empty()));
    }
    let source = |key: &Key| if reported.as_ref() == Some(key) { Source::Herdr } else { Source::Provider };
    let best = keys.iter().filter_map(|key| fit(key)).max();
    let is_tied = keys.iter().filter(|key| fit(key) == best).count() > 1;
    let on_screen = |key| if fit(key) != best { Some(false) } else { (!is_tied).then_some(true) };
    keys.iter()
        .map(|key| Claim {
            sighting,
            key: Some((*key).clone()),
            source: source(key),
            on_screen: on_screen(key),
            is_fading: false,
        })
        .collect()
}

pub fn by_herdr(sighting: &Sighting) -> Claim<'_> {
    let key = sighting.reported_key();
    Claim {
        sighting,
        source: if key.is_some() { Source::Herdr } else { Source::None },
        key,
        on_screen: Some(true),
        is_fading: false,
    }
}

impl Claim<'_> {
    /// The processes that make this one run of the agent. The shell is left out: it is there before and after.
    pub fn run(&self) -> Vec<u32> {
        self.sighting.foreground.iter().flatten().copied().filter(|pid| Some(*pid) != self.sighting.shell_pid).collect()
    }

    /// Unknown processes are given the benefit of the doubt.
    pub fn may_continue(&self, earlier_run: &[u32]) -> bool {
        earlier_run.is_empty() || self.run().is_empty() || self.continues(earlier_run)
    }

    pub fn continues(&self, earlier_run: &[u32]) -> bool {
        self.run().iter().any(|pid| earlier_run.contains(pid))
    }

    pub fn notes(&self) -> Vec<Note> {
        let (provider, mut notes) = (&self.sighting.provider, Vec::new());
        let mut note = |kind: &str, message: String| notes.push(Note { kind: kind.to_owned(), message });
        match &self.sighting.reported {
            Some(other) if other.agent != *provider => {
                note(
                    "session_mismatch",
                    format!("herdr has a {} session on record for this {provider} pane; it is ignored", other.agent),
                );
            }
            Some(_) if self.on_screen == Some(true) && self.sighting.reported_key() != self.key => {
                note(
                    "herdr_id_stale",
                    "herdr still reports another session id for this pane; the agent's own files show this one"
                        .to_owned(),
                );
            }
            _ => {}
        }
        if self.key.is_none() && self.sighting.has_reader {
            let fix = format!("`herdr integration install {provider}`");
            note(
                "no_native_id",
                format!(
                    "No native id is known yet. It usually comes with the first prompt; if not, run {fix} and restart the agent"
                ),
            );
        }
        if self.on_screen.is_none() {
            note(
                "on_screen_unknown",
                "This process holds several conversations, and its title does not tell which one it shows".to_owned(),
            );
        }
        notes
    }
}
