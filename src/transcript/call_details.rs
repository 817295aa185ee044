//! Turns a tool call's arguments into text that a person can read, without rewording them.

use similar::TextDiff;

use super::record::JsonRecord;
use crate::model::{Question, RequestKind};

/// Each list holds the names that different agents use for one argument.
const COMMAND_KEYS: &[&str] = &["fullCommandText", "command", "cmd"];
const PATH_KEYS: &[&str] = &["file_path", "filePath", "fileName", "path"];
const OLD_TEXT_KEYS: &[&str] = &["old_string", "old_str", "oldString", "oldText"];
const NEW_TEXT_KEYS: &[&str] = &["new_string", "new_str", "newString", "newText"];
const WHOLE_TEXT_KEYS: &[&str] = &["content", "file_text"];

#[derive(Clone, Debug, Default)]
pub struct CallDetails {
    pub kind: RequestKind,
    pub tool: String,
    /// The command, path, address, question or plan, or else all the arguments.
    pub text: String,
    pub diff: Option<String>,
    pub questions: Vec<Question>,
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
                details.text = subject.unwrap_or(details.text);
                details.note_sandbox_bypass(fields.flag("dangerouslyDisableSandbox"));
            }
        }
        details
    }

    /// Adds a warning, because a command can do more harm outside the sandbox.
    pub fn note_sandbox_bypass(&mut self, is_bypassed: bool) {
        if is_bypassed {
            self.text += "\n\nOutside the sandbox";
        }
    }

    fn read_questions(&mut self, fields: &JsonRecord) {
        self.kind = RequestKind::Question;
        self.questions = fields.items("questions").map(|record| parse_question(&record)).collect();
        if fields.has("question") {
            self.questions.push(parse_question(fields));
        }
        if let Some(message) = fields.first_text(&["message"]) {
            self.questions = form_questions(&message, &fields.child("requestedSchema").child("properties"));
            self.text = message;
        } else if !self.questions.is_empty() {
            self.text = self.questions.iter().map(|question| question.text.as_str()).collect::<Vec<_>>().join("\n");
        }
    }

    /// The `apply_patch` format marks lines as a unified diff does, so the patch itself serves as the diff.
    fn read_patch(&mut self, patch: &str) {
        let named = patch.lines().filter_map(|line| Some(line.strip_prefix("*** ")?.split_once(": ")?.1));
        self.text = named.collect::<Vec<_>>().join("\n");
        self.diff = Some(patch.to_owned());
    }

    /// Cuts the text, the diff and the questions so that together they take at most `budget` bytes.
    pub fn clip_to(mut self, mut budget: usize) -> Self {
        for text in std::iter::once(&mut self.text).chain(&mut self.diff) {
            self.clipped |= text.len() > budget;
            text.truncate(text.floor_char_boundary(budget));
            budget -= text.len();
        }
        if self.questions.iter().map(size_of_question).sum::<usize>() > budget {
            self.questions.clear();
            self.clipped = true;
        }
        self
    }
}

/// Each text counts for a little more than its length, so that a flood of empty ones is cut too.
fn size_of_question(question: &Question) -> usize {
    question.options.iter().chain([&question.text]).map(|text| text.len() + 16).sum()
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
    let labels = record.items("options").filter_map(|option| option.first_text(&["label"]));
    Question {
        text: record.str("question").into_owned(),
        options: labels.chain(record.strings("choices").into_iter().map(String::from)).collect(),
        multiple: ["multiSelect", "multiple", "multi"].iter().any(|key| record.flag(key)),
        free_text: ["allow_freeform", "custom"].iter().all(|key| record.raw(key) != Some("false")),
    }
}

/// One question for each field of a JSON Schema form. A lone field is asked for by the form's message.
fn form_questions(message: &str, fields: &JsonRecord) -> Vec<Question> {
    let is_alone = fields.keys().count() == 1;
    let of_field = |name: &str| {
        let field = fields.child(name);
        let multiple = field.str("type") == "array";
        let values = if multiple { field.child("items") } else { fields.child(name) };
        let titled =
            values.items("oneOf").chain(values.items("anyOf")).filter_map(|one| one.first_text(&["title", "const"]));
        let mut options: Vec<String> = values.strings("enum").into_iter().map(String::from).chain(titled).collect();
        let free_text = field.str("type") != "boolean";
        if !free_text {
            options = vec!["true".to_owned(), "false".to_owned()];
        }
        let label = field.first_text(&["title", "description"]).unwrap_or_else(|| name.to_owned());
        Question { text: if is_alone { message.to_owned() } else { label }, options, multiple, free_text }
    };
    fields.keys().map(of_field).collect()
}
