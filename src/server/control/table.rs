//! Authorizes a call of the control table, and dispatches it to the code that carries it out.

use std::sync::{Arc, LazyLock};

use serde_json::Value;

use crate::{
    access::Operation,
    api::Parser,
    control::Controller,
    devices::Devices,
    managed::Manager,
    model::{
        Act, AuditLine, AuditLog, AuditParams, AuthorizeParams, Call, CallerParams, CancelParams, CensusParams, Code,
        CommandParams, DeclareParams, Device, DevicesParams, Error, FocusParams, InterruptParams, InviteParams,
        KillParams, LocateParams, NOTHING_WAS_DONE, Obstacle, ProfilesParams, RespondParams, Result, RevokeParams,
        RunParams, SendParams, Table,
        text::{inert_line, json_line},
    },
    store::Actor,
};

pub static ACTS: LazyLock<Parser<Act>> = LazyLock::new(Parser::default);

#[derive(Clone)]
pub struct Acting {
    pub controller: Arc<Controller>,
    pub manager: Arc<Manager>,
    pub devices: Arc<Devices>,
}

/// What must be authorized to call a method at all. An act with a receipt is authorized again for its target.
fn operation_of(method: &str) -> Operation {
    match method {
        SendParams::NAME
        | CancelParams::NAME
        | InterruptParams::NAME
        | RespondParams::NAME
        | RunParams::NAME
        | KillParams::NAME
        | CommandParams::NAME
        | ProfilesParams::NAME
        | CensusParams::NAME => Operation::ReadProgress,
        CallerParams::NAME | DeclareParams::NAME | DevicesParams::NAME | AuditParams::NAME => Operation::ReadLocal,
        // A refusal names the command that the caller is likely to have used.
        InviteParams::NAME => Operation::Administer("pair".to_owned()),
        RevokeParams::NAME => Operation::Administer("devices revoke".to_owned()),
        FocusParams::NAME => Operation::Administer("focus".to_owned()),
        LocateParams::NAME => Operation::Administer("attach --control".to_owned()),
        // Only a person may call a new method, until it is listed above.
        other => Operation::Administer(other.to_owned()),
    }
}

/// Handles a call from a process on this machine. Returns the result as one line of JSON.
pub async fn call_locally(services: &Acting, actor: Actor, pid: Option<u32>, act: Act) -> Result<String> {
    let (name, operation) = match &act {
        Act::Authorize(AuthorizeParams { command }) => (command.as_str(), Operation::Administer(command.clone())),
        other => (other.method(), operation_of(other.method())),
    };
    services.controller.authorizer().check_and_log(&actor, &operation, actor.audit_line(name)).await?;
    dispatch(services, actor, pid, act).await
}

/// A device is authorized before its parameters are parsed. Returns the result as one line of JSON.
pub async fn call_as_device(services: &Acting, device: &Device, method: &str, params: Value) -> Result<String> {
    let actor = Actor::device(device);
    let is_known = Act::METHODS.iter().any(|(name, _)| *name == method);
    let operation = if is_known { operation_of(method) } else { Operation::ReadProgress };
    let command_id = inert_line(params["command_id"].as_str().unwrap_or_default(), 128).into();
    let line = AuditLine { command_id, ..actor.audit_line(&inert_line(method, 80)) };
    services.controller.authorizer().check_and_log(&actor, &operation, line).await?;
    dispatch(services, actor, None, ACTS.call(method, params)?).await.map_err(forbid_other_environment)
}

async fn dispatch(services: &Acting, actor: Actor, pid: Option<u32>, act: Act) -> Result<String> {
    let Acting { controller, manager, devices } = services;
    Ok(match act {
        Act::Send(params) => json_line(&controller.perform(actor, params).await?),
        Act::Cancel(params) => json_line(&controller.perform(actor, params).await?),
        Act::Interrupt(params) => json_line(&controller.perform(actor, params).await?),
        Act::Respond(params) => json_line(&controller.perform(actor, params).await?),
        Act::Kill(params) => json_line(&manager.kill(actor, params).await?),
        Act::Run(params) => json_line(&manager.run(actor, params).await?),
        Act::Profiles(_) => json_line(&manager.profiles()),
        Act::Census(_) => json_line(&manager.census().await),
        Act::Command(params) => json_line(&controller.receipt(&params.command_id).await?),
        Act::Focus(params) => json_line(&controller.focus(&params.target).await?),
        Act::Locate(params) => {
            let place = controller.locate(&params.target).await?;
            if let Some(pid) = pid {
                manager.note_viewer(pid, place.conversation_id).await?;
            }
            json_line(&place)
        }
        Act::Caller(_) | Act::Declare(_) | Act::Authorize(_) => json_line(&controller.authorizer().describe(&actor)),
        Act::Audit(AuditParams { limit }) => {
            json_line(&AuditLog { entries: controller.store().transact(move |it| it.audit(limit)).await? })
        }
        Act::Invite(params) => json_line(&devices.invite(&actor, params).await?),
        Act::Devices(_) => json_line(&devices.list()),
        Act::Revoke(params) => json_line(&devices.revoke(actor, &params.device_id).await?),
    })
}

fn forbid_other_environment(error: Error) -> Error {
    let reason = Obstacle::other_environment().reason;
    if error.reason() != Some(reason) {
        return error;
    }
    let message = format!("that conversation is in another environment; pair this device there{NOTHING_WAS_DONE}");
    Code::Forbidden.because(reason, message)
}
