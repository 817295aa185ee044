//! Forms in the subset of JSON Schema that MCP's elicitation uses, which some agents use for their own questions too.

use serde_json::{Map, Value};

use super::record::JsonRecord;
use crate::model::{AnswerLimits, AnswerType, DefaultAnswer, NO, Question, YES};

/// One question for each field of `schema`. A lone field without a title is asked for by the form's message.
pub fn questions(message: &str, schema: &JsonRecord) -> Vec<Question> {
    let fields = schema.child("properties");
    let required = schema.strings("required");
    let is_alone = fields.keys().count() == 1;
    let of_field = |name: &str| {
        let field = fields.child(name);
        let untitled = if is_alone && !message.is_empty() { message } else { name };
        let choices = choices(&field);
        let question = Question {
            text: field.first_text(&["title"]).unwrap_or_else(|| untitled.to_owned()),
            description: field.first_text(&["description"]),
            multiple: is_list(&field),
            free_text: choices.is_empty(),
            required: required.contains(&name.into()),
            default: default_answer(&field, &choices),
            secret: field.flag("writeOnly") || field.str("format") == "password",
            limits: limits(&field),
            ..Question::default()
        };
        question.with_options(choices.into_iter().map(|choice| (choice.label, choice.description)))
    };
    fields.keys().map(of_field).collect()
}

/// The filled form, from checked answers to its [`questions`]. A field without an answer is left out.
pub fn content(schema: &JsonRecord, answers: &[Vec<String>]) -> Map<String, Value> {
    let fields = schema.child("properties");
    let filled = fields.keys().zip(answers).filter_map(|(name, answer)| {
        let field = fields.child(name);
        let choices = choices(&field);
        let value_of = |text: &String| match choices.iter().find(|choice| choice.label == *text) {
            Some(choice) => choice.value.clone(),
            None => written_value(answer_type(&field), text),
        };
        let first = answer.first()?;
        let value = if is_list(&field) { answer.iter().map(value_of).collect() } else { value_of(first) };
        Some((name.to_owned(), value))
    });
    filled.collect()
}

/// An answer that is none of the options, as JSON. A text that is not the wanted number stays a text.
pub fn written_value(kind: AnswerType, text: &str) -> Value {
    let is_numeric = matches!(kind, AnswerType::Integer | AnswerType::Number);
    match text.trim().parse() {
        Ok(number) if is_numeric => Value::Number(number),
        _ => text.into(),
    }
}

/// An option's label may differ from the value that the form gets.
struct Choice {
    label: String,
    description: String,
    value: Value,
}

fn choices(field: &JsonRecord) -> Vec<Choice> {
    let plain = |label: String, value| Choice { label, description: String::new(), value };
    if answer_type(field) == AnswerType::Boolean {
        return vec![plain(YES.to_owned(), true.into()), plain(NO.to_owned(), false.into())];
    }
    let listing = if is_list(field) { field.child("items") } else { field.clone() };
    let names = listing.strings("enumNames");
    let values: Vec<Value> = parsed(&listing, "enum").unwrap_or_default();
    let named = values.into_iter().enumerate().map(|(index, value)| {
        let label = names.get(index).map_or_else(|| as_text(&value), ToString::to_string);
        plain(label, value)
    });
    let titled = listing.items("oneOf").chain(listing.items("anyOf")).filter_map(|option| {
        let value: Value = parsed(&option, "const")?;
        let label = option.first_text(&["title"]).unwrap_or_else(|| as_text(&value));
        Some(Choice { label, description: option.str("description").into_owned(), value })
    });
    let mut choices: Vec<Choice> = named.chain(titled).collect();
    tell_apart(&mut choices);
    choices
}

/// An answer names an option by its label, so two options with one label each get their value added.
fn tell_apart(choices: &mut [Choice]) {
    let mut counts = std::collections::HashMap::new();
    for choice in choices.iter() {
        *counts.entry(choice.label.clone()).or_insert(0) += 1;
    }
    for choice in choices.iter_mut().filter(|choice| counts[&choice.label] > 1) {
        choice.label = format!("{} ({})", choice.label, as_text(&choice.value));
    }
}

fn default_answer(field: &JsonRecord, choices: &[Choice]) -> Option<DefaultAnswer> {
    let label_of = |value: &Value| match choices.iter().find(|choice| choice.value == *value) {
        Some(choice) => choice.label.clone(),
        None => as_text(value),
    };
    match parsed(field, "default")? {
        Value::Null => None,
        Value::Array(values) => Some(DefaultAnswer::Several(values.iter().map(label_of).collect())),
        value => Some(DefaultAnswer::One(label_of(&value))),
    }
}

/// The limits that a field states under their names in JSON Schema.
pub fn limits(field: &JsonRecord) -> Option<AnswerLimits> {
    let limits = AnswerLimits {
        kind: answer_type(field),
        minimum: parsed(field, "minimum"),
        maximum: parsed(field, "maximum"),
        min_length: field.number("minLength"),
        max_length: field.number("maxLength"),
        min_items: field.number("minItems"),
        max_items: field.number("maxItems"),
        format: field.first_text(&["format"]),
        pattern: field.first_text(&["pattern"]),
    };
    (limits != AnswerLimits::default()).then_some(limits)
}

fn answer_type(field: &JsonRecord) -> AnswerType {
    parsed(field, "type").unwrap_or_default()
}

fn is_list(field: &JsonRecord) -> bool {
    field.str("type") == "array"
}

fn parsed<T: serde::de::DeserializeOwned>(record: &JsonRecord, key: &str) -> Option<T> {
    serde_json::from_str(record.raw(key)?).ok()
}

fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
