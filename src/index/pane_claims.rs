//! Which conversations a pane holds, and which of them it shows.

use crate::{
    model::{ConversationKey, Note, Source},
    observation::{AgentPane, FileEvidence, Holder, PaneQuirks},
};

/// One conversation in one pane.
#[derive(Debug)]
pub struct PaneClaim<'a> {
    pub pane: &'a AgentPane,
    /// `None` for an agent whose session id is not known.
    pub key: Option<ConversationKey>,
    pub source: Source,
    pub on_screen: Option<bool>,
    /// The conversation's holder has just exited, and herdr has not noticed yet.
    pub is_exiting: bool,
    pub doubt: Option<OnScreenDoubt>,
}

/// Why it is not known which conversation a pane shows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OnScreenDoubt {
    SeveralOpen,
    NewProcess,
    OtherTitle,
    SharedDaemon,
    /// The pane has changed, and the agent's files have not been read since.
    FilesUnread,
    BridgeGone,
}

impl OnScreenDoubt {
    fn explanation(self, quirks: PaneQuirks) -> &'static str {
        match self {
            Self::SeveralOpen => {
                "The agent has several conversations open, and its title does not tell which one it shows"
            }
            Self::NewProcess => {
                "The pane's agent was restarted, and may show another conversation; the next prompt typed there settles it"
            }
            Self::OtherTitle => {
                "The pane's title is not that of the conversation that herdr names; the next prompt typed there settles it"
            }
            Self::SharedDaemon => quirks.unclear_binding_advice,
            Self::BridgeGone => {
                "The agent's bridge is not connected, and nothing else says which conversation the pane shows"
            }
            Self::FilesUnread => "The pane's title has changed, and the agent's files are slow to say why",
        }
    }
}

/// Returns `None` unless the agent's reader has bound this pane to its conversations.
pub fn claims_from_binding<'a>(pane: &'a AgentPane, evidence: &FileEvidence) -> Option<Vec<PaneClaim<'a>>> {
    let binding = evidence.bindings.get(&pane.terminal_key())?;
    if binding.conversations.is_empty() {
        let doubt = Some(OnScreenDoubt::SharedDaemon);
        return Some(vec![PaneClaim { key: None, source: Source::None, doubt, ..default_claim(pane) }]);
    }
    let is_current = binding.title_name.as_ref() == pane.parsed_title.as_ref().and_then(|title| title.name.as_ref());
    let claim = |(key, on_screen): &(ConversationKey, Option<bool>)| PaneClaim {
        key: Some(key.clone()),
        source: Source::Provider,
        on_screen: if is_current { *on_screen } else { None },
        doubt: Some(if is_current { OnScreenDoubt::SharedDaemon } else { OnScreenDoubt::FilesUnread }),
        ..default_claim(pane)
    };
    Some(binding.conversations.iter().map(claim).collect())
}

/// Returns the conversations that the agent's own files tie to this pane, which may be none.
/// The files outrank herdr's id, which comes late and goes stale.
pub fn claims_from_holders<'a>(pane: &'a AgentPane, evidence: &FileEvidence) -> Vec<PaneClaim<'a>> {
    let foreground = pane.foreground.as_deref().unwrap_or_default();
    let in_pane: Vec<&Holder> = evidence
        .holders
        .iter()
        .filter(|holder| holder.key.provider == pane.provider && holder.runs_under(foreground))
        .collect();
    // A deeper holder is a tool that the pane's agent runs.
    let shallowest = in_pane.iter().map(|holder| holder.ancestors.len()).min();
    let mut keys: Vec<&ConversationKey> =
        in_pane.iter().filter(|holder| Some(holder.ancestors.len()) == shallowest).map(|holder| &holder.key).collect();
    keys.dedup();
    let fit =
        |key: &ConversationKey| evidence.facts.get(key)?.expected_title.as_ref()?.match_length(pane.title.as_deref()?);
    // A conversation resumed from inside the agent is on screen at once, but is held only from its first prompt.
    let reported = if keys.is_empty() { pane.reported_key().or(pane.resumed_key()) } else { None };
    let has_candidate = !keys.is_empty() || reported.is_some();
    if has_candidate && keys.iter().copied().chain(&reported).all(|key| fit(key).is_none()) {
        let named = evidence.named_by_title.iter().filter(|key| key.provider == pane.provider && fit(key).is_some());
        keys.extend(named);
        // If the agent was started with a resume, it holds nothing yet, but the conversation that herdr names is open.
        if !keys.is_empty() {
            keys.extend(&reported);
        }
    }
    let source = |key: &ConversationKey| if reported.as_ref() == Some(key) { Source::Herdr } else { Source::Provider };
    let best = keys.iter().filter_map(|key| fit(key)).max();
    let is_tied = keys.iter().filter(|key| fit(key) == best).count() > 1;
    let on_screen = |key| match fit(key) {
        other if other != best => Some(false),
        _ if is_tied => None,
        _ => Some(true),
    };
    keys.iter()
        .map(|key| PaneClaim {
            key: Some((*key).clone()),
            source: source(key),
            on_screen: on_screen(key),
            ..default_claim(pane)
        })
        .collect()
}

pub fn default_claim(pane: &AgentPane) -> PaneClaim<'_> {
    let key = pane.reported_key();
    PaneClaim {
        pane,
        source: if key.is_some() { Source::Herdr } else { Source::None },
        key,
        on_screen: Some(true),
        is_exiting: false,
        doubt: None,
    }
}

impl PaneClaim<'_> {
    pub fn agent_pids(&self) -> Vec<u32> {
        self.pane.agent_pids()
    }

    /// Also true if the processes on either side are not known.
    pub fn may_share_process(&self, earlier_pids: &[u32]) -> bool {
        earlier_pids.is_empty() || self.agent_pids().is_empty() || self.shares_process(earlier_pids)
    }

    pub fn shares_process(&self, earlier_pids: &[u32]) -> bool {
        self.agent_pids().iter().any(|pid| earlier_pids.contains(pid))
    }

    pub fn notes(&self) -> Vec<Note> {
        let provider = &self.pane.provider;
        let mut notes = Vec::new();
        match &self.pane.reported {
            Some(other) if other.agent != *provider => {
                let message =
                    format!("herdr has a {} session on record for this {provider} pane; it is ignored", other.agent);
                notes.push(Note::new("session_mismatch", message));
            }
            Some(_) if self.on_screen == Some(true) && self.key.is_some() && self.pane.reported_key() != self.key => {
                let message = "herdr names another conversation for this pane, but the agent itself shows this one";
                notes.push(Note::new("herdr_id_stale", message));
            }
            _ => {}
        }
        if self.key.is_none() && self.pane.has_reader {
            let usual = format!(
                "It usually does with the first prompt; if not, it was started without herdr's integration for {provider}"
            );
            let why = self.doubt.map_or(usual, |doubt| doubt.explanation(self.pane.quirks).to_owned());
            notes.push(Note::new(
                Note::NO_NATIVE_ID,
                format!("The agent has not said which conversation this is. {why}"),
            ));
        }
        if self.on_screen.is_none() {
            notes.push(Note::new(
                Note::ON_SCREEN_UNKNOWN,
                self.doubt.unwrap_or(OnScreenDoubt::SeveralOpen).explanation(self.pane.quirks),
            ));
        }
        notes
    }
}
