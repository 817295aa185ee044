//! Checking replies against the committed schemas.

use std::{
    collections::BTreeMap,
    sync::{LazyLock, Mutex},
};

use serde_json::Value;

#[track_caller]
pub fn check(name: &str, reply: &Value) {
    static VALIDATORS: LazyLock<Mutex<BTreeMap<String, jsonschema::Validator>>> = LazyLock::new(Mutex::default);
    let compile = || {
        jsonschema::validator_for(&super::read_json(format!("{}/schemas/{name}.json", env!("CARGO_MANIFEST_DIR"))))
            .unwrap()
    };
    let outcome = VALIDATORS
        .lock()
        .unwrap()
        .entry(name.to_owned())
        .or_insert_with(compile)
        .validate(reply)
        .map_err(|error| error.to_string());
    assert_eq!(outcome, Ok(()), "{name}: {reply:#}");
}
