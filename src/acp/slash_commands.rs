//! Parsing a prompt into one of our slash commands, or into text for the agent.

use agent_client_protocol::v1::schema::{
    AvailableCommand, AvailableCommandInput, AvailableCommandsUpdate, ContentBlock, EmbeddedResourceResource,
    SessionUpdate, UnstructuredCommandInput,
};

use super::{setting::Setting, t3code_quirks};
use crate::model::{Action, Code, Decision, Result, markdown::code};

pub enum SlashCommand<'a> {
    List,
    Open(&'a str),
    Run { profile: &'a str, text: &'a str },
    Screen,
    History,
    Diff(&'a str),
    Follow,
    Interrupt,
    Respond { decision: Decision, arguments: &'a str },
    Compact(&'a str),
    Clear(&'a str),
    Switch { setting: Setting, name: &'a str },
    Resume(&'a str),
    Prompt(&'a str),
}

/// A command's name, its argument hint, its description, and whether it acts.
type CommandSpec = (&'static str, &'static str, &'static str, bool);

const UNBOUND_COMMANDS: &[CommandSpec] = &[
    ("ls", "", "List the conversations in herdr", false),
    ("open", "NUMBER or TARGET", "Make this thread show one conversation", false),
    ("run", "PROFILE TEXT", "Start an agent from a profile", true),
];
const BOUND_COMMANDS: &[CommandSpec] = &[
    ("screen", "", "Show the agent's terminal", false),
    ("history", "", "Show the recent history again", false),
    ("diff", "[branch] [PATH]", "Show what has changed in its git working tree", false),
    ("follow", "", "Watch until the agent's turn is over", false),
    ("approve", "ID [remember]", "Approve one request, and perhaps grant its rule", true),
    ("deny", "ID [MESSAGE]", "Deny one request", true),
    ("answer", "[ID] ANSWER…", "Answer a question", true),
    ("interrupt", "", "Stop the agent's turn", true),
];
/// Each of these is offered only while the conversation has its action.
const CONVERSATION_COMMANDS: &[(Action, CommandSpec)] = &[
    (Action::Compact, ("compact", "", "Compact the conversation, to free its context", true)),
    (Action::Clear, ("clear", "", "Begin a new conversation in the same pane, and show that", true)),
    (Action::Model, ("model", "[NAME]", "List the agent's models, or switch to one", true)),
    (Action::Mode, ("mode", "[NAME]", "List the agent's modes, or switch to one", true)),
    (Action::Resume, ("resume", "[TEXT]", "Start the ended conversation again, with a prompt if you give one", true)),
];

fn conversation_commands(actions: &[Action]) -> impl Iterator<Item = &'static (Action, CommandSpec)> {
    CONVERSATION_COMMANDS.iter().filter(|(action, _)| actions.contains(action))
}

/// Those of the actions that decide which commands are offered.
pub fn actions_with_commands(actions: &[Action]) -> Vec<Action> {
    conversation_commands(actions).map(|(action, _)| *action).collect()
}

/// The commands for those actions, as Markdown, for a client whose menu does not list them.
pub fn command_names(actions: &[Action]) -> Vec<String> {
    conversation_commands(actions).map(|(_, (name, ..))| format!("`/{name}`")).collect()
}

pub fn available_commands(is_bound: bool, may_act: bool, actions: &[Action]) -> SessionUpdate {
    let mut commands = Vec::new();
    let fixed = if is_bound { BOUND_COMMANDS } else { UNBOUND_COMMANDS };
    for &(name, hint, description, acts) in fixed.iter().chain(conversation_commands(actions).map(|(_, spec)| spec)) {
        if may_act || !acts {
            let input = AvailableCommandInput::Unstructured(UnstructuredCommandInput::new(hint));
            commands.push(AvailableCommand::new(name, description).input((!hint.is_empty()).then_some(input)));
        }
    }
    SessionUpdate::AvailableCommandsUpdate(AvailableCommandsUpdate::new(commands))
}

pub fn split_first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}

impl<'a> SlashCommand<'a> {
    pub fn parse(text: &'a str) -> Self {
        let (name, rest) = split_first_word(text.trim());
        let (first, words) = split_first_word(rest);
        match name {
            "/ls" => Self::List,
            "/open" if rest.is_empty() => Self::List,
            "/open" => Self::Open(rest),
            "/run" => Self::Run { profile: first, text: words },
            "/screen" => Self::Screen,
            "/history" => Self::History,
            "/diff" => Self::Diff(rest),
            "/follow" => Self::Follow,
            "/interrupt" => Self::Interrupt,
            "/approve" => Self::Respond { decision: Decision::Approve, arguments: rest },
            "/deny" => Self::Respond { decision: Decision::Deny, arguments: rest },
            "/answer" => Self::Respond { decision: Decision::Answer, arguments: rest },
            "/compact" => Self::Compact(rest),
            "/clear" => Self::Clear(rest),
            "/model" => Self::Switch { setting: Setting::Model, name: rest },
            "/mode" => Self::Switch { setting: Setting::Mode, name: rest },
            "/resume" => Self::Resume(rest),
            _ => Self::Prompt(text),
        }
    }
}

/// Returns the prompt as text. A prompt with other content is refused, because dropping that would change its meaning.
pub fn prompt_text(blocks: Vec<ContentBlock>) -> Result<String> {
    let mut parts = Vec::new();
    let mut refused = Vec::new();
    for block in blocks {
        match block {
            ContentBlock::Text(content) => parts.push(content.text),
            ContentBlock::ResourceLink(link) => parts.push(link.uri),
            ContentBlock::Resource(embedded) => match embedded.resource {
                EmbeddedResourceResource::TextResourceContents(file) => {
                    parts.push(format!("{}:\n{}", file.uri, file.text.replace("\r\n", "\n")));
                }
                EmbeddedResourceResource::BlobResourceContents(file) => refused.push(file.uri),
                _ => refused.push("a resource of an unknown kind".to_owned()),
            },
            ContentBlock::Image(image) => refused.push(image.uri.unwrap_or(image.mime_type)),
            ContentBlock::Audio(audio) => refused.push(audio.mime_type),
            _ => refused.push("content of an unknown kind".to_owned()),
        }
    }
    let text = parts.join("\n");
    if refused.is_empty() {
        return Ok(text);
    }
    let mut names: Vec<String> = t3code_quirks::image_names(&text).map(code).collect();
    if names.len() != refused.len() {
        names = refused.iter().map(|name| code(name)).collect();
    }
    let message = format!("an attachment cannot be passed on: {}; send the prompt without it", names.join(", "));
    Err(Code::Unsupported.because("attachment", message))
}
