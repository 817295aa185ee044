//! The one place that decides who may do what. It touches no clock, file or socket.

use super::{
    operation::{Operation, RunFacts},
    principal::{AgentRights, Principal},
};
use crate::model::{Code, DeviceRole, Error, NOTHING_WAS_DONE, Result};

/// A refusal has the code `forbidden`, and its message says who can do the operation instead.
pub fn authorize(principal: &Principal, operation: &Operation) -> Result<()> {
    match principal {
        Principal::Person => Ok(()),
        Principal::Agent(rights) => authorize_agent(*rights, operation),
        Principal::Device(DeviceRole::Control) => authorize_remote(operation),
        Principal::Device(DeviceRole::View) => Err(forbidden("view_only", "this device is paired only to view")),
        Principal::RevokedDevice => Err(forbidden("device_revoked", "the device has been revoked")),
        Principal::Acp { has_control: false, .. } => {
            Err(forbidden("read_only", "t3code can only read; `herdr-spyglass t3code link --control` lets it act"))
        }
        Principal::Acp { process, has_control: true } => {
            authorize(process, operation)?;
            authorize_remote(operation)
        }
    }
}

fn forbidden(reason: &str, message: &str) -> Error {
    Code::Forbidden.because(reason, format!("{message}{NOTHING_WAS_DONE}"))
}

/// `what` completes "an agent may not".
fn forbid_agent(what: &str) -> Result<()> {
    let message = format!("this command was started by an agent, and an agent may not {what}; ask the user to do it");
    Err(forbidden("agent_caller", &message))
}

fn authorize_agent(rights: AgentRights, operation: &Operation) -> Result<()> {
    match operation {
        Operation::ReadStatus | Operation::ReadLocal => Ok(()),
        Operation::Prompt { target_mode, caller_mode } if target_mode > caller_mode => forbid_agent(&format!(
            "prompt a less strict one: the target counts as one that {target_mode}, and the caller as one that {caller_mode}"
        )),
        Operation::Prompt { .. } => Ok(()),
        Operation::TypeCommand => forbid_agent("type another agent's commands, or its own"),
        Operation::Respond if rights.may_respond => Ok(()),
        Operation::Respond => forbid_agent("answer a request, unless [control] has `agents_may_respond = true`"),
        Operation::Interrupt { target_descends_from_caller: true }
        | Operation::ChangeConversation { target_descends_from_caller: true }
        | Operation::Kill { target_descends_from_caller: true, .. }
        | Operation::Cancel { target_descends_from_caller: true, .. }
        | Operation::Cancel { was_queued_by_caller: true, .. } => Ok(()),
        Operation::Interrupt { .. } => forbid_agent("interrupt an agent that it did not start"),
        Operation::ChangeConversation { .. } => {
            forbid_agent("compact, clear, resume or set the model of an agent that it did not start")
        }
        Operation::SetMode { .. } => forbid_agent("set an agent's mode"),
        Operation::Kill { .. } => forbid_agent("kill an agent that it did not start"),
        Operation::Cancel { .. } => forbid_agent("cancel someone else's prompt"),
        Operation::Run(run) => authorize_child_run(rights, run),
        Operation::Administer(command) => forbid_agent(&format!("use `{command}`")),
    }
}

/// A child gets no more permission than its parent has.
fn authorize_child_run(rights: AgentRights, run: &RunFacts) -> Result<()> {
    if run.types_command {
        return authorize_agent(rights, &Operation::TypeCommand);
    }
    if rights.was_run_with_bypass {
        return Ok(());
    }
    if run.bypasses_approvals {
        return forbid_agent("give --permissions bypass");
    }
    if run.inherits_approvals {
        return forbid_agent("give --permissions inherit");
    }
    if run.has_arguments {
        return forbid_agent("give arguments after --");
    }
    if run.has_profile {
        return forbid_agent("start a profile");
    }
    if !run.asks_for_approval {
        return forbid_agent("start a program that may run commands without asking");
    }
    match &run.changed_variable {
        Some(name) => forbid_agent(&format!("start an agent with another {name} than its own")),
        None => Ok(()),
    }
}

/// The rights of a control device, and of a client of `acp --control`.
fn authorize_remote(operation: &Operation) -> Result<()> {
    match operation {
        Operation::TypeCommand | Operation::Run(RunFacts { types_command: true, .. }) => {
            Err(forbidden("command_prompt", "an agent's own commands can be typed only on the machine itself"))
        }
        Operation::Run(run) if run.has_options => Err(forbidden(
            "profile_only",
            "give a `profile`, or else `like` with any `agent` and `model`, and besides only `text`, `name` and `worktree`",
        )),
        Operation::Run(run) if run.names_unknown_program => {
            Err(forbidden("unknown_agent", "only an agent that herdr knows can be started from here"))
        }
        Operation::Kill { target_is_managed: false, .. } => {
            Err(forbidden("not_managed", "only agents that Spyglass started can be closed from here"))
        }
        Operation::SetMode { skips_approvals: true } => {
            Err(forbidden("skips_approvals", "a mode that skips approvals can be set only on the machine itself"))
        }
        Operation::ReadLocal | Operation::Administer(_) => {
            Err(forbidden("not_for_devices", "that can be done only on the machine itself"))
        }
        Operation::ReadStatus
        | Operation::Prompt { .. }
        | Operation::Respond
        | Operation::Interrupt { .. }
        | Operation::ChangeConversation { .. }
        | Operation::SetMode { .. }
        | Operation::Cancel { .. }
        | Operation::Kill { .. }
        | Operation::Run(_) => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ApprovalMode::{AcceptsEdits, Asks, ModelApproves, SkipsApprovals};

    fn acp(process: Principal, has_control: bool) -> Principal {
        Principal::Acp { process: Box::new(process), has_control }
    }

    /// The columns of the table below.
    fn principals() -> [Principal; 10] {
        let plain = AgentRights::default();
        [
            Principal::Person,
            Principal::Agent(plain),
            Principal::Agent(AgentRights { may_respond: true, ..plain }),
            Principal::Agent(AgentRights { was_run_with_bypass: true, ..plain }),
            Principal::Device(DeviceRole::Control),
            acp(Principal::Person, true),
            acp(Principal::Agent(plain), true),
            acp(Principal::Person, false),
            Principal::Device(DeviceRole::View),
            Principal::RevokedDevice,
        ]
    }

    #[test]
    fn each_principal_may_do_exactly_its_column() {
        use Operation::{Cancel, Interrupt, Kill, Prompt, Run};
        let plain = || RunFacts { asks_for_approval: true, has_options: true, ..RunFacts::default() };
        let like = || RunFacts { has_options: false, ..plain() };
        let profile = || RunFacts { has_profile: true, ..like() };
        // The groups are a person, three kinds of agent, a control device, two ACP clients, and three that cannot act.
        let table = [
            ("Y YYY Y YY ---", Operation::ReadStatus),
            ("Y YYY - -- ---", Operation::ReadLocal),
            ("Y YYY Y YY ---", Prompt { target_mode: Asks, caller_mode: Asks }),
            ("Y YYY Y YY ---", Prompt { target_mode: AcceptsEdits, caller_mode: ModelApproves }),
            ("Y YYY Y YY ---", Prompt { target_mode: SkipsApprovals, caller_mode: SkipsApprovals }),
            ("Y --- Y Y- ---", Prompt { target_mode: AcceptsEdits, caller_mode: Asks }),
            ("Y --- Y Y- ---", Prompt { target_mode: SkipsApprovals, caller_mode: ModelApproves }),
            ("Y --- - -- ---", Operation::TypeCommand),
            ("Y -Y- Y Y- ---", Operation::Respond),
            ("Y --- Y Y- ---", Interrupt { target_descends_from_caller: false }),
            ("Y YYY Y YY ---", Interrupt { target_descends_from_caller: true }),
            ("Y --- Y Y- ---", Operation::ChangeConversation { target_descends_from_caller: false }),
            ("Y YYY Y YY ---", Operation::ChangeConversation { target_descends_from_caller: true }),
            ("Y --- Y Y- ---", Operation::SetMode { skips_approvals: false }),
            ("Y --- - -- ---", Operation::SetMode { skips_approvals: true }),
            ("Y --- Y Y- ---", Cancel { target_descends_from_caller: false, was_queued_by_caller: false }),
            ("Y YYY Y YY ---", Cancel { target_descends_from_caller: true, was_queued_by_caller: false }),
            ("Y YYY Y YY ---", Cancel { target_descends_from_caller: false, was_queued_by_caller: true }),
            ("Y --- - -- ---", Kill { target_descends_from_caller: false, target_is_managed: false }),
            ("Y --- Y Y- ---", Kill { target_descends_from_caller: false, target_is_managed: true }),
            ("Y YYY Y YY ---", Kill { target_descends_from_caller: true, target_is_managed: true }),
            ("Y YYY - -- ---", Run(plain())),
            ("Y --Y - -- ---", Run(RunFacts { bypasses_approvals: true, ..plain() })),
            ("Y --Y - -- ---", Run(RunFacts { inherits_approvals: true, ..plain() })),
            ("Y --Y - -- ---", Run(RunFacts { has_arguments: true, ..plain() })),
            ("Y --Y - -- ---", Run(RunFacts { asks_for_approval: false, ..plain() })),
            ("Y --Y - -- ---", Run(RunFacts { changed_variable: Some("PATH".to_owned()), ..plain() })),
            ("Y --- - -- ---", Run(RunFacts { types_command: true, ..plain() })),
            ("Y YYY Y YY ---", Run(like())),
            ("Y --Y Y Y- ---", Run(RunFacts { asks_for_approval: false, ..like() })),
            ("Y --Y - -- ---", Run(RunFacts { names_unknown_program: true, asks_for_approval: false, ..like() })),
            ("Y --Y Y Y- ---", Run(profile())),
            ("Y --Y - -- ---", Run(RunFacts { has_options: true, ..profile() })),
            ("Y --- - -- ---", Run(RunFacts { types_command: true, ..profile() })),
            ("Y --- - -- ---", Operation::Administer("token".to_owned())),
        ];
        for (expected, operation) in table {
            let mark = |principal: &Principal| match authorize(principal, &operation) {
                Ok(()) => 'Y',
                Err(error) if error.code == Code::Forbidden => '-',
                Err(_) => '?',
            };
            assert_eq!(principals().iter().map(mark).collect::<String>(), expected.replace(' ', ""), "{operation:?}");
        }
    }
}
