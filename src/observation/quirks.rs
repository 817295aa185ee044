//! What the index must know about one kind of agent to work out which conversations its panes show.

/// The agent's reader supplies these, and each of its panes carries them to the index.
#[derive(Clone, Copy, Debug, Default)]
pub struct PaneQuirks {
    /// The agent's files name no process, so only its bridge can say which conversation a pane has.
    pub is_held_by_bridge: bool,
    /// A loaded bridge always names a conversation. So if none is connected, the last conversation may still be open.
    pub has_permanent_bridge: bool,
    /// `None` for an agent that has no background jobs.
    pub job_viewer: Option<&'static JobViewer>,
    /// What the user is told when a pane's [`PaneBinding`](super::PaneBinding) cannot say which conversation is on screen.
    pub unclear_binding_advice: &'static str,
}

/// How to recognize a pane that only displays the agent's background jobs.
#[derive(Debug)]
pub struct JobViewer {
    /// The subcommand that shows one job, whose id follows it.
    pub attach_subcommand: &'static str,
    /// The subcommand that lists the jobs.
    pub list_subcommand: &'static str,
    /// How the terminal's title ends while it shows that list.
    pub list_title: &'static str,
    /// The terminal's possible titles while it shows a job that has no name.
    pub unnamed_job_titles: &'static [&'static str],
}
