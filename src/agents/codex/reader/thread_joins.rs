//! When a terminal joined a thread that was already loaded. Each terminal that opens one touches a file for it.

use std::{collections::BTreeMap, time::Duration};

use super::writer_locks::{ThreadWriter, WriterLocks};
use crate::{
    model::Time,
    providers::home::{Home, modified_at},
};

const FOLDER: &str = "tui-thread-reference-capabilities";
/// The terminal that loads a thread touches the file within this time before or after the load.
const LOAD_WINDOW: Duration = Duration::from_secs(3);
/// Changes this close together count as one touch, because the file is first created and then written.
const SAME_TOUCH_WINDOW: Duration = Duration::from_millis(250);

/// For each thread, when the terminal that loaded it touched the file, if we saw that.
#[derive(Default)]
pub struct ThreadJoins(BTreeMap<String, (ThreadWriter, Time)>);

impl ThreadJoins {
    pub fn retain_loaded(&mut self, writers: &WriterLocks) {
        self.0.retain(|id, (writer, _)| writers.writer_of(id) == Some(*writer));
    }

    pub fn joined_at(&mut self, home: &Home, id: &str, writer: ThreadWriter) -> Option<Time> {
        let touched_at = Time::from(modified_at(&home.join(FOLDER).join(id))?);
        if touched_at.since(writer.since) > LOAD_WINDOW {
            return Some(touched_at);
        }
        if writer.since.since(touched_at) > LOAD_WINDOW {
            return None;
        }
        let (_, first) = self.0.entry(id.to_owned()).or_insert((writer, touched_at));
        (touched_at.since(*first) > SAME_TOUCH_WINDOW).then_some(touched_at)
    }
}
