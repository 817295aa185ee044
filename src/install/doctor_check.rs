//! The result of one of `doctor`'s checks.

use serde::Serialize;

#[derive(Serialize)]
pub struct Check {
    pub name: String,
    pub ok: bool,
    pub detail: String,
    /// What the user loses by the gap.
    pub loss: Option<&'static str>,
    pub fix: Option<String>,
}

impl Check {
    pub fn losing(self, loss: &'static str) -> Self {
        Self { loss: (!self.ok).then_some(loss), ..self }
    }
}

pub fn passed(name: &str, detail: impl Into<String>) -> Check {
    Check { name: name.to_owned(), ok: true, detail: detail.into(), loss: None, fix: None }
}

pub fn failed(name: &str, detail: impl Into<String>, fix: impl Into<String>) -> Check {
    Check { ok: false, fix: Some(fix.into()), ..passed(name, detail) }
}
