//! Authorizes a call of the control table, and dispatches it to the code that carries it out.

use std::sync::{Arc, LazyLock};

use serde_json::Value;

use crate::{
    access::Operation,
    api::RequestParser,
    control::Controller,
    devices::Devices,
    managed::Manager,
    model::{
        Act, AuditLine, AuditLog, AuditParams, AuthorizeParams, Call, CallerParams, CancelParams, ChoicesParams,
        ClearParams, Code, CommandParams, CompactParams, ConfigureParams, DeclareParams, Device, DevicesParams, Error,
        FocusParams, InterruptParams, InviteParams, KeysParams, KillParams, ListenParams, LocateParams,
        ManagedCountsParams, MethodTable, NOTHING_WAS_DONE, ProfilesParams, Refusal, RespondParams, Result,
        ResumeParams, RevokeParams, RunParams, SendNowParams, SendParams, UploadParams,
        text::{inert_line, json_line},
    },
    store::Actor,
};

pub static ACT_PARSER: LazyLock<RequestParser<Act>> = LazyLock::new(RequestParser::default);

#[derive(Clone)]
pub struct ControlServices {
    pub controller: Arc<Controller>,
    pub manager: Arc<Manager>,
    pub devices: Arc<Devices>,
}

/// What must be authorized to call a method at all. An act with a receipt is authorized again for its target.
fn required_operation(method: &str) -> Operation {
    match method {
        SendParams::NAME
        | UploadParams::NAME
        | CancelParams::NAME
        | SendNowParams::NAME
        | InterruptParams::NAME
        | RespondParams::NAME
        | KeysParams::NAME
        | CompactParams::NAME
        | ClearParams::NAME
        | ConfigureParams::NAME
        | ChoicesParams::NAME
        | ResumeParams::NAME
        | RunParams::NAME
        | KillParams::NAME
        | CommandParams::NAME
        | ProfilesParams::NAME
        | ManagedCountsParams::NAME => Operation::ReadStatus,
        CallerParams::NAME | DeclareParams::NAME | DevicesParams::NAME | AuditParams::NAME => Operation::ReadLocal,
        // A refusal names the command that the caller is likely to have used.
        InviteParams::NAME => Operation::Administer("pair".to_owned()),
        ListenParams::NAME => Operation::Administer("setup".to_owned()),
        RevokeParams::NAME => Operation::Administer("devices revoke".to_owned()),
        FocusParams::NAME => Operation::Administer("focus".to_owned()),
        LocateParams::NAME => Operation::Administer("attach --control".to_owned()),
        // Only a person may call a new method, until it is listed above.
        other => Operation::Administer(other.to_owned()),
    }
}

/// Handles a call from a process on this machine. Returns the result as one line of JSON.
pub async fn call_locally(services: &ControlServices, actor: Actor, pid: Option<u32>, act: Act) -> Result<String> {
    let (name, operation) = match &act {
        Act::Authorize(AuthorizeParams { command }) => (command.as_str(), Operation::Administer(command.clone())),
        other => (other.method(), required_operation(other.method())),
    };
    services.controller.authorizer().check_and_log(&actor, &operation, actor.audit_line(name)).await?;
    dispatch(services, actor, pid, act).await
}

/// A device is authorized before its parameters are parsed. Returns the result as one line of JSON.
pub async fn call_as_device(
    services: &ControlServices,
    device: &Device,
    method: &str,
    params: Value,
) -> Result<String> {
    let actor = Actor::device(device);
    let is_known = Act::METHODS.iter().any(|(name, _)| *name == method);
    let operation = if is_known { required_operation(method) } else { Operation::ReadStatus };
    let command_id = inert_line(params["command_id"].as_str().unwrap_or_default(), 128).into();
    let line = AuditLine { command_id, ..actor.audit_line(&inert_line(method, 80)) };
    services.controller.authorizer().check_and_log(&actor, &operation, line).await?;
    dispatch(services, actor, None, ACT_PARSER.parse_call(method, params)?).await.map_err(forbid_other_environment)
}

async fn dispatch(services: &ControlServices, actor: Actor, pid: Option<u32>, act: Act) -> Result<String> {
    let ControlServices { controller, manager, devices } = services;
    Ok(match act {
        Act::Send(params) => json_line(&controller.perform(actor, params).await?),
        Act::Upload(params) => json_line(&controller.upload_encoded(&actor, params).await?),
        Act::Cancel(params) => json_line(&controller.perform(actor, params).await?),
        Act::SendNow(params) => json_line(&controller.perform(actor, params).await?),
        Act::Interrupt(params) => json_line(&controller.perform(actor, params).await?),
        Act::Respond(params) => json_line(&controller.perform(actor, params).await?),
        Act::Keys(params) => json_line(&controller.perform(actor, params).await?),
        Act::Compact(params) => json_line(&controller.perform(actor, params).await?),
        Act::Clear(params) => json_line(&controller.perform(actor, params).await?),
        Act::Configure(params) => json_line(&controller.perform(actor, params).await?),
        Act::Choices(params) => json_line(&controller.choices(params).await?),
        Act::Resume(params) => json_line(&manager.resume(actor, params).await?),
        Act::Kill(params) => json_line(&manager.kill(actor, params).await?),
        Act::Run(params) => json_line(&manager.run(actor, params).await?),
        Act::Profiles(_) => json_line(&manager.profiles().await),
        Act::ManagedCounts(_) => json_line(&manager.counts().await),
        Act::Command(params) => json_line(&controller.receipt(&params.command_id).await?),
        Act::Focus(params) => json_line(&controller.focus(&params.target).await?),
        Act::Locate(params) => {
            let place = controller.locate(&params.target).await?;
            if let Some(pid) = pid {
                manager.add_viewer(pid, place.conversation_id).await?;
            }
            json_line(&place)
        }
        Act::Caller(_) | Act::Declare(_) | Act::Authorize(_) => json_line(&controller.authorizer().describe(&actor)),
        Act::Audit(AuditParams { limit }) => {
            json_line(&AuditLog { entries: controller.store().transact(move |it| it.audit_lines(limit)).await? })
        }
        Act::Invite(params) => json_line(&devices.invite(&actor, params).await?),
        Act::Devices(_) => json_line(&devices.list()),
        Act::Listen(_) => json_line(&devices.listen(&actor).await?),
        Act::Revoke(params) => json_line(&devices.revoke(actor, &params.device_id).await?),
    })
}

fn forbid_other_environment(error: Error) -> Error {
    let reason = Refusal::other_environment().reason;
    if error.reason() != Some(reason) {
        return error;
    }
    let message = format!("that conversation is in another environment; pair this device there{NOTHING_WAS_DONE}");
    Code::Forbidden.because(reason, message)
}
