//! How much an agent does without asking a person.

/// Each mode does more without asking than the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ApprovalMode {
    /// It asks for whatever the user's own rules and sandbox do not allow.
    Asks,
    AcceptsEdits,
    /// A model decides which requests a person sees.
    ModelApproves,
    SkipsApprovals,
}
