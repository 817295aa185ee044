//! The acts on a conversation as a whole: compacting it, beginning a new one, and setting its model or mode.

use std::sync::Arc;

use super::{controller::Controller, preconditions::refusal_error};
use crate::{
    model::{Choices, ChoicesParams, ClearParams, CompactParams, ConfigureParams, Receipt, Refusal, Result},
    store::Actor,
};

impl Controller {
    pub async fn compact(self: &Arc<Self>, _: Actor, _: CompactParams) -> Result<Receipt> {
        Err(refusal_error(Refusal::not_supported()))
    }

    pub async fn clear(self: &Arc<Self>, _: Actor, _: ClearParams) -> Result<Receipt> {
        Err(refusal_error(Refusal::not_supported()))
    }

    pub async fn configure(self: &Arc<Self>, _: Actor, _: ConfigureParams) -> Result<Receipt> {
        Err(refusal_error(Refusal::not_supported()))
    }

    pub async fn choices(&self, _: ChoicesParams) -> Result<Choices> {
        Err(refusal_error(Refusal::not_supported()))
    }
}
