//! Parsing a request, from a line of JSON or a route, and validating its parameters against the committed schema.

use std::{collections::BTreeMap, marker::PhantomData};

use jsonschema::{ValidationError, Validator, error::ValidationErrorKind};
use serde_json::{Map, Value};

use crate::model::{Code, Error, MethodTable, Result, text::inert_line};

/// The longest real read request is about 3 KiB.
pub const MAX_REQUEST_BYTES: usize = 64 << 10;

/// Parses requests for the methods of one table. A method of any other table is unknown.
pub struct RequestParser<T> {
    validators: BTreeMap<&'static str, Validator>,
    table: PhantomData<fn() -> T>,
}

impl<T: MethodTable> Default for RequestParser<T> {
    fn default() -> Self {
        let compile = |(name, schema): &(&'static str, &str)| {
            let schema = serde_json::from_str(schema).ok()?;
            Some((*name, jsonschema::draft7::new(&schema).ok()?))
        };
        Self { validators: T::METHODS.iter().filter_map(compile).collect(), table: PhantomData }
    }
}

impl<T: MethodTable> RequestParser<T> {
    /// The id to answer with, which is null if the line has none, and the call.
    pub fn parse_line(&self, line: &str) -> (Value, Result<T>) {
        match serde_json::from_str(line.trim_start_matches('\u{feff}')) {
            Ok(Value::Object(mut request)) => (request.remove("id").unwrap_or_default(), self.parse_object(request)),
            Ok(_) => (Value::Null, Err(malformed::<T>("the request is not an object"))),
            Err(error) => (Value::Null, Err(malformed::<T>(&format!("the request is not JSON ({error})")))),
        }
    }

    fn parse_object(&self, mut request: Map<String, Value>) -> Result<T> {
        let params = request.remove("params").filter(|params| !params.is_null());
        let method = request.get("method").and_then(Value::as_str);
        let method = method.ok_or_else(|| malformed::<T>("the request has no `method`"))?;
        self.parse_call(method, params.unwrap_or_else(|| Map::new().into()))
    }

    pub fn parse_call(&self, method: &str, params: Value) -> Result<T> {
        let validator = self.validators.get(method).ok_or_else(|| unknown_method::<T>(method))?;
        if let Err(error) = validator.validate(&params) {
            let field = error.instance_path().as_str().trim_start_matches('/');
            let subject = if field.is_empty() { "params".to_owned() } else { format!("`{field}`") };
            let message = format!("wrong {subject} for {method}: {}", inert_line(&explain(&error), 300));
            return Err(Code::InvalidRequest.because("invalid_params", message).with("field", field));
        }
        T::parse(method, params).map_err(|error| Code::InvalidRequest.because("invalid_params", error.to_string()))
    }
}

/// The validator's own message does not name the values of a choice whose values have descriptions, or that may be null.
fn explain(error: &ValidationError) -> String {
    let allowed = allowed_values(error);
    if allowed.is_empty() { error.to_string() } else { format!("it must be one of {}", allowed.join(", ")) }
}

fn allowed_values(error: &ValidationError) -> Vec<String> {
    match error.kind() {
        ValidationErrorKind::Constant { expected_value } => vec![expected_value.to_string()],
        ValidationErrorKind::Enum { options } => {
            options.as_array().into_iter().flatten().map(Value::to_string).collect()
        }
        ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } => {
            context.iter().flatten().flat_map(allowed_values).collect()
        }
        _ => Vec::new(),
    }
}

fn malformed<T: MethodTable>(cause: &str) -> Error {
    let example = T::METHODS.first().map_or("", |(name, _)| name);
    Code::InvalidRequest
        .because("malformed", format!(r#"{cause}; send one line such as {{"id":1,"method":"{example}"}}"#))
}

fn unknown_method<T: MethodTable>(method: &str) -> Error {
    let names: Vec<_> = T::METHODS.iter().map(|(name, _)| *name).collect();
    let message = format!("there is no method `{}`; there are: {}", inert_line(method, 80), names.join(", "));
    Code::UnknownMethod.because("unknown_method", message)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::Act;

    #[test]
    fn a_wrong_choice_is_answered_with_the_allowed_ones() {
        let parser = RequestParser::<Act>::default();
        let respond = json!({ "command_id": "c", "target": "t", "request_id": "r", "decision": "yes" });
        let run = json!({ "command_id": "c", "gc": "soon" });
        for (method, params, allowed) in [
            ("request.respond", respond, ["approve", "deny", "answer"]),
            ("agent.run", run, ["auto", "immediate", "never"]),
        ] {
            let message = parser.parse_call(method, params).err().unwrap().message;
            assert!(allowed.iter().all(|value| message.contains(value)), "{message}");
        }
    }
}
