//! Turns a tool call's arguments into text that a person can read, without rewording them.

use similar::TextDiff;

use super::{form, record::JsonRecord};
use crate::model::{AnswerType, Question, RequestFacts, RequestKind, text::json_line};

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
            _ if tool.starts_with("mcp__") => {}
            _ => {
                details.diff = edit_diff(&fields);
                let subject = if details.diff.is_some() { fields.first_text(PATH_KEYS) } else { call_subject(&fields) };
                // Without a subject all the arguments are shown, and these are among them.
                if let Some(subject) = subject {
                    details.text = subject;
                    details.facts.cwd = fields.first_text(FOLDER_KEYS);
                    details.facts.reason = fields.first_text(REASON_KEYS);
                }
                let is_escalated = fields.str("sandbox_permissions") == "require_escalated";
                details.note_sandbox_bypass(is_escalated || fields.flag("dangerouslyDisableSandbox"));
            }
        }
        details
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
                question.free_text |= question.answer_type() != AnswerType::Boolean;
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
        if self.size_of_facts() > budget {
            self.facts = RequestFacts::default();
            self.clipped = true;
        }
        budget -= self.size_of_facts();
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

/// The call's shell command, or else its path or URL if it has no other argument that matters.
fn call_subject(arguments: &JsonRecord) -> Option<String> {
    // Editing tools also have a `command` argument, which names the operation. They differ in having a `path`.
    if !arguments.has("path") {
        if let Some(command) = arguments.first_text(COMMAND_KEYS) {
            return Some(command);
        }
        let words = arguments.strings("command");
        if !words.is_empty() {
            return Some(command_line(&words));
        }
    }
    let matters =
        |key: &&str| *key != "description" && arguments.raw(key).is_some_and(|raw| raw.starts_with(['"', '[', '{']));
    let is_alone = arguments.keys().filter(matters).count() == 1;
    if is_alone { arguments.first_text(PATH_KEYS).or_else(|| arguments.first_text(&["url"])) } else { None }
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

/// The arguments do not say where in the file an edit is, so line numbers count from the replaced text.
fn edit_diff(arguments: &JsonRecord) -> Option<String> {
    let path = arguments.first_text(PATH_KEYS)?;
    let first_text = |edit: &JsonRecord, keys: &[&str]| keys.iter().find_map(|key| edit.text(key)).map(String::from);
    let hunk = |edit: &JsonRecord| {
        let replaced = first_text(edit, OLD_TEXT_KEYS).zip(first_text(edit, NEW_TEXT_KEYS));
        let is_whole = replaced.is_none();
        let (old, new) = replaced.or_else(|| Some((String::new(), first_text(edit, WHOLE_TEXT_KEYS)?)))?;
        let diff = TextDiff::from_lines(&old, &new);
        let hunk = diff.unified_diff().context_radius(old.len()).missing_newline_hint(false).to_string();
        if is_whole {
            return Some(hunk.replacen("@@\n", "@@ the whole file, in place of any that is there\n", 1));
        }
        let is_repeated = edit.flag("replace_all") || edit.flag("replaceAll");
        Some(if is_repeated { hunk.replacen("@@\n", "@@ every occurrence\n", 1) } else { hunk })
    };
    let hunks = hunk(arguments).unwrap_or_else(|| arguments.items("edits").filter_map(|edit| hunk(&edit)).collect());
    (!hunks.is_empty()).then(|| format!("--- {path}\n+++ {path}\n{hunks}"))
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
