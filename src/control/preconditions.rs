//! The checks of an act's parameters and of its conversation's state, which run before anything is sent.

use crate::{
    agents::{is_own_command, would_run_if_typed},
    model::{Code, Conversation, Error, MAX_PROMPT_BYTES, NOTHING_WAS_DONE, PromptMark, Refusal, Result, Status},
};

pub const WOULD_RUN: &str = "would_run";

pub fn refusal_error(refusal: Refusal) -> Error {
    Code::StateConflict.because(refusal.reason, format!("{}{NOTHING_WAS_DONE}", refusal.explanation))
}

pub(super) fn invalid_request(reason: &str, message: impl Into<String>) -> Error {
    Code::InvalidRequest.because(reason, message)
}

/// Returns the text with CRLF as LF. Control characters are refused, since an escape could end herdr's paste and
/// turn the rest into key presses.
pub fn validate_prompt(text: &str) -> Result<String> {
    let text = text.replace("\r\n", "\n");
    if let Some(c) = text.chars().find(|c| c.is_control() && !matches!(c, '\n' | '\t')) {
        let message =
            format!("the text holds the control character U+{:04X}; only newline and tab are allowed", u32::from(c));
        return Err(invalid_request("control_character", message));
    }
    if text.trim().is_empty() {
        return Err(invalid_request("empty_text", "the text is empty"));
    }
    if text.len() > MAX_PROMPT_BYTES {
        let message = format!("the text is longer than {MAX_PROMPT_BYTES} bytes; put it in a file and name that");
        return Err(invalid_request("too_large", message));
    }
    Ok(text)
}

/// A validated text, and whether it is typed as one of the agent's own commands or given to the model.
pub struct PromptText {
    pub text: String,
    pub is_command: bool,
}

impl PromptText {
    pub fn new(provider: &str, text: &str, is_declared_command: bool) -> Result<Self> {
        let text = validate_prompt(text)?;
        Ok(Self { is_command: is_declared_command || is_own_command(provider, &text), text })
    }

    pub fn mark(&self) -> PromptMark {
        if self.is_command { PromptMark::of_command(&self.text) } else { PromptMark::of(&self.text) }
    }
}

/// Refuses a prompt that the agent would run, or not give to the model as written, if it were typed.
pub fn check_typable(provider: &str, prompt: &PromptText) -> Result<()> {
    if prompt.is_command || !would_run_if_typed(provider, &prompt.text) {
        return Ok(());
    }
    let explanation = "this agent has no bridge, and would take that text for a command if it were typed; put a word \
                       before it";
    Err(refusal_error(Refusal::new(WOULD_RUN, explanation)))
}

/// Like [`check_typable`], for an agent whose bridge takes prompts again once one has been typed. The reason differs, so
/// that a queued prompt waits for that.
pub fn check_typable_after_stop(provider: &str, prompt: &PromptText) -> Result<()> {
    let explanation = "the agent was stopped in its terminal, so its next prompt must be typed, and it would take \
                       that text for a command; put a word before it, or send another prompt first";
    let refusal = Refusal { explanation: explanation.to_owned(), ..Refusal::stopped_in_terminal() };
    check_typable(provider, prompt).map_err(|_| refusal_error(refusal))
}

/// Why a turn that is not the running one cannot be interrupted.
pub fn turn_not_running(row: &Conversation) -> Refusal {
    let explanation = match (&row.turn, row.status) {
        (None, _) if row.background_work => {
            "no turn is running, and an interrupt does not end background work; ask the agent to end it"
        }
        (None, Status::Working) => "no turn is running, and only the agent's own terminal can stop what it is doing",
        _ => return Refusal::turn_over(),
    };
    Refusal { explanation: explanation.to_owned(), ..Refusal::turn_over() }
}

pub fn check_can_act(row: &Conversation) -> Result<()> {
    row.refusal().map_or(Ok(()), |refusal| Err(refusal_error(refusal)))
}

pub fn check_can_send(row: &Conversation, steer: bool) -> Result<()> {
    if row.status == Status::Blocked {
        row.sole_pane().map_err(refusal_error)?;
        return Err(refusal_error(Refusal::blocked()));
    }
    check_can_act(row)?;
    let refusal = match row.status {
        Status::Unknown => Refusal::status_unknown(),
        _ if steer => return Ok(()),
        Status::Idle => return Ok(()),
        _ => Refusal::working(),
    };
    Err(refusal_error(refusal))
}
