//! `conversation.configure` and `conversation.choices`: setting and listing a conversation's model and mode.

use std::sync::Arc;

use tokio::time::Instant;

use crate::{
    access::Operation,
    bridge::BridgeCommand,
    control::{
        attempt::Attempt,
        controller::{Controller, ROW_UPDATE_TIMEOUT},
        pipeline::ActHandler,
        preconditions::invalid_request,
    },
    model::{
        Action, Choice, Choices, ChoicesParams, ConfigureParams, Conversation, Error, NOTHING_WAS_DONE, Receipt,
        ReceiptState, Result, Via,
    },
    store::{ActRecord, Actor},
};

const MAX_NAME_BYTES: usize = 256;
const NOT_CHECKED: &str = "the agent lists no models, so the name was not checked; a wrong one fails the next prompt";

/// What is to be set, with the name that it is to get.
pub enum Setting {
    Model(String),
    Mode(String),
}

impl Setting {
    fn from_params(params: &ConfigureParams) -> Result<Self> {
        let (setting, name) = match (&params.model, &params.mode) {
            (Some(name), None) => (Self::Model(name.clone()), name),
            (None, Some(name)) => (Self::Mode(name.clone()), name),
            _ => return Err(invalid_request("invalid_params", "give either a `model` or a `mode`")),
        };
        if name.trim().is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
            return Err(invalid_request("invalid_params", "a name is one short line of text"));
        }
        Ok(setting)
    }

    fn action(&self) -> Action {
        match self {
            Self::Model(_) => Action::Model,
            Self::Mode(_) => Action::Mode,
        }
    }

    fn command(&self) -> BridgeCommand {
        match self {
            Self::Model(name) => BridgeCommand::SetModel(name.clone()),
            Self::Mode(name) => BridgeCommand::SetMode(name.clone()),
        }
    }

    fn is_in_force(&self, model: Option<&String>, mode: Option<&String>) -> bool {
        match self {
            Self::Model(name) => model == Some(name),
            Self::Mode(name) => mode == Some(name),
        }
    }

    /// Agents take any name, even one that does not exist. Returns a note if the name cannot be checked.
    fn check_name(&self, choices: &Choices) -> Result<Option<&'static str>> {
        match self {
            // An agent on a custom provider lists no models, and only that provider knows the names.
            Self::Model(_) if choices.models.is_empty() => Ok(Some(NOT_CHECKED)),
            Self::Model(name) if find(&choices.models, name).is_none() => Err(unknown_name("model", &choices.models)),
            Self::Mode(name) if find(&choices.modes, name).is_none() => Err(unknown_name("mode", &choices.modes)),
            _ => Ok(None),
        }
    }
}

fn find<'a>(choices: &'a [Choice], name: &str) -> Option<&'a Choice> {
    choices.iter().find(|choice| choice.name == name)
}

fn unknown_name(kind: &str, choices: &[Choice]) -> Error {
    let names: Vec<&str> = choices.iter().map(|choice| choice.name.as_str()).collect();
    let message = format!("the agent has no such {kind}, only {}{NOTHING_WAS_DONE}", names.join(", "));
    invalid_request(&format!("unknown_{kind}"), message)
}

fn mode_operation(choices: &Choices, name: &str) -> Operation {
    Operation::SetMode { skips_approvals: find(&choices.modes, name).is_some_and(|mode| mode.skips_approvals) }
}

impl ActHandler for ConfigureParams {
    type Target = (Arc<Conversation>, Setting);

    fn attempt(&self, actor: Actor) -> Attempt {
        Attempt::new(actor, self, &self.command_id)
    }

    async fn resolve(&self, controller: &Controller, attempt: &mut Attempt) -> Result<(Self::Target, Operation)> {
        let setting = Setting::from_params(self)?;
        let (row, change) = controller.resolve_change(attempt, &self.target).await?;
        let operation = match &setting {
            Setting::Model(_) => change,
            Setting::Mode(name) => mode_operation(&controller.reported_choices(&row), name),
        };
        Ok(((row, setting), operation))
    }

    async fn execute(self, controller: &Arc<Controller>, attempt: &Attempt, target: Self::Target) -> Result<Receipt> {
        let (row, setting) = target;
        let _prompt_lock = controller.prompt_locks.lock(&row).await;
        let row = controller.row_ready_for(&row, setting.action()).await?;
        let route = controller.route_for(&row, setting.action())?;
        let choices = controller.reported_choices(&row);
        if let Setting::Mode(name) = &setting {
            // The bridge may have connected, or changed its modes, since the act was authorized.
            controller.authorizer().check(&attempt.actor, &mode_operation(&choices, name))?;
        }
        if setting.is_in_force(choices.model.as_ref(), choices.mode.as_ref()) {
            controller.record_change(attempt, &row, Via::Bridge).await?;
            let change = |record: &mut ActRecord| record.mark_applied(Some("it was already set".to_owned()));
            return controller.settle(&self.command_id, change).await;
        }
        let note = setting.check_name(&choices)?;
        controller.record_change(attempt, &row, Via::Bridge).await?;
        let receipt = controller.call_bridge(attempt, &route, setting.command(), None).await?;
        if receipt.state != ReceiptState::Applied {
            return Ok(receipt);
        }
        let is_shown = |row: &Conversation| setting.is_in_force(row.model.as_ref(), row.mode.as_ref());
        controller.wait_for_row(row.id, Instant::now() + ROW_UPDATE_TIMEOUT, is_shown).await;
        let Some(note) = note.filter(|_| receipt.note.is_none()) else { return Ok(receipt) };
        controller.settle(&self.command_id, |record| record.receipt.note = Some(note.to_owned())).await
    }
}

impl Controller {
    pub async fn choices(&self, params: ChoicesParams) -> Result<Choices> {
        let row = self.deps.api.find_to_act(&params.target).await?;
        let row = self.wait_for_previous_bridge(row).await;
        let reported = self.reported_choices(&row);
        let if_offered = |action, choices| if row.control.is_bridged(action) { choices } else { Vec::new() };
        Ok(Choices {
            model: reported.model.or_else(|| row.model.clone()),
            mode: reported.mode.or_else(|| row.mode.clone()),
            models: if_offered(Action::Model, reported.models),
            modes: if_offered(Action::Mode, reported.modes),
        })
    }

    /// What the row's bridge has last reported, which is nothing if it has none.
    fn reported_choices(&self, row: &Conversation) -> Choices {
        let agent_pid = self.deps.index.view().bridged_pids.get(&row.id).copied();
        let route = row.key().zip(agent_pid);
        route.and_then(|(key, agent_pid)| self.deps.bridges.choices(&key, agent_pid)).unwrap_or_default()
    }
}
