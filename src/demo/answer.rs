//! The answer that a made-up agent is writing, as the lines that a bridge script sends of it.

use uuid::Uuid;

use crate::model::LiveEvent;

#[derive(Default)]
pub struct DemoAnswer {
    is_watched: bool,
    /// The id and the text so far.
    open: Option<(Uuid, String)>,
    unsent: Vec<LiveEvent>,
}

impl DemoAnswer {
    pub fn set_watched(&mut self, is_watched: bool) {
        self.is_watched = is_watched;
        self.send_start();
    }

    pub fn append(&mut self, word: &str) {
        if let Some((_, text)) = &mut self.open {
            text.push_str(word);
            self.send(LiveEvent::Delta { text: word.to_owned() });
        } else {
            self.open = Some((Uuid::new_v4(), word.to_owned()));
            self.send_start();
        }
    }

    pub fn end(&mut self, interrupted: bool) {
        if self.open.take().is_some() {
            self.send(LiveEvent::End { interrupted });
        }
    }

    pub fn take_unsent(&mut self) -> Vec<LiveEvent> {
        std::mem::take(&mut self.unsent)
    }

    fn send_start(&mut self) {
        if let Some((id, text)) = &self.open {
            self.send(LiveEvent::Start { id: id.to_string(), text: text.clone(), lacks_beginning: false });
        }
    }

    fn send(&mut self, event: LiveEvent) {
        if self.is_watched {
            self.unsent.push(event);
        }
    }
}
