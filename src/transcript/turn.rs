//! What an agent is in the middle of, and how its last turn ended.

use std::collections::BTreeMap;

use super::{call_details::CallDetails, record::JsonRecord};
use crate::model::{
    LastTurn, Request, RequestId, RequestKind, Status, Task, TaskKind, Time, TurnOutcome, WaitKind, WaitingFor,
    WorkKind, markdown_tree, text::one_line,
};

/// Limits open calls and background tasks, so that a log that never closes them cannot use up memory.
const MAX_OPEN: usize = 256;
/// Limits one request's text, diff, facts and questions together.
const MAX_REQUEST_BYTES: usize = 64 << 10;
/// Limits all the open requests of a conversation together, because they are sent in its row.
const MAX_REQUESTS_BYTES: usize = 256 << 10;
/// A tree takes several times the room of its text, so a longer plan is shown as it was written.
const MAX_PARSED_PLAN_BYTES: usize = 16 << 10;
const MAX_ERROR_BYTES: usize = 2 << 10;
pub const MAX_LABEL_CHARS: usize = 200;
/// Where a call has no command, the first of these arguments says what it is about.
const SUBJECT_KEYS: &[&str] = &["description", "pattern", "query", "url", "file_path", "filePath", "path", "skill"];

#[derive(Clone, Default)]
pub struct TurnState {
    /// `None` while the log does not show the status.
    pub status: Option<Status>,
    /// The agent's name for the running turn, or the id of the record that began it. `None` between turns.
    pub id: Option<String>,
    /// The entry id of the newest prompt.
    pub prompt_id: Option<String>,
    pub prompted_at: Option<Time>,
    /// The time of the newest prompt or model call. It tells whether an open turn was left by a process that has died.
    pub last_activity_at: Option<Time>,
    pub last: Option<LastTurn>,
    /// The newest message is an answer from the agent.
    pub answered: bool,
    /// The agent will write a separate record to end this turn, so an answer does not end it.
    pub has_closing_record: bool,
    pub in_model_call: bool,
    pub work_kind: Option<WorkKind>,
    /// The agent's digest of its newest request to the model. The same request again is a retry.
    pub request_digest: Option<String>,
    /// The last answer asked for tools, so another model call will follow.
    pub continues: bool,
    /// Tool calls without a result, oldest first.
    pub calls: Vec<OpenCall>,
    /// The calls that the log shows to be allowed and running, each with the time of that. They are not in `calls`.
    pub started_calls: Vec<OpenCall>,
    /// The unfinished shells and subagents, by their ids.
    pub background: BTreeMap<String, BackgroundTask>,
}

#[derive(Clone)]
pub struct BackgroundTask {
    /// When the log last showed that it runs.
    pub seen_at: Time,
    pub described: Task,
}

#[derive(Clone, Default)]
pub struct OpenCall {
    pub id: String,
    /// The agent's own id for the approval request that is open for it.
    pub request_id: Option<String>,
    /// What the person would be asked, if this call is waiting.
    pub details: CallDetails,
    pub subagent: bool,
    pub at: Option<Time>,
}

impl OpenCall {
    pub fn clipped(self) -> Self {
        Self { details: self.details.clip_to(MAX_REQUEST_BYTES), ..self }
    }

    /// Its command, file or address in one line. This is empty if its arguments have none.
    pub fn subject(&self) -> String {
        let text = &self.details.text;
        match JsonRecord::parse(text) {
            Some(arguments) => one_line(&arguments.first_text(SUBJECT_KEYS).unwrap_or_default(), MAX_LABEL_CHARS),
            None => one_line(text, MAX_LABEL_CHARS),
        }
    }

    /// The agent's description of the work that this call starts, or else its subject or its tool.
    pub fn task_name(&self) -> String {
        let name = self.details.facts.reason.clone().unwrap_or_else(|| self.subject());
        one_line(if name.is_empty() { &self.details.tool } else { &name }, MAX_LABEL_CHARS)
    }
}

impl TurnState {
    /// Marks the agent as working. A turn that is already running keeps its id.
    pub fn begin(&mut self, id: &str) {
        self.status = Some(Status::Working);
        self.id.get_or_insert_with(|| one_line(id, MAX_LABEL_CHARS));
    }

    /// Notes a typed prompt, which begins a turn or joins the one under way.
    pub fn note_prompt(&mut self, entry_id: &str) {
        self.begin(entry_id);
        self.prompt_id = Some(entry_id.to_owned());
        self.answered = false;
    }

    /// Call this only once the turn's answer is in the transcript. Subagents' calls may outlive the turn.
    pub fn end(&mut self, outcome: TurnOutcome, error: Option<String>, at: Option<Time>) {
        let error = error.map(|text| text[..text.floor_char_boundary(MAX_ERROR_BYTES)].to_owned());
        self.last = Some(LastTurn { outcome, error, ended_at: at, prompt_id: self.prompt_id.clone() });
        self.status = Some(Status::Idle);
        self.id = None;
        self.answered = true;
        self.work_kind = None;
        self.in_model_call = false;
        self.continues = false;
        self.calls.retain(|call| call.subagent && outcome == TurnOutcome::Completed);
        self.started_calls.clear();
    }

    /// Opens a call as the newest, in place of any with the same id.
    pub fn open_call(&mut self, call: OpenCall) {
        self.take_call(&call.id);
        if self.calls.len() == MAX_OPEN {
            self.calls.remove(0);
        }
        self.calls.push(call.clipped());
    }

    pub fn take_call(&mut self, id: &str) -> Option<OpenCall> {
        [&mut self.calls, &mut self.started_calls].into_iter().find_map(|calls| {
            let at = calls.iter().position(|call| call.id == id)?;
            Some(calls.remove(at))
        })
    }

    /// Notes that a call was allowed and began to run at `at`.
    pub fn start_call(&mut self, id: &str, at: Option<Time>) {
        if let Some(call) = self.take_call(id).filter(|_| self.started_calls.len() < MAX_OPEN) {
            self.started_calls.push(OpenCall { at: at.or(call.at), ..call });
        }
    }

    /// Notes that the work of `call` goes on in the background. The call may lie in a part that was not read.
    pub fn move_to_background(&mut self, id: String, kind: TaskKind, call: Option<&OpenCall>, at: Option<Time>) {
        let name = call.map_or_else(|| id.clone(), OpenCall::task_name);
        self.start_background(id, Task { kind, name, started_at: call.and_then(|call| call.at).or(at) }, at);
    }

    /// A task that is known already keeps its name and its start.
    pub fn start_background(&mut self, id: String, task: Task, at: Option<Time>) {
        let seen_at = at.unwrap_or_else(Time::now);
        if let Some(known) = self.background.get_mut(&id) {
            known.seen_at = seen_at;
        } else if self.background.len() < MAX_OPEN {
            let described = Task { name: one_line(&task.name, MAX_LABEL_CHARS), ..task };
            self.background.insert(id, BackgroundTask { seen_at, described });
        }
    }

    pub fn has_background_subagent(&self) -> bool {
        self.background.values().any(|task| task.described.kind == TaskKind::Subagent)
    }

    pub fn background_last_seen_at(&self) -> Option<Time> {
        self.background.values().map(|task| task.seen_at).max()
    }
}

/// Builds a request for each of one conversation's waiting calls.
pub fn requests<'a>(native_id: &str, calls: impl IntoIterator<Item = &'a OpenCall>) -> Vec<Request> {
    let mut budget = MAX_REQUESTS_BYTES;
    let mut requests = Vec::new();
    for call in calls {
        let details = call.details.clone().clip_to(budget);
        budget = budget.saturating_sub(details.size());
        let is_parsed = details.kind == RequestKind::Plan && details.text.len() <= MAX_PARSED_PLAN_BYTES;
        requests.push(Request {
            id: RequestId::of(native_id, call.request_id.as_ref().unwrap_or(&call.id)),
            kind: details.kind,
            tool: (!details.tool.is_empty()).then(|| one_line(&details.tool, MAX_LABEL_CHARS)),
            tool_call_id: (!call.id.is_empty()).then(|| one_line(&call.id, MAX_LABEL_CHARS)),
            markdown: is_parsed.then(|| markdown_tree::parse(&details.text)),
            text: details.text,
            diff: details.diff,
            questions: details.questions,
            facts: details.facts,
            subagent: call.subagent,
            blocking: !details.lets_agent_work_on,
            answerable: false,
            deny_only: details.is_deny_only,
            can_remember: false,
            takes_message: !details.drops_denial_message,
            clipped: details.clipped,
            asked_at: call.at,
        });
    }
    requests
}

/// Converts a request to its short form, which reports a plan as a question.
pub fn waiting_for(request: &Request) -> WaitingFor {
    let cut_mark = if request.clipped { "…" } else { "" };
    let text = (!request.text.is_empty()).then(|| format!("{}{cut_mark}", request.text));
    let tool = request.tool.clone();
    if request.kind == RequestKind::Approval {
        WaitingFor { kind: WaitKind::Approval, tool, command: text, question: None }
    } else {
        WaitingFor { kind: WaitKind::Question, tool, command: None, question: text }
    }
}
