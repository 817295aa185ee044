//! Keeping a turn's text in sight, and its open requests last.
//!
//! t3code 0.0.33 folds all but the last message of a finished turn, and adds later messages to that turn. So once a
//! turn is over, each message repeats the turn's text, and the copies before it are out of sight.

/// About how much of a turn's older text is repeated. The client stores every copy.
const MAX_REPEATED_BYTES: usize = 8 << 10;
/// The most text above a card's request. The client may scroll to the start of a new message, which would put the
/// card under something else.
const MAX_BYTES_ABOVE_CARD: usize = 200;
const FOLDED_NOTICE: &str = "> Earlier messages are in the fold above.\n\n";
const NOTHING_TO_SHOW: &str = "> Nothing waits for you.\n\n";

/// What holds at present, such as the open requests. It goes below everything else.
#[derive(Default)]
pub struct Footer {
    pub markdown: String,
    /// It is said again after anything else, because the user is about to act on it.
    pub must_stay_last: bool,
    pub is_above_card: bool,
    /// Other news waits while the footer stays the same, since the client may scroll away from a replaced message.
    pub holds_news_back: bool,
}

#[derive(Default)]
pub struct TurnText {
    client_folds: bool,
    /// The turn is over, and the client shows only its last message.
    is_folded: bool,
    /// The user stopped the turn. The client folds it only later, so every repetition would be in sight until then.
    is_stopped: bool,
    /// The turn's text, without footers. It is only kept for a client that folds.
    blocks: Vec<String>,
    /// How many of the newest `blocks` have not been sent yet.
    unsent_count: usize,
    /// Blocks that are not worth a repetition of their own, and go with the next one.
    minor_blocks: Vec<String>,
    has_dropped_blocks: bool,
    last_footer: String,
    is_footer_last: bool,
    last_message: String,
    /// The client will add the next chunk to `last_message`.
    is_message_open: bool,
    /// The last text was a part of an answer, and did not end its Markdown block.
    is_block_open: bool,
}

impl TurnText {
    pub fn new(client_folds: bool) -> Self {
        Self { client_folds, ..Self::default() }
    }

    pub fn is_folded(&self) -> bool {
        self.is_folded
    }

    /// Whether a client that folds has been told something in this turn.
    pub fn has_text(&self) -> bool {
        !self.blocks.is_empty()
    }

    pub fn has_unsent_text(&self) -> bool {
        self.unsent_count > 0 || !self.minor_blocks.is_empty()
    }

    pub fn begin_turn(&mut self) {
        *self = Self { is_block_open: self.is_block_open, ..Self::new(self.client_folds) };
    }

    pub fn end_turn(&mut self) {
        self.is_folded = self.client_folds;
    }

    pub fn stop_turn(&mut self) {
        self.is_stopped = self.client_folds;
    }

    /// Whether the next block may end up as all that is shown of the turn.
    pub fn may_stand_alone(&self) -> bool {
        self.is_stopped && !self.is_message_open
    }

    /// Returns the block if it is to be sent now.
    pub fn add(&mut self, block: String) -> Option<String> {
        if self.is_folded {
            self.minor_blocks.push(block);
            self.take_in_minor_blocks();
            return None;
        }
        if self.client_folds {
            self.blocks.push(block.clone());
        }
        self.is_footer_last = false;
        Some(self.record_sent(block))
    }

    /// Like [`Self::add`], but in a folded turn the block waits for other news.
    pub fn add_minor(&mut self, block: String) -> Option<String> {
        if !self.is_folded {
            return self.add(block);
        }
        self.minor_blocks.push(block);
        None
    }

    /// Records a part of an answer, which only a client that does not fold is sent.
    pub fn add_answer_part(&mut self, is_last: bool) {
        self.is_footer_last = false;
        self.is_block_open = !is_last;
    }

    /// Records an update that is not the agent's text, such as a tool call.
    pub fn add_other_update(&mut self) {
        self.is_footer_last = false;
        self.is_message_open = false;
    }

    /// Returns the next thing to send so that the user sees the turn's text, and then the footer.
    pub fn finish(&mut self, footer: &Footer) -> Option<String> {
        let has_changed = footer.markdown != self.last_footer;
        self.last_footer.clone_from(&footer.markdown);
        if self.is_folded {
            let is_held_back = footer.holds_news_back && !has_changed && self.last_message.ends_with(&footer.markdown);
            return if is_held_back { None } else { self.repeat(has_changed, footer.is_above_card) };
        }
        let is_due = has_changed || (footer.must_stay_last && !self.is_footer_last);
        if !is_due || footer.markdown.is_empty() {
            return None;
        }
        self.is_footer_last = true;
        Some(self.record_sent(footer.markdown.clone()))
    }

    /// Returns whether the client holds back a message that it must now be made to show.
    pub fn close_message(&mut self) -> bool {
        std::mem::take(&mut self.is_message_open)
    }

    fn repeat(&mut self, has_footer_changed: bool, is_above_card: bool) -> Option<String> {
        if !has_footer_changed && self.message(is_above_card) == self.last_message {
            return None;
        }
        self.take_in_minor_blocks();
        self.drop_oldest_blocks();
        let message = self.message(is_above_card);
        self.unsent_count = 0;
        (message != self.last_message).then(|| self.record_sent(message))
    }

    fn message(&self, is_above_card: bool) -> String {
        let sent_count = self.blocks.len() - self.unsent_count;
        let too_far_up = block_that_reaches(&self.blocks, MAX_BYTES_ABOVE_CARD).filter(|_| is_above_card);
        let first = too_far_up.map_or(0, |index| sent_count.min(index + 1));
        let heading = if self.has_dropped_blocks || first > 0 { FOLDED_NOTICE } else { "" };
        let message = format!("{heading}{}{}", self.blocks[first..].concat(), self.last_footer);
        // A footer that no longer holds can only be put out of sight by another message.
        if message.is_empty() && !self.last_message.is_empty() { NOTHING_TO_SHOW.to_owned() } else { message }
    }

    fn take_in_minor_blocks(&mut self) {
        self.unsent_count += self.minor_blocks.len();
        self.blocks.append(&mut self.minor_blocks);
    }

    fn drop_oldest_blocks(&mut self) {
        let sent_blocks = &self.blocks[..self.blocks.len() - self.unsent_count];
        let first_kept = block_that_reaches(sent_blocks, MAX_REPEATED_BYTES).unwrap_or(0);
        self.blocks.drain(..first_kept);
        self.has_dropped_blocks |= first_kept > 0;
    }

    fn record_sent(&mut self, mut text: String) -> String {
        if std::mem::take(&mut self.is_block_open) {
            text.insert_str(0, "\n\n");
        }
        if self.client_folds {
            if !std::mem::replace(&mut self.is_message_open, true) {
                self.last_message.clear();
            }
            self.last_message += &text;
        }
        text
    }
}

/// The index of the block with which the blocks, counted from the newest, add up to `bytes`.
fn block_that_reaches(blocks: &[String], bytes: usize) -> Option<usize> {
    let mut total = 0;
    blocks.iter().rposition(|block| {
        total += block.len();
        total >= bytes
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folded_turn_repeats_a_bounded_amount_and_loses_no_block() {
        let mut text = TurnText::new(true);
        text.end_turn();
        for number in 0..100 {
            let block = format!("<{number}>{}", "x".repeat(1000));
            assert_eq!(text.add(block.clone()), None);
            let message = text.finish(&Footer::default()).unwrap();
            assert!(message.ends_with(&block) && message.len() < MAX_REPEATED_BYTES + 2200);
            assert_eq!(message.starts_with(FOLDED_NOTICE), !message.contains("<0>"));
            assert!(text.close_message());
            assert_eq!(text.finish(&Footer::default()), None);
        }
    }
}
