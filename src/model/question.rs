//! One question of a request, and the rules for its answer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The options of a question whose type is `boolean`.
pub const YES: &str = "Yes";
pub const NO: &str = "No";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Question {
    /// A short name that the agent shows above the question.
    pub header: Option<String>,
    pub text: String,
    /// What the agent says under the question.
    pub description: Option<String>,
    pub options: Vec<String>,
    /// What the agent says under each option, in the same order. Empty if it describes none.
    pub descriptions: Vec<String>,
    /// More than one option may be chosen.
    pub multiple: bool,
    /// An answer need not be one of the options.
    pub free_text: bool,
    /// If false, the answer may be an empty list.
    pub required: bool,
    /// The answer that the agent's own dialog starts with.
    pub default: Option<DefaultAnswer>,
    /// The answer should not be shown while it is typed, nor be kept.
    pub secret: bool,
    pub limits: Option<AnswerLimits>,
}

/// A list only if several options may be chosen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum DefaultAnswer {
    One(String),
    Several(Vec<String>),
}

/// What an answer must keep to. Each has the meaning of its namesake in JSON Schema.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AnswerLimits {
    #[serde(rename = "type")]
    pub kind: AnswerType,
    pub minimum: Option<f64>,
    pub maximum: Option<f64>,
    pub min_length: Option<u64>,
    pub max_length: Option<u64>,
    pub min_items: Option<u64>,
    pub max_items: Option<u64>,
    /// Such as `email`, `uri`, `date` or `date-time`.
    pub format: Option<String>,
    pub pattern: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AnswerType {
    Integer,
    Number,
    Boolean,
    #[default]
    #[serde(other)]
    String,
}

impl Default for Question {
    fn default() -> Self {
        Self {
            header: None,
            text: String::new(),
            description: None,
            options: Vec::new(),
            descriptions: Vec::new(),
            multiple: false,
            free_text: false,
            required: true,
            default: None,
            secret: false,
            limits: None,
        }
    }
}

impl Question {
    /// Sets the options from pairs of a label and its description, which may be empty.
    pub fn with_options(self, options: impl IntoIterator<Item = (String, String)>) -> Self {
        let (options, mut descriptions): (Vec<_>, Vec<String>) = options.into_iter().unzip();
        if descriptions.iter().all(String::is_empty) {
            descriptions.clear();
        }
        Self { options, descriptions, ..self }
    }

    /// What is said under an option, unless it only repeats the label.
    pub fn option_description(&self, index: usize) -> Option<&str> {
        let description = self.descriptions.get(index)?;
        (!description.is_empty() && self.options.get(index) != Some(description)).then_some(description)
    }

    /// Options are not numbered if one is a number itself, since a typed number could then mean either.
    pub fn is_numbered(&self) -> bool {
        self.options.iter().all(|option| option.trim().parse::<usize>().is_err())
    }

    /// Whether it may go without an answer.
    pub fn can_be_skipped(&self) -> bool {
        !self.required || self.default.is_some()
    }

    pub fn answer_type(&self) -> AnswerType {
        self.limits.as_ref().map(|limits| limits.kind).unwrap_or_default()
    }

    pub fn default_answer(&self) -> Vec<String> {
        match &self.default {
            Some(DefaultAnswer::One(answer)) => vec![answer.clone()],
            Some(DefaultAnswer::Several(answers)) => answers.clone(),
            None => Vec::new(),
        }
    }

    /// Says what may be answered, if there is anything to say. The default and the pattern in it are untrusted text.
    pub fn answer_hint(&self) -> Option<String> {
        let count = if self.multiple { "any of these" } else { "one of these" };
        let other = if self.free_text { ", or your own words" } else { "" };
        let mut parts = Vec::new();
        parts.extend((!self.options.is_empty()).then(|| format!("{count}{other}")));
        parts.extend(self.limits.iter().flat_map(AnswerLimits::in_words));
        parts.extend(self.default.is_some().then(|| format!("default: {}", self.default_answer().join(", "))));
        parts.extend((!self.required).then(|| "optional".to_owned()));
        parts.extend(self.secret.then(|| "secret".to_owned()));
        (!parts.is_empty()).then(|| parts.join("; "))
    }

    /// All the agent's words for this question, on as many lines as they need.
    pub fn as_text(&self) -> String {
        // An option's later lines are indented, so that a line break in one cannot make another.
        let indented = |text: &str| text.replace('\n', "\n     ");
        let mut lines = Vec::new();
        lines.extend(self.header.iter().map(|header| format!("[{header}]")));
        lines.push(self.text.clone());
        lines.extend(self.description.clone());
        let is_numbered = self.is_numbered();
        for (index, option) in self.options.iter().enumerate() {
            let marker = if is_numbered { format!("{}.", index + 1) } else { " -".to_owned() };
            lines.push(format!("  {marker} {}", indented(option)));
            lines.extend(self.option_description(index).map(|description| format!("     {}", indented(description))));
        }
        lines.join("\n")
    }

    /// Whether `text` says nothing but these questions.
    pub fn make_up_text(questions: &[Self], text: &str) -> bool {
        Self::joined_text(questions) == text
    }

    /// The `text` of a request that has no words of its own beside its questions.
    pub fn joined_text(questions: &[Self]) -> String {
        questions.iter().map(|question| question.text.as_str()).collect::<Vec<_>>().join("\n")
    }
}

impl AnswerType {
    /// An answer that is none of the options, as JSON. A text that is not the wanted number stays a text.
    pub fn value_of(self, text: &str) -> serde_json::Value {
        match (self, text.trim().parse()) {
            (Self::Integer | Self::Number, Ok(number)) => serde_json::Value::Number(number),
            _ => text.into(),
        }
    }
}

impl AnswerLimits {
    pub fn in_words(&self) -> Vec<String> {
        let kind = match self.kind {
            AnswerType::Integer => Some("a whole number".to_owned()),
            AnswerType::Number => Some("a number".to_owned()),
            AnswerType::Boolean | AnswerType::String => None,
        };
        let parts = [
            kind,
            range_in_words(self.minimum, self.maximum, ""),
            range_in_words(self.min_length, self.max_length, " characters"),
            range_in_words(self.min_items, self.max_items, " choices"),
            self.format.as_ref().map(|format| format!("format: {format}")),
            self.pattern.as_ref().map(|pattern| format!("pattern: {pattern}")),
        ];
        parts.into_iter().flatten().collect()
    }
}

fn range_in_words<T: std::fmt::Display>(least: Option<T>, most: Option<T>, unit: &str) -> Option<String> {
    match (least, most) {
        (Some(least), Some(most)) => Some(format!("{least} to {most}{unit}")),
        (Some(least), None) => Some(format!("at least {least}{unit}")),
        (None, Some(most)) => Some(format!("at most {most}{unit}")),
        (None, None) => None,
    }
}
