//! A request as one line of JSON.

use serde_json::Value;

use crate::model::{Code, Method, Result, text::inert_line};

/// The longest real request is about 3 KiB.
pub const MAX_REQUEST_BYTES: usize = 64 << 10;

/// The id to answer with, which is null if the line has none, and the call.
pub fn parse_request(line: &str) -> (Value, Result<(Method, Value)>) {
    let invalid = |cause: &str| {
        Code::InvalidRequest
            .because("malformed", format!(r#"{cause}; send one line such as {{"id":1,"method":"conversation.list"}}"#))
    };
    let mut request = match serde_json::from_str(line.trim_start_matches('\u{feff}')) {
        Ok(Value::Object(request)) => request,
        Ok(_) => return (Value::Null, Err(invalid("the request is not an object"))),
        Err(error) => return (Value::Null, Err(invalid(&format!("the request is not JSON ({error})")))),
    };
    let id = request.remove("id").unwrap_or_default();
    let params = request
        .remove("params")
        .filter(|params| !params.is_null())
        .unwrap_or_else(|| Value::Object(Default::default()));
    let method =
        request.get("method").and_then(Value::as_str).ok_or_else(|| invalid("the request has no `method`")).and_then(
            |name| {
                Method::ALL.into_iter().find(|method| method.name() == name).ok_or_else(|| {
                    let message = format!(
                        "there is no method `{}`; there are: {}",
                        inert_line(name, 80),
                        Method::ALL.map(Method::name).join(", ")
                    );
                    Code::UnknownMethod.because("unknown_method", message)
                })
            },
        );
    (id, method.map(|method| (method, params)))
}
