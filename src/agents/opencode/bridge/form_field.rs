//! One field of an OpenCode form. It has JSON Schema's names for all but its options.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{
    model::Question,
    transcript::{form, record::JsonRecord},
};

const FILLABLE_TYPES: &[&str] = &["string", "number", "integer", "boolean", "multiselect"];

#[derive(Deserialize)]
pub struct FormField(Map<String, Value>);

impl FormField {
    fn get(&self, key: &str) -> &Value {
        self.0.get(key).unwrap_or(&Value::Null)
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.get(key).as_str()
    }

    /// A field that depends on another's answer cannot be put as one of our questions.
    pub fn is_fillable(&self) -> bool {
        let has_condition = self.get("when").as_array().is_some_and(|conditions| !conditions.is_empty());
        self.text("type").is_some_and(|kind| FILLABLE_TYPES.contains(&kind)) && !has_condition
    }

    /// Describes a field that is not fillable: a step on a web page by its words, and any other raw.
    pub fn in_words(&self) -> String {
        if self.get("type") != "external" {
            return json!(self.0).to_string();
        }
        ["title", "description", "url"].iter().filter_map(|key| self.text(key)).collect::<Vec<_>>().join("\n")
    }

    /// The model's `question` tool has the question in `description`, and marks none as required.
    pub fn question(&self, is_from_question_tool: bool) -> Question {
        let key = self.text("key").unwrap_or_default();
        let mut question = self.with_schema(|schema| form::field_question(key, schema));
        question.free_text |= self.get("custom") == true;
        question.required = is_from_question_tool || self.get("required") == true;
        let title = self.text("title").filter(|title| !title.trim().is_empty());
        if let Some(text) = question.description.take_if(|_| is_from_question_tool || title.is_none()) {
            question.text = text;
            question.header = title.map(str::to_owned);
        }
        question
    }

    /// The key and value for the filled form, or `None` if the answer is empty.
    pub fn entry(&self, answer: &[String]) -> Option<(String, Value)> {
        Some((self.text("key")?.to_owned(), self.with_schema(|schema| form::field_value(schema, answer))?))
    }

    fn with_schema<T>(&self, read: impl FnOnce(&JsonRecord) -> T) -> T {
        let as_schema = |option: &Value| json!({ "const": option["value"], "title": option["label"], "description": option["description"] });
        let options: Vec<_> = self.get("options").as_array().into_iter().flatten().map(as_schema).collect();
        let mut schema = json!(self.0);
        if self.get("type") == "multiselect" {
            schema["type"] = "array".into();
            schema["items"] = json!({ "anyOf": options });
        } else {
            schema["oneOf"] = options.into();
        }
        read(&JsonRecord::parse(&schema.to_string()).unwrap_or_default())
    }
}
