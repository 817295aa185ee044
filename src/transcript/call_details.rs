//! Turns a tool call's arguments into text that a person can read, without rewording them.

use super::{call_arguments::CallArguments, diff, form, record::JsonRecord};
use crate::model::{Question, RequestFacts, RequestKind, text::json_line};

/// Each list holds the names that different agents use for one argument.
const COMMAND_KEYS: &[&str] = &["fullCommandText", "command", "cmd"];
const PATH_KEYS: &[&str] = &["file_path", "filePath", "fileName", "path"];
const OLD_TEXT_KEYS: &[&str] = &["old_string", "old_str", "oldString", "oldText"];
const NEW_TEXT_KEYS: &[&str] = &["new_string", "new_str", "newString", "newText"];
const FOLDER_KEYS: &[&str] = &["workdir", "cwd"];
const REASON_KEYS: &[&str] = &["justification", "description"];
const WHOLE_TEXT_KEYS: &[&str] = &["content", "file_text"];

#[derive(Clone, Debug, Default)]
pub struct CallDetails {
    pub kind: RequestKind,
    pub tool: String,
    /// The command, path, address, question or plan, or else all the arguments.
    pub text: String,
    pub diff: Option<String>,
    pub questions: Vec<Question>,
    pub facts: RequestFacts,
    pub lets_agent_work_on: bool,
    /// Only the agent's terminal can approve or answer it.
    pub is_deny_only: bool,
    pub drops_denial_message: bool,
    pub clipped: bool,
}

impl CallDetails {
    pub fn approval(tool: &str, text: &str) -> Self {
        Self { tool: tool.to_owned(), text: text.to_owned(), ..Self::default() }
    }

    /// `arguments` is JSON, or the free text that some tools take.
    pub fn from_call(tool: &str, arguments: &str) -> Self {
        let mut details = Self::approval(tool, arguments);
        let fields = JsonRecord::parse(arguments).unwrap_or_default();
        match tool {
            "AskUserQuestion" | "ask_user" | "request_user_input" | "question" | "ask" => {
                details.read_questions(&fields)
            }
            "ExitPlanMode" | "exit_plan_mode" => {
                details.kind = RequestKind::Plan;
                details.text = fields.first_text(&["plan", "summary"]).unwrap_or(details.text);
            }
            "apply_patch" => {
                details.read_patch(&fields.first_text(&["input", "patchText"]).unwrap_or(arguments.to_owned()))
            }
            "patch" if fields.has("patchText") => details.read_patch(&fields.str("patchText")),
            // We cannot know which of an MCP tool's arguments matter, so all are shown.
            _ if tool.starts_with("mcp__") => details.facts.source = mcp_server(tool),
            _ => details.read_action(CallArguments::new(fields)),
        }
        details
    }

    fn read_action(&mut self, mut arguments: CallArguments) {
        let is_escalated = arguments.fields.str("sandbox_permissions") == "require_escalated";
        if is_escalated {
            arguments.mark_shown("sandbox_permissions");
        }
        self.note_sandbox_bypass(arguments.take_flag(&["dangerouslyDisableSandbox"]) || is_escalated);
        let mut of_edit = arguments.clone();
        // Without a subject, all the arguments stay in the text.
        if let Some((path, diff)) = take_edit(&mut of_edit) {
            self.diff = Some(diff);
            self.set_subject(path, of_edit);
        } else if let Some(subject) = take_subject(&mut arguments) {
            self.set_subject(subject, arguments);
        }
    }

    /// Makes `subject` the text, and shows as facts all the arguments that have not been taken.
    pub fn set_subject(&mut self, subject: String, mut arguments: CallArguments) {
        self.text = subject;
        self.facts.cwd = arguments.take_text(FOLDER_KEYS);
        self.facts.reason = arguments.take_text(REASON_KEYS);
        if arguments.take_flag(&["run_in_background", "background"]) {
            self.facts.warnings.push("Runs in the background".to_owned());
        }
        self.facts.other_arguments = arguments.rest();
    }

    /// Adds a warning, because a command can do more harm outside the sandbox.
    pub fn note_sandbox_bypass(&mut self, is_bypassed: bool) {
        if is_bypassed {
            self.facts.warnings.push("Outside the sandbox".to_owned());
        }
    }

    fn read_questions(&mut self, fields: &JsonRecord) {
        self.kind = RequestKind::Question;
        self.questions = fields.items("questions").map(|record| parse_question(&record)).collect();
        if fields.has("question") {
            self.questions.push(parse_question(fields));
        }
        if let Some(message) = fields.first_text(&["message"]) {
            self.questions = form::questions(&message, &fields.child("requestedSchema"));
            // An agent's own form, unlike an MCP server's, takes the person's own words beside its options.
            for question in &mut self.questions {
                question.free_text = true;
            }
            self.text = message;
        } else if !self.questions.is_empty() {
            self.text = Question::joined_text(&self.questions);
        }
    }

    /// The `apply_patch` format marks lines as a unified diff does, so the patch itself serves as the diff.
    fn read_patch(&mut self, patch: &str) {
        let named = patch.lines().filter_map(|line| Some(line.strip_prefix("*** ")?.split_once(": ")?.1));
        self.text = named.collect::<Vec<_>>().join("\n");
        self.diff = Some(patch.to_owned());
    }

    /// Cuts it to at most `budget` bytes. The facts are kept first, since they are short and may be warnings.
    pub fn clip_to(mut self, mut budget: usize) -> Self {
        match budget.checked_sub(self.size_of_facts()) {
            Some(rest) => budget = rest,
            None => {
                self.facts = RequestFacts::default();
                self.clipped = true;
            }
        }
        for text in std::iter::once(&mut self.text).chain(&mut self.diff) {
            self.clipped |= text.len() > budget;
            text.truncate(text.floor_char_boundary(budget));
            budget -= text.len();
        }
        if self.size_of_questions() > budget {
            self.questions.clear();
            self.clipped = true;
        }
        self
    }

    pub fn size(&self) -> usize {
        self.text.len() + self.diff.as_ref().map_or(0, String::len) + self.size_of_facts() + self.size_of_questions()
    }

    fn size_of_facts(&self) -> usize {
        self.facts.labelled().iter().map(|(label, value)| label.len() + value.len()).sum()
    }

    /// Counts their JSON, so that a flood of empty ones is cut too.
    fn size_of_questions(&self) -> usize {
        self.questions.iter().map(|question| json_line(question).len()).sum()
    }
}

/// The server in a name of the form `mcp__SERVER__TOOL`.
fn mcp_server(tool: &str) -> Option<String> {
    Some(tool.strip_prefix("mcp__")?.split_once("__")?.0.to_owned())
}

/// Takes the call's shell command, or else its path or URL if all its other arguments are numbers or flags.
fn take_subject(arguments: &mut CallArguments) -> Option<String> {
    // Editing tools also have a `command` argument, which names the operation. They differ in having a `path`.
    if !arguments.fields.has("path") {
        if let Some(command) = arguments.take_text(COMMAND_KEYS) {
            return Some(command);
        }
        let words = arguments.fields.strings("command");
        if !words.is_empty() {
            arguments.mark_shown("command");
            return Some(command_line(&words));
        }
    }
    let fields = &arguments.fields;
    let could_be_subject =
        |key: &&str| *key != "description" && fields.raw(key).is_some_and(|raw| raw.starts_with(['"', '[', '{']));
    let is_alone = fields.keys().filter(could_be_subject).count() == 1;
    if is_alone { arguments.take_text(PATH_KEYS).or_else(|| arguments.take_text(&["url"])) } else { None }
}

/// Quotes the words that have spaces in them, so that `rm "a b"` does not read as `rm a b`.
fn command_line(words: &[impl AsRef<str>]) -> String {
    let quoted = |word: &str| {
        if word.is_empty() || word.contains(char::is_whitespace) {
            format!("'{}'", word.replace('\'', r"'\''"))
        } else {
            word.to_owned()
        }
    };
    words.iter().map(|word| quoted(word.as_ref())).collect::<Vec<_>>().join(" ")
}

/// Takes the path of an edit, and its diff.
fn take_edit(arguments: &mut CallArguments) -> Option<(String, String)> {
    let path = arguments.take_text(PATH_KEYS)?;
    let hunks = take_hunk(arguments).unwrap_or_else(|| take_listed_hunks(arguments));
    let diff = (!hunks.is_empty()).then(|| diff::with_header(&path, &hunks))?;
    Some((path, diff))
}

fn take_listed_hunks(arguments: &mut CallArguments) -> String {
    let mut hunks = String::new();
    let mut is_all_shown = true;
    for mut edit in arguments.fields.items("edits").map(CallArguments::new) {
        let hunk = take_hunk(&mut edit);
        is_all_shown &= hunk.is_some() && edit.rest().is_none();
        hunks.extend(hunk);
    }
    if is_all_shown {
        arguments.mark_shown("edits");
    }
    hunks
}

/// The arguments say neither where in the file an edit is, nor what the file has now.
fn take_hunk(edit: &mut CallArguments) -> Option<String> {
    if OLD_TEXT_KEYS.iter().all(|key| !edit.fields.has(key)) {
        return Some(diff::excerpt_hunk("", &edit.take_content(WHOLE_TEXT_KEYS)?, diff::WHOLE_FILE_NOTE));
    }
    let new = edit.take_content(NEW_TEXT_KEYS)?;
    let old = edit.take_content(OLD_TEXT_KEYS)?;
    let scope = if edit.take_flag(&["replace_all", "replaceAll"]) { "every occurrence; " } else { "" };
    Some(diff::excerpt_hunk(&old, &new, &format!("{scope}line numbers are not the file's")))
}

fn parse_question(record: &JsonRecord) -> Question {
    let described = record.items("options").filter_map(|option| {
        let parts: Vec<_> = ["description", "preview"].iter().filter_map(|key| option.first_text(&[key])).collect();
        Some((option.first_text(&["label"])?, parts.join("\n\n")))
    });
    let bare = record.strings("choices").into_iter().map(|label| (label.into_owned(), String::new()));
    let question = Question {
        header: record.first_text(&["header"]),
        text: record.str("question").into_owned(),
        multiple: ["multiSelect", "multiple", "multi"].iter().any(|key| record.flag(key)),
        free_text: ["allow_freeform", "custom"].iter().all(|key| record.raw(key) != Some("false")),
        ..Question::default()
    };
    question.with_options(described.chain(bare))
}
