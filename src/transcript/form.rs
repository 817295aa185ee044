//! Forms in the subset of JSON Schema that MCP's elicitation uses, which some agents use for their own questions too.

use serde_json::{Map, Value};

use super::record::JsonRecord;
use crate::model::{AnswerLimits, AnswerType, DefaultAnswer, NO, Question, YES};

/// Each field is looked up among the others. A form with this many is over the size of a request, and so is `clipped`.
const MAX_FIELDS: usize = 1024;

/// One question for each field of `schema`. A lone field without a title is asked for by the form's message.
pub fn questions(message: &str, schema: &JsonRecord) -> Vec<Question> {
    let fields = schema.child("properties");
    let required = schema.strings("required");
    let is_alone = fields.keys().count() == 1;
    let of_field = |name: &str| {
        let untitled = if is_alone && !message.is_empty() { message } else { name };
        Question { required: required.contains(&name.into()), ..field_question(untitled, &fields.child(name)) }
    };
    fields.keys().take(MAX_FIELDS).map(of_field).collect()
}

/// The question for one field. Only the whole form says whether it is required.
pub fn field_question(untitled: &str, field: &JsonRecord) -> Question {
    let choices = choices(field);
    let question = Question {
        text: field.first_text(&["title"]).unwrap_or_else(|| untitled.to_owned()),
        description: field.first_text(&["description"]),
        multiple: is_list(field),
        free_text: choices.is_empty(),
        default: default_answer(field, &choices),
        secret: field.flag("writeOnly") || field.str("format") == "password",
        limits: limits(field),
        ..Question::default()
    };
    question.with_options(choices.into_iter().map(|choice| (choice.label, choice.description)))
}

/// The filled form, from checked answers to its [`questions`]. A field without an answer is left out.
pub fn content(schema: &JsonRecord, answers: &[Vec<String>]) -> Map<String, Value> {
    let fields = schema.child("properties");
    let answered = fields.keys().zip(answers);
    answered.filter_map(|(name, answer)| Some((name.to_owned(), field_value(&fields.child(name), answer)?))).collect()
}

/// What one field gets for a checked answer, or `None` if that is empty.
pub fn field_value(field: &JsonRecord, answer: &[String]) -> Option<Value> {
    let choices = choices(field);
    let value_of = |text: &String| match choices.iter().find(|choice| choice.label == *text) {
        Some(choice) => choice.value.clone(),
        None => answer_type(field).value_of(text),
    };
    let first = answer.first()?;
    Some(if is_list(field) { answer.iter().map(value_of).collect() } else { value_of(first) })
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

/// A string without its quotes, and anything else as JSON.
pub fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::transcript::{call_details::CallDetails, turn::OpenCall};

    const FORM: &str = r#"{"required": ["port"], "properties": {
        "port": {"type": "integer", "title": "Port", "description": "To listen on", "minimum": 1024, "default": 1080},
        "wipe": {"type": "boolean", "default": false},
        "where": {"oneOf": [{"const": "p", "title": "Live", "description": "Has users"}, {"const": "s"}], "default": "p"},
        "steps": {"type": "array", "maxItems": 2, "items": {"enum": ["a", "b"], "enumNames": ["Lint, format", "Test"]}},
        "note": {"type": "string"}
    }}"#;

    fn parse(schema: &str) -> JsonRecord<'_> {
        JsonRecord::parse(schema).unwrap()
    }

    fn filled(schema: &str, answers: Value) -> Value {
        content(&parse(schema), &serde_json::from_value::<Vec<Vec<String>>>(answers).unwrap()).into()
    }

    #[test]
    fn a_form_that_loses_fields_to_the_limit_is_too_large_for_a_request() {
        let fields: Map<String, Value> = (0..=MAX_FIELDS).map(|number| (number.to_string(), json!({}))).collect();
        let questions = questions("", &parse(&json!({ "properties": fields }).to_string()));
        assert_eq!(questions.len(), MAX_FIELDS);
        let details = CallDetails { questions, ..CallDetails::default() };
        assert!(OpenCall { details, ..OpenCall::default() }.clipped().details.clipped);
    }

    #[test]
    fn each_field_keeps_its_words_default_and_limits_in_the_order_of_the_form() {
        let asked = questions("Deploy", &parse(FORM));
        let texts: Vec<_> = asked.iter().map(|question| question.text.as_str()).collect();
        assert_eq!(texts, ["Port", "wipe", "where", "steps", "note"]);
        assert_eq!(asked[0].description.as_deref(), Some("To listen on"));
        assert_eq!(asked[0].limits.as_ref().unwrap().minimum, Some(1024.0));
        assert_eq!(asked[0].default_answer(), ["1080"]);
        assert_eq!(asked[1].options, [YES, NO]);
        assert_eq!(asked[1].default_answer(), [NO]);
        assert_eq!(asked[2].options, ["Live", "s"]);
        assert_eq!(asked[2].descriptions, ["Has users", ""]);
        assert_eq!(asked[2].default_answer(), ["Live"]);
        assert!(asked[3].multiple);
        assert_eq!(asked[3].limits.as_ref().unwrap().max_items, Some(2));
        let flags: Vec<_> = asked.iter().map(|question| (question.required, question.free_text)).collect();
        assert_eq!(flags, [(true, true), (false, false), (false, false), (false, false), (false, true)]);
    }

    #[test]
    fn a_lone_field_without_a_title_is_the_message_and_is_optional_unless_it_is_listed() {
        let asked = questions("Which tag?", &parse(r#"{"properties": {"tag": {"type": "string"}}}"#));
        assert_eq!((asked[0].text.as_str(), asked[0].required), ("Which tag?", false));
    }

    #[test]
    fn an_answer_gets_the_fields_type_and_the_options_value_and_an_empty_one_is_left_out() {
        let answers = json!([["1100"], ["No"], ["Live"], ["Lint, format", "Test"], []]);
        assert_eq!(filled(FORM, answers), json!({ "port": 1100, "wipe": false, "where": "p", "steps": ["a", "b"] }));
        assert_eq!(filled(FORM, json!([[], [], [], [], ["12"]])), json!({ "note": "12" }));
    }

    #[test]
    fn two_options_with_one_label_can_each_be_chosen() {
        let form =
            r#"{"properties": {"x": {"oneOf": [{"const": "a", "title": "Go"}, {"const": "b", "title": "Go"}]}}}"#;
        assert_eq!(questions("", &parse(form))[0].options, ["Go (a)", "Go (b)"]);
        assert_eq!(filled(form, json!([["Go (b)"]])), json!({ "x": "b" }));
    }
}
