//! Which conversations a pane holds, and which of them it shows.

use crate::model::{Evidence, Holder, Key, Note, ScreenTitle, Sighting, Source};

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
    let fit = |key: &Key| fit(sighting.title.as_deref()?, evidence.facts.get(key)?.screen_title.as_ref()?);
    let best = keys.iter().filter_map(|key| fit(key)).max();
    let is_tied = keys.iter().filter(|key| fit(key) == best).count() > 1;
    let on_screen = |key| if fit(key) != best { Some(false) } else { (!is_tied).then_some(true) };
    keys.iter()
        .map(|key| Claim {
            sighting,
            key: Some((*key).clone()),
            source: Source::Provider,
            on_screen: on_screen(key),
            is_fading: false,
        })
        .collect()
}

pub fn by_herdr(sighting: &Sighting) -> Claim<'_> {
    let key = reported_key(sighting);
    Claim {
        sighting,
        source: if key.is_some() { Source::Herdr } else { Source::None },
        key,
        on_screen: Some(true),
        is_fading: false,
    }
}

fn reported_key(sighting: &Sighting) -> Option<Key> {
    let reported = sighting.reported.as_ref().filter(|reported| reported.agent == sighting.provider)?;
    Some(Key::new(&sighting.provider, &reported.value))
}

/// How many bytes of a terminal title a conversation's name explains; `None` if it is not this one's title.
fn fit(title: &str, expected: &ScreenTitle) -> Option<usize> {
    let shown = title.strip_suffix(expected.program)?;
    let Some(name) = &expected.name else { return shown.trim().is_empty().then_some(0) };
    let name = name.split_whitespace().collect::<Vec<_>>().join(" ");
    let shown = shown.split_whitespace().collect::<Vec<_>>().join(" ");
    if shown.strip_prefix(&name).is_some_and(|rest| rest.starts_with(" -")) {
        return Some(name.len() + 1);
    }
    // A long name is cut short.
    let cut = ["… -", "... -"]
        .iter()
        .filter_map(|ending| Some(shown.split_once(ending)?.0.trim_end()))
        .find(|start| !start.is_empty() && name.starts_with(start));
    cut.map(str::len)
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
            Some(_) if self.on_screen == Some(true) && reported_key(self.sighting) != self.key => {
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
