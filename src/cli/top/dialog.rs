//! Answering, prompting and interrupting from `top`. A dialog is about the request or turn with which it was opened.

use std::sync::Arc;

use crossterm::event::KeyCode;

use crate::{
    cli::{
        output::{BOLD, Output, WARNING},
        request,
    },
    client::new_command_id,
    model::{
        Conversation, Decision, InterruptParams, Question, Request, RequestKind, RespondParams, SendParams, Status,
        TurnId, When,
        text::{inert, inert_line},
    },
};

pub struct ActDialog {
    /// The row is kept up to date, but the subject stays as it was when the dialog opened.
    pub row: Arc<Conversation>,
    subject: DialogSubject,
    typed: String,
    /// Lines down from the top.
    pub scroll: usize,
    /// Until its last line has been on screen, a request cannot be approved.
    pub has_shown_all: bool,
    /// An act is under way, and keys do nothing.
    pub is_waiting: bool,
}

enum DialogSubject {
    Prompt { steer: bool },
    Interrupt(TurnId),
    Request { request: Box<Request>, answers: Vec<String>, is_denying: bool },
}

#[derive(Debug)]
pub enum DialogAct {
    Send(SendParams),
    Interrupt(InterruptParams),
    Respond(RespondParams),
}

pub enum DialogOutcome {
    Stay,
    Close,
    Act(DialogAct),
}

impl ActDialog {
    fn new(row: &Arc<Conversation>, subject: DialogSubject) -> Self {
        Self { row: row.clone(), subject, typed: String::new(), scroll: 0, has_shown_all: false, is_waiting: false }
    }

    pub fn prompt(row: &Arc<Conversation>) -> Self {
        Self::new(row, DialogSubject::Prompt { steer: false })
    }

    /// Fails, with a message for the user, if no turn is under way.
    pub fn interrupt(row: &Arc<Conversation>) -> Result<Self, String> {
        let turn = row.turn.as_ref().ok_or("No turn is known to be under way.")?;
        Ok(Self::new(row, DialogSubject::Interrupt(turn.id.clone())))
    }

    /// Opens the oldest request that we can answer. Fails, with a message for the user, if there is none.
    pub fn respond(row: &Arc<Conversation>) -> Result<Self, String> {
        let Some(request) = row.requests.iter().find(|request| request.answerable) else {
            return Err(match &row.control.explanation {
                _ if row.screen_dialog().is_some() => {
                    "This dialog is no list; `keys` can press a key in it.".to_owned()
                }
                Some(why) if row.status == Status::Blocked => why.clone(),
                _ => "It has no request that can be answered here.".to_owned(),
            });
        };
        let is_denying = !request.can_be_accepted() && request.takes_answers();
        let request = Box::new(request.clone());
        Ok(Self::new(row, DialogSubject::Request { request, answers: Vec::new(), is_denying }))
    }

    /// The question that the typed text answers.
    fn current_question(&self) -> Option<&Question> {
        match &self.subject {
            DialogSubject::Request { request, answers, is_denying: false } => request.questions.get(answers.len()),
            _ => None,
        }
    }

    fn is_typing_a_secret(&self) -> bool {
        self.current_question().is_some_and(|question| question.secret)
    }

    fn takes_text(&self) -> bool {
        match &self.subject {
            DialogSubject::Prompt { .. } => true,
            DialogSubject::Interrupt(_) => false,
            DialogSubject::Request { request, is_denying: true, .. } => request.takes_message,
            DialogSubject::Request { request, .. } => request.takes_answers(),
        }
    }

    pub fn paste(&mut self, text: &str) {
        if self.takes_text() && !self.is_waiting {
            self.typed += &text.replace("\r\n", "\n").replace('\r', "\n");
        }
    }

    pub fn handle_key(&mut self, key: KeyCode) -> DialogOutcome {
        match key {
            KeyCode::Esc => return DialogOutcome::Close,
            _ if self.is_waiting => {}
            KeyCode::Up => self.scroll = self.scroll.saturating_sub(1),
            KeyCode::Down => self.scroll += 1,
            KeyCode::PageUp => self.scroll = self.scroll.saturating_sub(5),
            KeyCode::PageDown => self.scroll += 5,
            KeyCode::Char(c) if self.takes_text() => self.typed.push(c),
            KeyCode::Backspace if !self.typed.is_empty() => {
                self.typed.pop();
            }
            _ => return self.handle_command_key(key).map_or(DialogOutcome::Stay, DialogOutcome::Act),
        }
        DialogOutcome::Stay
    }

    fn handle_command_key(&mut self, key: KeyCode) -> Option<DialogAct> {
        let command_id = new_command_id();
        let target = self.row.id.to_string();
        let is_secret = self.is_typing_a_secret();
        match (&mut self.subject, key) {
            (DialogSubject::Prompt { steer }, KeyCode::Tab) => *steer ^= true,
            (DialogSubject::Prompt { steer }, KeyCode::Enter) => {
                let when = send_mode(&self.row, *steer);
                let text = self.typed.clone();
                return Some(DialogAct::Send(SendParams {
                    command_id,
                    target,
                    text,
                    when,
                    not_before: None,
                    command: false,
                    attachments: Vec::new(),
                }));
            }
            (DialogSubject::Interrupt(turn), KeyCode::Char('y')) => {
                return Some(DialogAct::Interrupt(InterruptParams { command_id, target, turn_id: turn.clone() }));
            }
            (DialogSubject::Request { is_denying, .. }, KeyCode::Tab | KeyCode::Char('n')) => {
                *is_denying ^= true;
                // A secret would otherwise be shown, and sent, as the denial's message.
                if is_secret {
                    self.typed.clear();
                }
            }
            (DialogSubject::Request { answers, is_denying: false, .. }, KeyCode::Backspace) => {
                self.typed = answers.pop().unwrap_or_default();
            }
            (DialogSubject::Request { request, answers, is_denying }, _) => {
                let mut params = RespondParams {
                    command_id,
                    target,
                    request_id: request.id.clone(),
                    decision: Decision::Approve,
                    message: None,
                    answers: None,
                    typed: true,
                    remember: false,
                };
                if *is_denying {
                    params.decision = Decision::Deny;
                    params.message = request.takes_message.then(|| self.typed.clone());
                    return (key == KeyCode::Enter).then_some(DialogAct::Respond(params));
                }
                if !request.takes_answers() {
                    params.remember = key == KeyCode::Char('r') && request.can_remember;
                    let is_approved = (key == KeyCode::Char('y') || params.remember)
                        && self.has_shown_all
                        && request.can_be_accepted();
                    return is_approved.then_some(DialogAct::Respond(params));
                }
                let needs_text = |question: &Question| !question.can_be_skipped();
                let is_missing =
                    self.typed.trim().is_empty() && request.questions.get(answers.len()).is_some_and(needs_text);
                if key != KeyCode::Enter || is_missing {
                    return None;
                }
                if answers.len() + 1 < request.questions.len() {
                    answers.push(std::mem::take(&mut self.typed));
                    return None;
                }
                // The answers stay as they are, so that they can be corrected after a refusal.
                let all = answers.iter().chain([&self.typed]).take(request.questions.len());
                params.decision = Decision::Answer;
                params.answers = Some(all.map(|answer| vec![answer.clone()]).collect());
                return Some(DialogAct::Respond(params));
            }
            _ => {}
        }
        None
    }

    /// The part that scrolls.
    pub fn body(&self, output: Output) -> String {
        let title = format!("{}  {}", self.row.short_id(), inert_line(self.row.display_title(), 200));
        let about = match &self.subject {
            DialogSubject::Prompt { .. } => String::new(),
            DialogSubject::Interrupt(_) => "Stop this turn, its dialogs and its foreground command?".to_owned(),
            DialogSubject::Request { request, .. } => request::render(output, request),
        };
        format!("{}\n{}", output.paint(BOLD, &title), about.trim_end())
    }

    /// The part that does not scroll: the key hints, and the typed text.
    pub fn footer(&self, output: Output) -> String {
        let keys = match &self.subject {
            _ if self.is_waiting => "Waiting for the agent's word…".to_owned(),
            DialogSubject::Prompt { steer } => match send_mode(&self.row, *steer) {
                When::Idle => "Enter sends".to_owned(),
                When::Queue => "Enter queues · Tab steer instead".to_owned(),
                When::Steer => "Enter steers the turn · Tab queue instead".to_owned(),
            },
            DialogSubject::Interrupt(_) => "y stops it".to_owned(),
            DialogSubject::Request { request, .. } if self.row.requests.iter().all(|open| open.id != request.id) => {
                "This has been settled elsewhere".to_owned()
            }
            DialogSubject::Request { request, is_denying: true, .. } if request.takes_message => {
                "Type a message if you wish · Enter denies".to_owned()
            }
            DialogSubject::Request { request, is_denying: true, .. } if request.kind == RequestKind::Dialog => {
                "Enter presses Esc in the agent's dialog".to_owned()
            }
            DialogSubject::Request { is_denying: true, .. } => "Enter denies".to_owned(),
            DialogSubject::Request { request, answers, .. } if request.takes_answers() => {
                let place = format!("Answer {} of {}", answers.len() + 1, request.questions.len());
                let back = if answers.is_empty() { "" } else { " · Backspace goes back" };
                format!("{place}: numbers or words, then Enter{back} · Tab deny")
            }
            DialogSubject::Request { request, .. } if !request.can_be_accepted() => "n deny".to_owned(),
            DialogSubject::Request { request, .. } if self.has_shown_all && request.can_remember => {
                "y approve once · r approve and grant the rule · n deny".to_owned()
            }
            DialogSubject::Request { .. } if self.has_shown_all => "y approve once · n deny".to_owned(),
            DialogSubject::Request { .. } => "↓ read to the end to approve · n deny".to_owned(),
        };
        let keys = output.paint(WARNING, &format!("{keys} · Esc closes"));
        let typed = if self.is_typing_a_secret() {
            "*".repeat(self.typed.chars().count())
        } else {
            inert(&self.typed).into_owned()
        };
        if self.takes_text() { format!("{keys}\n> {typed}_") } else { keys }
    }
}

fn send_mode(row: &Conversation, steer: bool) -> When {
    match row.status {
        Status::Working if steer => When::Steer,
        Status::Working | Status::Blocked => When::Queue,
        _ => When::Idle,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dialog(request: Request) -> ActDialog {
        let requests = vec![Request { id: "r1".into(), answerable: true, ..request }];
        ActDialog::respond(&Arc::new(Conversation { requests, ..Conversation::default() })).unwrap()
    }

    /// What the last key sent. No earlier one may send anything.
    fn typed(dialog: &mut ActDialog, keys: &str) -> Option<RespondParams> {
        let mut sent = None;
        for c in keys.chars() {
            assert!(sent.is_none());
            if let DialogOutcome::Act(DialogAct::Respond(params)) =
                dialog.handle_key(if c == '\n' { KeyCode::Enter } else { KeyCode::Char(c) })
            {
                sent = Some(params);
            }
        }
        sent
    }

    #[test]
    fn a_request_is_approved_only_once_shown_whole_and_never_its_successor() {
        let mut dialog = dialog(Request::default());
        assert!(typed(&mut dialog, "y\n").is_none());
        dialog.has_shown_all = true;
        Arc::make_mut(&mut dialog.row).requests[0].id = "r2".into();
        let sent = typed(&mut dialog, "y").unwrap();
        assert_eq!((sent.request_id, sent.decision), ("r1".into(), Decision::Approve));
        let sent = typed(&mut dialog, "nnot yet\n").unwrap();
        assert_eq!((sent.decision, sent.message.as_deref()), (Decision::Deny, Some("not yet")));
    }

    #[test]
    fn a_rule_is_granted_only_by_its_own_key_and_only_if_it_can_be() {
        for (can_remember, key, expected) in [(true, "r", Some(true)), (true, "y", Some(false)), (false, "r", None)] {
            let mut dialog = dialog(Request { can_remember, ..Request::default() });
            dialog.has_shown_all = true;
            assert_eq!(typed(&mut dialog, key).map(|sent| sent.remember), expected);
        }
    }

    #[test]
    fn a_screen_dialog_takes_a_rows_number() {
        let question = Question { options: vec!["Yes".into(), "No".into()], ..Question::default() };
        let mut dialog = dialog(Request { kind: RequestKind::Dialog, questions: vec![question], ..Request::default() });
        assert_eq!(typed(&mut dialog, "2\n").unwrap().answers.unwrap(), [["2"]]);
    }

    #[test]
    fn a_form_is_sent_only_after_its_last_answer() {
        let question = Question { options: vec!["Red".into(), "Blue".into()], ..Question::default() };
        let mut dialog =
            dialog(Request { kind: RequestKind::Question, questions: vec![question; 2], ..Request::default() });
        let answers = typed(&mut dialog, "2, 1\nTeal\n").unwrap().answers.unwrap();
        assert_eq!(answers, [["2, 1"], ["Teal"]]);
    }

    #[test]
    fn an_optional_answer_may_be_empty_and_an_earlier_one_can_be_corrected() {
        let questions = vec![Question::default(), Question { required: false, ..Question::default() }];
        let mut dialog = dialog(Request { kind: RequestKind::Question, questions, ..Request::default() });
        assert_eq!(typed(&mut dialog, "\n99\n\n").unwrap().answers.unwrap(), [["99"], [""]]);
        dialog.handle_key(KeyCode::Backspace);
        assert_eq!(typed(&mut dialog, "9\n\n").unwrap().answers.unwrap(), [["999"], [""]]);
    }

    #[test]
    fn a_secret_is_masked_and_does_not_become_the_message_of_a_denial() {
        let questions = vec![Question { secret: true, ..Question::default() }];
        let mut dialog = dialog(Request { kind: RequestKind::Question, questions, ..Request::default() });
        typed(&mut dialog, "abc");
        assert!(dialog.is_typing_a_secret());
        dialog.handle_key(KeyCode::Tab);
        assert_eq!(typed(&mut dialog, "\n").unwrap().message.unwrap(), "");
    }
}
