//! Checking requests against the committed schemas.

use std::sync::OnceLock;

use jsonschema::Validator;
use serde_json::Value;

use crate::model::{Code, Method, Result, text::inert_line};

fn source(method: Method) -> &'static str {
    match method {
        Method::Environment => include_str!("../../schemas/environment.get.params.json"),
        Method::List => include_str!("../../schemas/conversation.list.params.json"),
        Method::Get => include_str!("../../schemas/conversation.get.params.json"),
        Method::Terminal => include_str!("../../schemas/terminal.read.params.json"),
        Method::Transcript => include_str!("../../schemas/transcript.read.params.json"),
        Method::Search => include_str!("../../schemas/conversation.search.params.json"),
        Method::Subscribe => include_str!("../../schemas/events.subscribe.params.json"),
    }
}

/// Compiled once.
pub fn validator(method: Method) -> Option<&'static Validator> {
    static VALIDATORS: [OnceLock<Option<Validator>>; Method::ALL.len()] =
        [const { OnceLock::new() }; Method::ALL.len()];
    VALIDATORS[method as usize]
        .get_or_init(|| jsonschema::draft7::new(&serde_json::from_str(source(method)).ok()?).ok())
        .as_ref()
}

pub fn check(method: Method, params: &Value) -> Result<()> {
    let validator =
        validator(method).ok_or_else(|| Code::ServerError.because("internal", "this build's schema is broken"))?;
    validator.validate(params).map_err(|error| {
        let field = error.instance_path().as_str().trim_start_matches('/').to_owned();
        let subject = if field.is_empty() { "params".to_owned() } else { format!("`{field}`") };
        let message = format!("wrong {subject} for {}: {}", method.name(), inert_line(&error.to_string(), 300));
        Code::InvalidRequest.because("invalid_params", message).with("field", field)
    })
}

#[cfg(test)]
mod tests {
    use schemars::{JsonSchema, generate::SchemaSettings};

    use crate::model::*;

    fn generate<T: JsonSchema>(settings: SchemaSettings) -> String {
        serde_json::to_string_pretty(&settings.into_generator().into_root_schema_for::<T>()).unwrap() + "\n"
    }

    fn pair<Params: JsonSchema, Outcome: JsonSchema>(method: Method) -> [(String, String); 2] {
        // Inlined, so that a wrong value is answered with the right ones.
        let inlined = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
        [
            (format!("{}.params", method.name()), generate::<Params>(inlined)),
            (format!("{}.result", method.name()), generate::<Outcome>(SchemaSettings::draft07().for_serialize())),
        ]
    }

    #[test]
    fn the_committed_schemas_match_the_types() {
        let methods = [
            pair::<NoParams, EnvironmentInfo>(Method::Environment),
            pair::<ListParams, Listing>(Method::List),
            pair::<GetParams, Found>(Method::Get),
            pair::<TerminalParams, Screen>(Method::Terminal),
            pair::<TranscriptParams, TranscriptPage>(Method::Transcript),
            pair::<SearchParams, Matches>(Method::Search),
            pair::<SubscribeParams, Event>(Method::Subscribe),
        ];
        let error = ("error".to_owned(), generate::<Error>(SchemaSettings::draft07().for_serialize()));
        for (name, generated) in methods.into_iter().flatten().chain([error]) {
            let path = format!("{}/schemas/{name}.json", env!("CARGO_MANIFEST_DIR"));
            if std::env::var_os("UPDATE_SCHEMAS").is_some() {
                std::fs::write(&path, &generated).unwrap();
            }
            assert!(
                std::fs::read_to_string(&path).unwrap() == generated,
                "{name} has drifted; run `UPDATE_SCHEMAS=1 cargo test --lib schema`"
            );
        }
    }
}
