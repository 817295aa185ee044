//! What an agent asks of a person.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{MarkdownNode, Question, RequestId, Time};

/// Something that an agent waits for a person to decide.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Request {
    pub id: RequestId,
    pub kind: RequestKind,
    pub tool: Option<String>,
    /// The call in the transcript that it is about, where that is known.
    pub tool_call_id: Option<String>,
    /// The command, path, address, question or plan: verbatim, line breaks included.
    pub text: String,
    /// A plan's `text` as a tree, unless it is very long.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub markdown: Option<Vec<MarkdownNode>>,
    /// The change that an edit would make, verbatim.
    pub diff: Option<String>,
    pub questions: Vec<Question>,
    #[serde(flatten)]
    pub facts: RequestFacts,
    /// A subagent asks, not the main agent.
    pub subagent: bool,
    /// False if the agent works on while the request is open.
    pub blocking: bool,
    /// Whether it can be answered through us. If not, only the agent's terminal can.
    pub answerable: bool,
    /// It can be denied through us, but only the agent's terminal can approve or answer it.
    pub deny_only: bool,
    /// An approval with `remember` grants its `rule`. Otherwise only the agent's terminal can grant that.
    pub can_remember: bool,
    /// Whether the agent is told the `message` of a denial.
    pub takes_message: bool,
    /// Part of it was cut, so it can only be denied.
    pub clipped: bool,
    pub asked_at: Option<Time>,
}

/// What a dialog says beside its subject, all verbatim.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RequestFacts {
    /// The dialog's heading, where that says more than the tool's name, such as `Overwrite file`.
    pub title: Option<String>,
    /// The folder in which it would run. In a request it is null if that is the conversation's own.
    pub cwd: Option<String>,
    /// Why the agent says that it wants this.
    pub reason: Option<String>,
    /// The call's arguments that no other field shows, such as `timeout: 5000`.
    pub other_arguments: Option<String>,
    /// Such as `Outside the sandbox`.
    pub warnings: Vec<String>,
    /// The MCP server that asks, or whose tool is called.
    pub source: Option<String>,
    /// What the agent offers to remember.
    pub rule: Option<Rule>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Rule {
    /// What would no longer need approval, such as `npm run *`.
    pub text: String,
    /// For how long, such as `saved for this project`.
    pub lasts: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RequestKind {
    #[default]
    Approval,
    Plan,
    /// Only the screen shows it. `text` has its words, and the one question has its rows as options.
    Dialog,
    #[serde(other)]
    Question,
}

impl Default for Request {
    fn default() -> Self {
        Self {
            id: RequestId::default(),
            kind: RequestKind::default(),
            tool: None,
            tool_call_id: None,
            text: String::new(),
            markdown: None,
            diff: None,
            questions: Vec::new(),
            facts: RequestFacts::default(),
            subagent: false,
            blocking: true,
            answerable: false,
            deny_only: false,
            can_remember: false,
            takes_message: true,
            clipped: false,
            asked_at: None,
        }
    }
}

impl Request {
    /// Whether the agent's record shows that the agent waits, but not for what.
    pub fn is_undescribed(&self) -> bool {
        self.text.is_empty() && self.diff.is_none() && self.questions.is_empty()
    }

    /// Whether a bridge or the agent's record says, with this request, why the agent has stopped.
    /// The request of a subagent that no bridge can answer does not count, so that its dialog can take its place.
    pub fn explains_waiting(&self) -> bool {
        let is_described = self.answerable || !(self.is_undescribed() || self.subagent);
        self.blocking && self.kind != RequestKind::Dialog && is_described
    }

    /// Whether it is accepted with answers to its questions, and not with an approval.
    pub fn takes_answers(&self) -> bool {
        matches!(self.kind, RequestKind::Question | RequestKind::Dialog)
    }

    pub fn asks_for_secret(&self) -> bool {
        self.questions.iter().any(|question| question.secret)
    }

    /// Whether a client may offer to approve or answer it, and not only to deny it.
    pub fn can_be_accepted(&self) -> bool {
        self.answerable && !self.deny_only && !self.clipped
    }

    /// The words that follow "waits for". They include the tool's name, which is untrusted text.
    pub fn label(&self) -> String {
        let what = match (self.kind, &self.tool) {
            (RequestKind::Approval, Some(tool)) => format!("approval ({tool})"),
            (RequestKind::Approval, None) => "approval".to_owned(),
            (RequestKind::Plan, _) => "approval of a plan".to_owned(),
            (RequestKind::Question, _) if !self.is_undescribed() => "an answer".to_owned(),
            (RequestKind::Question | RequestKind::Dialog, _) => "an answer to a dialog".to_owned(),
        };
        if self.subagent { format!("{what}, in a subagent") } else { what }
    }

    /// The label with the warnings and the folder, for a preview that has no room for all the facts.
    pub fn label_with_warnings(&self) -> String {
        let warnings = self.facts.warnings.iter().map(|warning| format!(" [{warning}]"));
        let folder = self.facts.cwd.iter().map(|folder| format!(" in {folder}"));
        std::iter::once(self.label()).chain(warnings).chain(folder).collect()
    }
}

impl RequestFacts {
    pub const WARNING_LABEL: &str = "Warning";

    /// Each fact under our name for it, in the order in which every view shows them. The values are untrusted text.
    pub fn labelled(&self) -> Vec<(&'static str, String)> {
        let named = [
            ("Action", &self.title),
            ("Server", &self.source),
            ("Folder", &self.cwd),
            ("Reason", &self.reason),
            ("Other arguments", &self.other_arguments),
        ];
        let present = named.into_iter().filter_map(|(label, value)| Some((label, value.clone()?)));
        let warnings = self.warnings.iter().map(|warning| (Self::WARNING_LABEL, warning.clone()));
        let rule = self.rule.iter().map(|rule| ("Rule offered", format!("{} ({})", rule.text, rule.lasts)));
        present.chain(warnings).chain(rule).collect()
    }

    /// A line for each fact. A value's later lines are indented, so that none can pass for another fact.
    pub fn as_text(&self) -> String {
        let line = |(label, value): (&str, String)| format!("{label}: {}", value.replace('\n', "\n    "));
        self.labelled().into_iter().map(line).collect::<Vec<_>>().join("\n")
    }
}
