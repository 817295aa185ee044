//! From a call of the control table to what carries it out.

use std::sync::{Arc, LazyLock};

use crate::{
    api::Parser,
    control::{Actor, Controller, Deed},
    devices::Devices,
    managed::Manager,
    model::{Act, CallerParams, CensusParams, DevicesParams, Error, ProfilesParams, Result, text::json_line},
};

/// Reads requests for this table.
pub static ACTS: LazyLock<Parser<Act>> = LazyLock::new(Parser::default);

/// Those that act.
#[derive(Clone)]
pub struct Acting {
    pub controller: Arc<Controller>,
    pub manager: Arc<Manager>,
    pub devices: Arc<Devices>,
}

/// The result, as one line of JSON.
pub async fn call(acting: &Acting, actor: Actor, act: Act) -> Result<String> {
    let Acting { controller, manager, devices } = acting;
    let deed = match act {
        Act::Send(params) => Deed::Send(params),
        Act::Cancel(params) => Deed::Cancel(params),
        Act::Interrupt(params) => Deed::Interrupt(params),
        Act::Respond(params) => Deed::Respond(params),
        Act::Kill(params) => Deed::Kill(params),
        Act::Run(params) => return Ok(json_line(&manager.run(actor, params).await?)),
        Act::Profiles(ProfilesParams {}) => return Ok(json_line(&manager.profiles())),
        Act::Census(CensusParams {}) => return Ok(json_line(&manager.census().await)),
        Act::Command(params) => {
            let of_run = manager.receipt(&params.command_id);
            return Ok(json_line(&of_run.map_or_else(|| controller.receipt(&params.command_id), Ok)?));
        }
        Act::Focus(params) => return Ok(json_line(&controller.focus(&params.target).await?)),
        Act::Locate(params) => {
            let place = controller.locate(&params.target).await?;
            manager.note_viewer(&actor, place.conversation_id).await?;
            return Ok(json_line(&place));
        }
        Act::Caller(CallerParams {}) => return Ok(json_line(&controller.standing(&actor))),
        Act::Invite(params) => return Ok(json_line(&devices.invite(&actor, params).await?)),
        Act::Devices(DevicesParams {}) => return Ok(json_line(&devices.list())),
        Act::Revoke(params) => return Ok(json_line(&devices.revoke(actor, &params.device_id).await?)),
    };
    if manager.receipt(deed.command_id()).is_some() {
        return Err(Error::command_id_reused());
    }
    if let Deed::Kill(params) = &deed
        && let Some(outcome) = manager.kill(&actor, params).await
    {
        return Ok(json_line(&outcome?));
    }
    Ok(json_line(&controller.perform(actor, deed).await?))
}
