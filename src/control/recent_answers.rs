//! Remembers how the newest requests were answered through us, so that whoever comes second can be told.

use std::{collections::VecDeque, sync::Mutex};

use crate::{
    model::{Decision, Refusal, RequestId},
    platform::locked,
};

const CAPACITY: usize = 64;

#[derive(Default)]
pub struct RecentAnswers(Mutex<VecDeque<(RequestId, Decision)>>);

impl RecentAnswers {
    pub fn add(&self, id: RequestId, decision: Decision) {
        let mut answers = locked(&self.0);
        answers.truncate(CAPACITY - 1);
        answers.push_front((id, decision));
    }

    /// The refusal of another answer to this request, if the first one is remembered.
    pub fn refusal(&self, id: &RequestId) -> Option<Refusal> {
        let answers = locked(&self.0);
        let (_, decision) = answers.iter().find(|(answered, _)| answered == id)?;
        let done = match decision {
            Decision::Approve => "approved",
            Decision::Deny => "denied",
            Decision::Answer => "answered",
        };
        Some(Refusal { explanation: format!("that request has already been {done}"), ..Refusal::request_gone() })
    }
}
