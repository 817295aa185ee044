//! The part of the control table that a paired device may use.

use serde_json::Value;

use super::table::{self, ACTS, Acting};
use crate::{
    control::{Actor, AuditLine},
    model::{
        Act, Call, CancelParams, CensusParams, Code, CommandParams, Device, DeviceRole, Error, InterruptParams,
        KillParams, Obstacle, ProfilesParams, RespondParams, Result, RunParams, SendParams, Table, may_be_command,
        text::inert_line,
    },
};

/// A method that is added to the table stays shut to devices until it is named here.
const FOR_DEVICES: [&str; 9] = [
    SendParams::NAME,
    CancelParams::NAME,
    InterruptParams::NAME,
    RespondParams::NAME,
    RunParams::NAME,
    KillParams::NAME,
    CommandParams::NAME,
    ProfilesParams::NAME,
    CensusParams::NAME,
];

/// The result, as one line of JSON.
pub async fn call(acting: &Acting, device: &Device, method: &str, params: Value) -> Result<String> {
    let actor = Actor::device(device);
    let command_id = inert_line(params["command_id"].as_str().unwrap_or_default(), 128).into();
    let error = match allowed(acting, device, method, params).await {
        Ok(act) => return table::call(acting, actor, act).await.map_err(forbid_other_environment),
        Err(error) => error,
    };
    if error.code == Code::Forbidden {
        let line = AuditLine {
            who: actor.who,
            device_id: actor.device_id,
            method: inert_line(method, 80),
            command_id,
            reason: error.reason().map(str::to_owned),
            ..AuditLine::default()
        };
        acting.controller.note(line, "refused").await;
    }
    Err(error)
}

fn forbidden(reason: &str, message: &str) -> Error {
    Code::Forbidden.because(reason, format!("{message}; nothing was done"))
}

async fn allowed(acting: &Acting, device: &Device, method: &str, params: Value) -> Result<Act> {
    if device.role != DeviceRole::Control {
        return Err(forbidden("view_only", "this device can only look; pair it with `herdr-spyglass pair --control`"));
    }
    if !FOR_DEVICES.contains(&method) && Act::METHODS.iter().any(|(name, _)| *name == method) {
        return Err(forbidden("not_for_devices", "that can be done only on the machine itself"));
    }
    let mut act = ACTS.call(method, params)?;
    match &mut act {
        Act::Send(params) => check_is_no_command(&params.text)?,
        Act::Run(params) if !params.is_profile_only() => {
            return Err(forbidden("profile_only", "a device gives a `profile`, and besides only `text` and `name`"));
        }
        Act::Run(params) => check_is_no_command(params.text.as_deref().unwrap_or_default())?,
        Act::Kill(params) => {
            // Without it no other agent can be closed, even if the target comes to mean one.
            params.force = false;
            if acting.controller.find(&params.target).await.is_ok_and(|row| !row.managed) {
                return Err(forbidden("not_managed", "a device can close only agents that `run` started"));
            }
        }
        _ => {}
    }
    Ok(act)
}

/// An agent runs these itself, without asking: `!` as a shell command, and `/` to change its own permissions.
fn check_is_no_command(text: &str) -> Result<()> {
    if may_be_command(text) {
        return Err(forbidden("command_prompt", "a device cannot send a prompt that begins with / or !"));
    }
    Ok(())
}

fn forbid_other_environment(error: Error) -> Error {
    let reason = Obstacle::other_environment().reason;
    if error.reason() == Some(reason) {
        return forbidden(reason, "that conversation is in another environment; pair this device there");
    }
    error
}
