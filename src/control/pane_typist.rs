//! Typing a prompt into a pane, for an agent without a bridge and for the agents' own commands.

use std::{path::PathBuf, time::Duration};

use tokio::time::{Instant, sleep};

use super::{
    confirmed_pane::{ConfirmedPane, herdr_error},
    input_box::{self, Typed},
    paste_detection,
    preconditions::refusal_error,
    slash_command_output,
};
use crate::{
    access::Grant,
    herdr::{HerdrError, act},
    model::{Code, Error, Refusal, Result, ScreenFormat, Source, Status},
};

/// How long an agent may take to show what was typed.
const SCREEN_TIMEOUT: Duration = Duration::from_secs(5);
/// How long an agent may take to read and shrink an image.
const IMAGE_TIMEOUT: Duration = Duration::from_secs(15);
const SCREEN_POLL_INTERVAL: Duration = Duration::from_millis(15);
/// The wait between a paste and Enter. Completions are drawn a moment after the text, and some agents treat an
/// immediate Enter as part of the paste.
const PASTE_DELAY: Duration = Duration::from_millis(200);
/// An agent may reject a command this long after it has emptied its input box.
const REJECTION_DELAY: Duration = Duration::from_millis(700);

/// Types into a pane that has been checked to be ready for a prompt.
pub struct PaneTypist {
    pub pane: ConfirmedPane,
    /// The screen before anything was typed.
    screen_before: String,
    /// The key that must be pressed first, to set the person's draft aside.
    stash_key: Option<&'static str>,
    /// The images whose paths are pasted in front of the text.
    pub images: Vec<PathBuf>,
}

/// What the screen shows of a command after Enter.
#[derive(Debug, PartialEq)]
pub enum CommandOutcome {
    Accepted,
    /// Holds the agent's error message.
    Rejected(String),
    Unknown,
}

/// Why a prompt that we began to type may not have been submitted.
pub enum TypingError {
    /// The prompt was certainly not submitted.
    NotSubmitted(Error),
    /// herdr did not say whether it pressed Enter.
    Unknown(HerdrError),
}

impl From<HerdrError> for TypingError {
    fn from(failure: HerdrError) -> Self {
        match failure {
            HerdrError::NoAnswer(_) | HerdrError::BadReply(_) => Self::Unknown(failure),
            _ => Self::NotSubmitted(herdr_error(&failure)),
        }
    }
}

impl PaneTypist {
    /// With `may_stash`, a draft is no reason to refuse if the agent can set it aside and bring it back.
    pub async fn prepare(pane: ConfirmedPane, steer: bool, may_stash: bool) -> Result<Self> {
        // herdr's status comes from the screen, which shows `working` for a moment after the transcript ends the turn.
        let trusts_herdr_status = pane.row.status_source != Source::Provider;
        match pane.pane.agent_status.as_deref() {
            Some("blocked") => return Err(refusal_error(Refusal::blocked())),
            Some("working") if !steer && trusts_herdr_status => return Err(refusal_error(Refusal::working())),
            _ => {}
        }
        let screen = pane.require_screen().await?;
        // Neither herdr nor the agent's files know of a menu that the person left open.
        // An agent with any work shows an Esc hint too, so then the hint means a menu only if the input box has gone.
        let typed = input_box::read(&pane.row.provider, &screen);
        let is_box_missing = input_box::is_known(&pane.row.provider) && typed.is_none();
        let has_no_work = pane.row.status == Status::Idle && !pane.row.background_work;
        let is_menu = (has_no_work || is_box_missing) && input_box::shows_menu(&screen);
        let is_choice = is_box_missing && input_box::shows_choice(&screen);
        if is_menu || is_choice || input_box::shows_overlay(&pane.row.provider, &screen) {
            let explanation =
                "the agent seems to have a menu open, in which Enter would choose; close it in its terminal";
            return Err(refusal_error(Refusal::new("menu_open", explanation)));
        }
        let has_draft = typed.as_ref().is_some_and(|typed| !typed.is_empty());
        let stash_key = if has_draft && may_stash { input_box::stash_key(&pane.row.provider, &screen) } else { None };
        if has_draft && stash_key.is_none() {
            return Err(draft_present());
        }
        tracing::debug!(sees_box = typed.is_some(), "ready to type");
        Ok(Self { pane, screen_before: screen, stash_key, images: Vec::new() })
    }

    /// Returns once Enter has been pressed. The agent runs a text that it takes for a command, so the caller must
    /// have ruled that out or allowed it. `check` runs just before Enter, and an error from it erases the text.
    pub async fn submit(&self, grant: &Grant, text: &str, check: impl Fn() -> Result<()>) -> Result<(), TypingError> {
        // Some agents pass a command to the model if it has white space around it.
        let is_command = text.trim_start().starts_with(['/', '!']);
        let text = if is_command { text.trim() } else { text };
        self.stash_draft(grant).await.map_err(TypingError::NotSubmitted)?;
        self.paste_images(grant).await.map_err(TypingError::NotSubmitted)?;
        self.paste(grant, text).await.map_err(TypingError::NotSubmitted)?;
        let offers_others = |screen: &str| slash_command_output::offers_only_others(self.provider(), screen, text);
        let mut screen = self.wait_for_screen(|screen| self.shows_only(screen, text) || offers_others(screen)).await;
        if screen.is_some() && (is_command || !self.had_input_box()) {
            sleep(PASTE_DELAY).await;
            screen = self.read_screen().await;
        }
        if screen.as_deref().is_some_and(offers_others) {
            self.erase(grant, text).await;
            return Err(TypingError::NotSubmitted(unknown_command("it offers only commands with other names")));
        }
        if !screen.is_some_and(|screen| self.shows_only(&screen, text)) {
            let why = "the input box did not show it alone, so Enter was not pressed";
            return Err(TypingError::NotSubmitted(not_submitted(why)));
        }
        if let Err(error) = check() {
            self.erase(grant, text).await;
            return Err(TypingError::NotSubmitted(error));
        }
        Ok(act::press_enter(grant, &self.pane.client, &self.pane.pane.pane_id).await?)
    }

    /// Returns false if we cannot recognize the input box, since a submitted prompt looks much like a typed one.
    pub async fn input_box_holds(&self, text: &str) -> bool {
        self.read_screen().await.and_then(|screen| self.read_input_box(&screen)).is_some_and(|typed| typed.is(text))
    }

    /// The agent's message, if it has rejected the prompt `text` since that was typed.
    pub async fn prompt_rejection(&self, text: &str) -> Option<String> {
        // The agent's echo of a prompt that quotes such a message is no rejection.
        if !slash_command_output::prompt_rejections(text).is_empty() {
            return None;
        }
        let earlier = slash_command_output::prompt_rejections(&self.screen_before).len();
        slash_command_output::prompt_rejections(&self.read_screen().await?).into_iter().skip(earlier).next_back()
    }

    /// Watches the screen after [`Self::submit`] has entered a command.
    pub async fn command_outcome(&self, text: &str) -> CommandOutcome {
        let earlier = slash_command_output::rejections(&self.screen_before);
        let name = text.split_whitespace().next().unwrap_or_default();
        let deadline = Instant::now() + SCREEN_TIMEOUT;
        let mut left_box_at = None;
        while let Some(screen) = self.read_screen().await {
            // A shell command's own output may hold the same words.
            let rejections = if name.starts_with('/') { slash_command_output::rejections(&screen) } else { Vec::new() };
            if let Some(newest) = rejections.get(earlier.len()..).and_then(<[String]>::last) {
                return CommandOutcome::Rejected(newest.clone());
            }
            left_box_at =
                if self.has_left_input_box(&screen, text) { left_box_at.or(Some(Instant::now())) } else { None };
            if left_box_at.is_some_and(|at| at.elapsed() >= REJECTION_DELAY) {
                // A new rejection may have pushed an old one off the screen.
                let may_be_rejected = rejections.last().is_some_and(|line| mentions_command(line, name));
                return if may_be_rejected { CommandOutcome::Unknown } else { CommandOutcome::Accepted };
            }
            if left_box_at.is_none() && Instant::now() > deadline {
                break;
            }
            sleep(SCREEN_POLL_INTERVAL).await;
        }
        CommandOutcome::Unknown
    }

    /// Erases an unsent text from the input box, where it would count as a draft and block every later prompt.
    pub async fn erase(&self, grant: &Grant, text: &str) {
        let is_in_box = |screen: &str| self.read_input_box(screen).is_some_and(|typed| typed.starts_with(text));
        if self.read_screen().await.is_some_and(|screen| is_in_box(&screen))
            && act::erase_line(grant, &self.pane.client, &self.pane.pane.pane_id).await.is_ok()
        {
            self.wait_for_screen(|screen| !is_in_box(screen)).await;
        }
    }

    async fn stash_draft(&self, grant: &Grant) -> Result<()> {
        let Some(key) = self.stash_key else { return Ok(()) };
        let pressed = act::press_key(grant, &self.pane.client, &self.pane.pane.pane_id, key).await;
        pressed.map_err(|failure| herdr_error(&failure))?;
        let is_empty = |screen: &str| self.read_input_box(screen).is_some_and(|typed| typed.is_empty());
        self.wait_for_screen(is_empty).await.map(drop).ok_or_else(draft_present)
    }

    /// The agent shows a label in place of a path once it has read the image, which is the evidence that it has it.
    async fn paste_images(&self, grant: &Grant) -> Result<()> {
        for (earlier, path) in self.images.iter().enumerate() {
            let pasted = act::paste(grant, &self.pane.client, &self.pane.pane.pane_id, &path.to_string_lossy()).await;
            pasted.map_err(|failure| herdr_error(&failure))?;
            let has_label = |screen: &str| {
                let rest = input_box::read(self.provider(), screen).and_then(|typed| typed.after_images(earlier + 1));
                rest.is_some_and(|rest| rest.is_empty())
            };
            if self.wait_for_screen_within(IMAGE_TIMEOUT, has_label).await.is_none() {
                let message =
                    "the agent did not take the image, so Enter was not pressed; its input box may hold the path";
                return Err(Code::StateConflict.because("not_submitted", message));
            }
        }
        Ok(())
    }

    async fn paste(&self, grant: &Grant, mut text: &str) -> Result<()> {
        let client = &self.pane.client;
        let pane_id = &self.pane.pane.pane_id;
        if let Some(command) = text.strip_prefix('!')
            && input_box::needs_shell_key(self.provider())
        {
            act::type_keys(grant, client, pane_id, "!").await.map_err(|failure| herdr_error(&failure))?;
            let shell_mode = self.wait_for_screen(|screen| self.shows_only(screen, "!")).await;
            shell_mode.ok_or_else(|| not_submitted("only its `!`, after which the agent offered no shell"))?;
            text = command;
        }
        act::paste(grant, client, pane_id, &pad_for_enter(text)).await.map_err(|failure| herdr_error(&failure))
    }

    fn shows_only(&self, screen: &str, text: &str) -> bool {
        match self.read_input_box(screen) {
            Some(typed) => typed.is(text),
            // If the input box has gone since the paste, a dialog has replaced it.
            None => !self.had_input_box() && paste_detection::has_appeared(&self.screen_before, screen, text),
        }
    }

    fn has_left_input_box(&self, screen: &str, text: &str) -> bool {
        match self.read_input_box(screen) {
            Some(typed) => !typed.is(text) && !typed.starts_with(text),
            None => !self.shows_only(screen, text),
        }
    }

    fn provider(&self) -> &str {
        &self.pane.row.provider
    }

    fn had_input_box(&self) -> bool {
        self.read_input_box(&self.screen_before).is_some()
    }

    /// Leaves out the labels of our images.
    fn read_input_box(&self, screen: &str) -> Option<Typed> {
        let typed = input_box::read(self.provider(), screen)?;
        Some(typed.after_images(self.images.len()).unwrap_or(typed))
    }

    async fn read_screen(&self) -> Option<String> {
        self.pane.client.screen(&self.pane.pane.pane_id, ScreenFormat::Ansi).await.ok()
    }

    /// Polls until `accept` holds for the screen, and returns that screen. Returns `None` on a timeout.
    async fn wait_for_screen(&self, accept: impl Fn(&str) -> bool) -> Option<String> {
        self.wait_for_screen_within(SCREEN_TIMEOUT, accept).await
    }

    async fn wait_for_screen_within(&self, limit: Duration, accept: impl Fn(&str) -> bool) -> Option<String> {
        let deadline = Instant::now() + limit;
        loop {
            let screen = self.read_screen().await.filter(|screen| accept(screen));
            if screen.is_some() || Instant::now() > deadline {
                return screen;
            }
            sleep(SCREEN_POLL_INTERVAL).await;
        }
    }
}

fn draft_present() -> Error {
    let explanation = "the agent's input box holds text, which would be sent along; send or clear it first";
    refusal_error(Refusal::new("draft_present", explanation))
}

/// Whether a line has the command's name as a word.
fn mentions_command(line: &str, name: &str) -> bool {
    line.split([' ', '\'', '"']).any(|word| word.trim_end_matches('.') == name)
}

/// `why` may be the agent's error message.
pub fn unknown_command(why: &str) -> Error {
    Code::StateConflict.because("unknown_command", format!("the agent did not take that command: {why}"))
}

pub fn not_submitted(why: &str) -> Error {
    Code::StateConflict.because("not_submitted", format!("the text was typed, but {why}"))
}

/// After a trailing `\` Enter begins a new line, and after a trailing `@file` it picks a completion.
/// A space prevents both.
fn pad_for_enter(text: &str) -> String {
    let last_word = text.rsplit(char::is_whitespace).next().unwrap_or_default();
    let is_later_slash = last_word.starts_with('/') && last_word != text;
    let needs_space = last_word.ends_with('\\') || last_word.starts_with(['@', '#', '$', ':']) || is_later_slash;
    if needs_space { format!("{text} ") } else { text.to_owned() }
}
