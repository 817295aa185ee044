//! A tool call's arguments, with a record of which have been shown, so that none is dropped unseen.

use super::record::JsonRecord;

/// These only say how the agent waits for a command and reports its output, or what it would like to have remembered.
const UNIMPORTANT_KEYS: &[&str] = &["yield_time_ms", "max_output_tokens", "initial_wait", "shellId", "prefix_rule"];
/// Each of these states a default. The values are JSON.
const DEFAULT_VALUES: &[(&str, &str)] = &[("mode", r#""sync""#), ("sandbox_permissions", r#""use_default""#)];

#[derive(Clone)]
pub struct CallArguments<'a> {
    pub fields: JsonRecord<'a>,
    shown: Vec<&'static str>,
}

impl<'a> CallArguments<'a> {
    pub fn new(fields: JsonRecord<'a>) -> Self {
        Self { fields, shown: Vec::new() }
    }

    pub fn mark_shown(&mut self, key: &'static str) {
        self.shown.push(key);
    }

    /// Takes the first of these string arguments that is not blank.
    pub fn take_text(&mut self, keys: &[&'static str]) -> Option<String> {
        let (key, text) = keys.iter().find_map(|key| Some((*key, self.fields.first_text(&[key])?)))?;
        self.mark_shown(key);
        Some(text)
    }

    /// Takes the first of these string arguments, even if it is blank.
    pub fn take_content(&mut self, keys: &[&'static str]) -> Option<String> {
        let (key, text) = keys.iter().find_map(|key| Some((*key, self.fields.text(key)?.into_owned())))?;
        self.mark_shown(key);
        Some(text)
    }

    /// Takes all of these boolean arguments, and returns whether one is true.
    pub fn take_flag(&mut self, keys: &[&'static str]) -> bool {
        let booleans = keys.iter().filter(|key| matches!(self.fields.raw(key), Some("true" | "false")));
        self.shown.extend(booleans);
        keys.iter().any(|key| self.fields.flag(key))
    }

    /// The arguments that have not been taken, each with its JSON value.
    pub fn rest(&self) -> Option<String> {
        let describe = |(key, value): (&str, &str)| {
            let is_empty = matches!(value, "null" | r#""""#);
            let is_left_out =
                self.shown.contains(&key) || UNIMPORTANT_KEYS.contains(&key) || DEFAULT_VALUES.contains(&(key, value));
            (!is_empty && !is_left_out).then(|| format!("{key}: {value}"))
        };
        let rest: Vec<String> = self.fields.raw_fields().filter_map(describe).collect();
        (!rest.is_empty()).then(|| rest.join(", "))
    }
}
