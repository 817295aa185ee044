//! A conversation's model and mode, as the protocol's session modes and configuration options.

use agent_client_protocol::v1::schema::{
    ConfigOptionUpdate, CurrentModeUpdate, SessionConfigOption, SessionConfigOptionCategory, SessionConfigSelectOption,
    SessionMode, SessionModeState, SessionUpdate,
};

use super::{control_client::ControlClient, setting::Setting, update_sender::UpdateSender};
use crate::model::{Action, Choice, Choices, Conversation, text::inert_line};

const MAX_LABEL_CHARS: usize = 200;

/// What the client was last told.
#[derive(Default)]
pub struct SessionOptions {
    /// The choices are fetched again only when this changes.
    basis: Option<Basis>,
    pub modes: Option<SessionModeState>,
    pub config_options: Vec<SessionConfigOption>,
}

#[derive(PartialEq)]
struct Basis {
    model: Option<String>,
    mode: Option<String>,
    skips_approvals: bool,
    actions: Vec<Action>,
}

impl SessionOptions {
    /// Tells the client what has changed, in the terminal or through us. `actions` are those that it may use.
    pub async fn refresh(
        &mut self,
        row: &Conversation,
        actions: &[Action],
        control: &ControlClient,
        updates: &UpdateSender,
    ) {
        let basis = Basis {
            model: row.model.clone(),
            mode: row.mode.clone(),
            skips_approvals: row.skips_approvals,
            actions: actions.to_vec(),
        };
        if self.basis.as_ref() == Some(&basis) {
            return;
        }
        let can_switch = actions.contains(&Action::Model) || actions.contains(&Action::Mode);
        let choices = if can_switch { control.choices(row.id).await } else { Ok(Choices::default()) };
        // After a failure only the ones in use are shown, and the next refresh asks again.
        self.basis = choices.is_ok().then_some(basis);
        self.publish(row, &choices.unwrap_or_default(), updates);
    }

    /// Makes the next refresh ask again, since the row may lag behind our own act.
    pub fn invalidate(&mut self) {
        self.basis = None;
    }

    fn publish(&mut self, row: &Conversation, choices: &Choices, updates: &UpdateSender) {
        let modes = session_modes(row, choices);
        let current_id = |modes: &Option<SessionModeState>| modes.as_ref().map(|modes| modes.current_mode_id.clone());
        if let Some(id) = current_id(&modes).filter(|id| current_id(&self.modes).as_ref() != Some(id)) {
            updates.notify(SessionUpdate::CurrentModeUpdate(CurrentModeUpdate::new(id)));
        }
        self.modes = modes;
        let settings = [Setting::Mode, Setting::Model].into_iter();
        let options: Vec<_> = settings.filter_map(|setting| config_option(setting, row, choices)).collect();
        if options != self.config_options {
            self.config_options.clone_from(&options);
            updates.notify(SessionUpdate::ConfigOptionUpdate(ConfigOptionUpdate::new(options)));
        }
    }
}

/// One line of a client's picker.
struct Item {
    id: String,
    label: String,
    description: Option<String>,
}

/// Returns the one in use and the list. The protocol wants it in the list, even if nobody could switch to it.
fn picker(setting: Setting, row: &Conversation, choices: &Choices) -> Option<(String, Vec<Item>)> {
    let current = setting.current(row, choices)?;
    let in_use = Choice { name: current.to_owned(), ..Choice::default() };
    let mut listed = setting.offered(row, choices);
    if listed.iter().all(|choice| choice.name != current) {
        listed.insert(0, &in_use);
    }
    let item = |choice: &Choice| {
        let skips_approvals = setting == Setting::Mode && row.skips_approvals && choice.name == current;
        let warning = if skips_approvals { " (skips approvals)" } else { "" };
        Item {
            id: choice.name.clone(),
            label: format!("{}{warning}", inert_line(&choice.name, MAX_LABEL_CHARS)),
            description: choice.description.as_deref().map(|text| inert_line(text, MAX_LABEL_CHARS)),
        }
    };
    Some((current.to_owned(), listed.into_iter().map(item).collect()))
}

fn session_modes(row: &Conversation, choices: &Choices) -> Option<SessionModeState> {
    let (current, items) = picker(Setting::Mode, row, choices)?;
    let modes = items.into_iter().map(|item| SessionMode::new(item.id, item.label).description(item.description));
    Some(SessionModeState::new(current, modes.collect()))
}

fn config_option(setting: Setting, row: &Conversation, choices: &Choices) -> Option<SessionConfigOption> {
    let (current, items) = picker(setting, row, choices)?;
    let (name, category) = match setting {
        Setting::Model => ("Model", SessionConfigOptionCategory::Model),
        Setting::Mode => ("Mode", SessionConfigOptionCategory::Mode),
    };
    let option = |item: Item| SessionConfigSelectOption::new(item.id, item.label).description(item.description);
    let options: Vec<_> = items.into_iter().map(option).collect();
    Some(SessionConfigOption::select(setting.to_string(), name, current, options).category(category))
}
