//! What a caller wants to do, with every fact that decides whether it may.

use crate::model::ApprovalMode;

/// A fact about "the caller" is false unless the caller is an agent whose conversation is known.
#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    /// Reads receipts, profiles or counts. A caller who may not do this may use no method of the control table.
    ReadStatus,
    /// Reads what concerns only this machine: the devices, the audit log, and who the caller is.
    ReadLocal,
    /// A mode that cannot affect the decision is not looked up, and is given as `Asks`.
    Prompt {
        target_mode: ApprovalMode,
        caller_mode: ApprovalMode,
    },
    /// Stores a file to attach to a prompt.
    Upload {
        is_in_own_folder: bool,
    },
    /// Types one of the agent's own commands, which the agent runs without asking.
    TypeCommand,
    Respond,
    Interrupt {
        target_descends_from_caller: bool,
    },
    /// Compacts, clears or resumes a conversation, or sets its model.
    ChangeConversation {
        target_descends_from_caller: bool,
    },
    SetMode {
        skips_approvals: bool,
    },
    Cancel {
        target_descends_from_caller: bool,
        was_queued_by_caller: bool,
    },
    Kill {
        target_descends_from_caller: bool,
        target_is_managed: bool,
    },
    Run(RunFacts),
    /// Anything else that is not a read. The text is the command or method.
    Administer(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunFacts {
    pub has_profile: bool,
    /// The request is neither a profile nor an agent and a model in a listed conversation's folder, or sets more than
    /// a name and a prompt besides.
    pub has_options: bool,
    /// The request itself names a program that herdr does not know as an agent.
    pub names_unknown_program: bool,
    /// The first prompt is one of the agent's own commands.
    pub types_command: bool,
    /// herdr knows the program as an agent, and that agent asks before it runs a command.
    pub asks_for_approval: bool,
    pub bypasses_approvals: bool,
    /// The request asks for the user's own approval mode, which may be less strict than the caller's.
    pub inherits_approvals: bool,
    pub has_arguments: bool,
    /// An environment variable that would give the new agent a different program, code or settings from its parent.
    pub changed_variable: Option<String>,
}
