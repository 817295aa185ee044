//! How much an agent does without asking a person.

/// Each mode does more without asking than the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum ApprovalMode {
    /// The agent asks for whatever the user's own rules do not allow.
    #[strum(to_string = "asks for approvals")]
    Asks,
    #[strum(to_string = "changes files without asking")]
    AcceptsEdits,
    /// A model decides which requests a person sees.
    #[strum(to_string = "lets a model approve requests")]
    ModelApproves,
    #[strum(to_string = "skips approvals")]
    SkipsApprovals,
}
