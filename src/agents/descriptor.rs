//! The facts about one agent that the shared code needs.

use super::screen::ScreenRules;
use crate::{model::ApprovalMode, providers::NewReader};

pub struct Agent {
    /// herdr's name for the agent, which is also the name of its program.
    pub name: &'static str,
    pub reader: Option<NewReader>,
    /// `None` if we cannot find the agent's input box on its screen.
    pub screen: Option<ScreenRules>,
    pub commands: Commands,
    pub approvals: Approvals,
    pub clearing: Clearing,
    /// The argument that makes the program a daemon, which runs its conversations' commands apart from any terminal.
    pub daemon_subcommand: Option<&'static str>,
    /// The variable in which the agent tells a command which conversation runs it.
    pub session_variable: Option<&'static str>,
    /// The other variables that it sets for its commands. With them, a new agent would take itself for a part of it.
    pub command_variables: &'static [&'static str],
    /// The variables that make the agent load other code or other settings.
    pub loading_variables: &'static [&'static str],
    /// The files in the agent's folder of settings that `herdr integration install` edits.
    pub herdr_integration_edits: &'static [&'static str],
    /// `None` if every herdr's integration works with every version of the agent.
    pub herdr_integration_needs: Option<IntegrationNeeds>,
    /// The default of `per_provider` under `[managed]`.
    pub default_limit: Option<usize>,
}

/// From one major version of the agent on, only the integration of a newer herdr loads in it.
pub struct IntegrationNeeds {
    pub from_agent_major: u64,
    pub herdr_version: &'static str,
    /// A sentence that says what the user can do with an older herdr.
    pub alternative: &'static str,
}

/// The texts that an agent acts on itself, and does not give to the model.
pub struct Commands {
    /// The built-in `/commands` and their aliases, separated by spaces.
    pub names: &'static str,
    /// A typed text that begins with one of these is run.
    pub prefixes: &'static [char],
    /// Each of these is run if it is typed alone.
    pub words: &'static [&'static str],
}

/// How the agent is made to begin a new conversation in the same terminal.
#[derive(Clone, Copy)]
pub enum Clearing {
    /// Its bridge does it, if it offers that action. The bridge keeps the terminal's draft, or refuses if there is one.
    ByBridge,
    /// The same, but the draft would be lost, so the screen must first show an empty input box.
    ByBridgeLosingDraft,
    /// Its bridge has no way, so this command is typed. The bridge is still needed, to name the new conversation.
    Typed(&'static str),
}

pub struct Approvals {
    /// The mode that the agent may be in if nothing shows which it is in.
    pub default_mode: ApprovalMode,
    /// The agent has no approvals at all, whatever its settings say.
    pub never_asks: bool,
    /// An agent that is started with any of these arguments runs commands without asking.
    pub skipping_arguments: &'static [&'static str],
    /// With any of these arguments, a model approves the agent's requests.
    pub model_arguments: &'static [&'static str],
    /// A flag and a value that make the agent ask.
    pub asking_arguments: Option<[&'static str; 2]>,
    /// A variable that turns approvals off, which the agent's transcript does not record.
    pub skipping_variable: Option<&'static str>,
}

impl Agent {
    /// What is assumed of an agent that we know nothing about. Each descriptor states only how it differs.
    pub const UNKNOWN: Self = Self {
        name: "",
        reader: None,
        screen: None,
        commands: Commands::UNKNOWN,
        approvals: Approvals::UNKNOWN,
        clearing: Clearing::ByBridgeLosingDraft,
        daemon_subcommand: None,
        session_variable: None,
        command_variables: &[],
        loading_variables: &[],
        herdr_integration_edits: &[],
        herdr_integration_needs: None,
        default_limit: None,
    };

    pub fn asks_by_default(&self) -> bool {
        self.approvals.default_mode != ApprovalMode::SkipsApprovals
    }
}

impl Commands {
    /// Several agents exit at these words, so an unknown one may too.
    pub const UNKNOWN: Self =
        Self { names: "", prefixes: &['/', '!'], words: &["exit", "quit", ":q", ":q!", ":wq", ":wq!"] };
}

impl Approvals {
    pub const UNKNOWN: Self = Self {
        default_mode: ApprovalMode::Asks,
        never_asks: false,
        skipping_arguments: &[],
        model_arguments: &[],
        asking_arguments: None,
        skipping_variable: None,
    };
    /// For an agent that runs commands without asking unless its settings, which we do not read, say otherwise.
    pub const OFF_BY_DEFAULT: Self = Self { default_mode: ApprovalMode::SkipsApprovals, ..Self::UNKNOWN };
}
