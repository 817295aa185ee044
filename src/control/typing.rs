//! Typing a prompt into a pane, for an agent without a bridge and for the agents' own commands.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{
    input_box::{self, Typed},
    pane::{ConfirmedPane, herdr_error},
    rules::refusal,
};
use crate::{
    access::Grant,
    herdr::{Failure, act},
    model::{Code, Error, Obstacle, Result, ScreenFormat, Source, Status},
};

/// How long an agent may take to show what was pasted.
const PASTE_PATIENCE: Duration = Duration::from_secs(5);
const LOOK_AGAIN: Duration = Duration::from_millis(15);
/// herdr's 300 ms, and some.
const ENTER_DELAY: Duration = Duration::from_millis(400);

/// A pane that is ready for a prompt.
pub struct Typist {
    pub pane: ConfirmedPane,
    /// Its input box is in sight, and empty.
    pub sees_box: bool,
}

/// Why a prompt that we began to type may not have been submitted.
pub enum Mishap {
    /// It certainly was not.
    NotSubmitted(Error),
    /// herdr did not say.
    Unknown(Failure),
}

impl From<Failure> for Mishap {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::NoAnswer(_) | Failure::BadReply(_) => Self::Unknown(failure),
            _ => Self::NotSubmitted(herdr_error(&failure)),
        }
    }
}

impl Typist {
    pub async fn prepare(pane: ConfirmedPane, steer: bool) -> Result<Self> {
        // The screen goes on saying so for a moment after the agent's own record shows that the turn is over.
        let herdr_knows_best = pane.row.status_source != Source::Provider;
        match pane.pane.agent_status.as_deref() {
            Some("blocked") => return Err(refusal(Obstacle::blocked())),
            Some("working") if !steer && herdr_knows_best => return Err(refusal(Obstacle::working())),
            _ => {}
        }
        let screen = pane.client.screen(&pane.pane.pane_id, ScreenFormat::Ansi).await.map_err(|failure| {
            refusal(Obstacle::new("screen_unreadable", format!("the pane's screen cannot be read ({failure})")))
        })?;
        // Neither herdr nor the agent's files know of a menu that the person left open.
        // An agent at work offers Esc too, so then it counts only where a dialog has taken the place of a known box.
        let typed = input_box::read(&pane.row.provider, &screen);
        let lacks_its_box = input_box::is_known(&pane.row.provider) && typed.is_none();
        let is_menu = (pane.row.status == Status::Idle || lacks_its_box) && input_box::shows_menu(&screen);
        if is_menu || (lacks_its_box && input_box::shows_choice(&screen)) {
            let explanation = "the agent seems to have a menu open, in which Enter would choose; close it with \
                               `attach --control`";
            return Err(refusal(Obstacle::new("menu_open", explanation)));
        }
        if typed.as_ref().is_some_and(|typed| !typed.is_empty()) {
            let explanation = "the agent's input box holds text, which would be sent along; send or clear it first";
            return Err(refusal(Obstacle::new("draft_present", explanation)));
        }
        tracing::debug!(sees_box = typed.is_some(), "ready to type");
        Ok(Self { pane, sees_box: typed.is_some() })
    }

    /// Returns once Enter has been pressed.
    pub async fn submit(&self, grant: &Grant, text: &str) -> Result<(), Mishap> {
        let client = &self.pane.client;
        let pane_id = &self.pane.pane.pane_id;
        if !self.sees_box {
            act::prompt(grant, client, pane_id, text).await?;
            // Returning before herdr's Enter would let a second prompt join this one.
            sleep(ENTER_DELAY).await;
            return Ok(());
        }
        act::paste(grant, client, pane_id, &ready_for_enter(text))
            .await
            .map_err(|failure| Mishap::NotSubmitted(herdr_error(&failure)))?;
        let deadline = Instant::now() + PASTE_PATIENCE;
        while !self.box_holds(text).await {
            if Instant::now() > deadline {
                return Err(Mishap::NotSubmitted(not_submitted(
                    "the input box did not show it alone, so Enter was not pressed",
                )));
            }
            sleep(LOOK_AGAIN).await;
        }
        Ok(act::press_enter(grant, client, pane_id).await?)
    }

    pub async fn box_holds(&self, text: &str) -> bool {
        self.typed().await.is_some_and(|typed| typed.is(text))
    }

    async fn typed(&self) -> Option<Typed> {
        let screen = self.pane.client.screen(&self.pane.pane.pane_id, ScreenFormat::Ansi).await.ok()?;
        input_box::read(&self.pane.row.provider, &screen)
    }
}

pub fn not_submitted(why: &str) -> Error {
    Code::StateConflict.because("not_submitted", format!("the text was typed, but {why}; look with `screen`"))
}

/// After a last `\` Enter begins a new line, and after a last `@file` it picks a completion. A space prevents both.
fn ready_for_enter(text: &str) -> String {
    let last_word = text.rsplit(char::is_whitespace).next().unwrap_or_default();
    let needs_space = last_word.ends_with('\\') || last_word.starts_with(['@', '#', '$', ':']);
    if needs_space { format!("{text} ") } else { text.to_owned() }
}
