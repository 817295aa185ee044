//! `conversation.resume`: starting an ended conversation again.

use std::sync::Arc;

use super::manager::Manager;
use crate::{
    model::{Code, Result, ResumeParams, RunReceipt},
    store::Actor,
};

impl Manager {
    pub async fn resume(self: &Arc<Self>, _: Actor, _: ResumeParams) -> Result<RunReceipt> {
        Err(Code::StateConflict.because("not_supported", "this agent cannot be resumed"))
    }
}
