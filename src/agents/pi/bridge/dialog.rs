//! Converts the dialogs of Pi and oh-my-pi to requests. Neither lets an extension answer one.

use serde::Deserialize;
use serde_json::Value;

use crate::{
    bridge::{
        registry::Response,
        script::{DialogAnswer, ScriptDialog},
        steering::OnInterrupt,
    },
    model::{Question, Refusal, RequestKind},
    transcript::{call_details::CallDetails, turn::OpenCall},
};

#[derive(Deserialize)]
pub struct Dialog {
    id: String,
    /// The tool that waits for an approval or an answer. `None` for another extension's dialog.
    tool: Option<String>,
    #[serde(default)]
    input: Value,
    /// The words of another extension's dialog. One that the extension draws itself has none.
    title: Option<String>,
    message: Option<String>,
    #[serde(default)]
    options: Vec<String>,
}

impl Dialog {
    fn extension_dialog(&self) -> CallDetails {
        let words: Vec<_> = self.title.iter().chain(&self.message).filter(|text| !text.is_empty()).cloned().collect();
        let text = if words.is_empty() { "An extension has a dialog open.".to_owned() } else { words.join("\n\n") };
        let question = Question { text: text.clone(), options: self.options.clone(), ..Question::default() };
        let questions = if self.options.is_empty() { Vec::new() } else { vec![question] };
        CallDetails { kind: RequestKind::Question, text, questions, ..CallDetails::default() }
    }
}

impl ScriptDialog for Dialog {
    const AGENT: &'static str = "Pi";
    const STEERING_ON_INTERRUPT: OnInterrupt = OnInterrupt::MayDiscard;
    const CAN_ANSWER: bool = false;

    fn request_key(&self) -> String {
        self.id.clone()
    }

    fn tool_call(&self) -> OpenCall {
        let details = match &self.tool {
            Some(tool) => CallDetails::from_call(tool, &self.input.to_string()),
            None => self.extension_dialog(),
        };
        OpenCall { id: self.id.clone(), details, ..OpenCall::default() }.clipped()
    }

    fn is_answerable(&self) -> bool {
        false
    }

    fn answer(&self, _response: Response) -> Result<DialogAnswer, Refusal> {
        Err(Refusal::not_answerable())
    }
}
