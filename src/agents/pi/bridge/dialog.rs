//! Converts the dialogs of Pi and oh-my-pi to requests. Neither lets an extension answer one.

use serde::Deserialize;
use serde_json::Value;

use crate::{
    bridge::{
        registry::Response,
        script::{DialogAnswer, ScriptDialog},
        steering::OnInterrupt,
    },
    model::{Refusal, RequestKind},
    transcript::{call_details::CallDetails, turn::OpenCall},
};

#[derive(Deserialize)]
pub struct Dialog {
    id: String,
    /// The tool that waits for an approval or an answer. `None` for another extension's dialog.
    tool: Option<String>,
    #[serde(default)]
    input: Value,
    /// Pi tells us only this much of another extension's dialog.
    title: Option<String>,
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
            None => CallDetails {
                kind: RequestKind::Question,
                text: self.title.clone().unwrap_or_else(|| "An extension has a dialog open.".to_owned()),
                ..CallDetails::default()
            },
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
