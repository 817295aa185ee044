//! When a terminal joined a thread that was already loaded. Each terminal that opens one touches a file for it.

use std::{collections::BTreeMap, time::Duration};

use super::writers::{Writer, Writers};
use crate::{
    model::Time,
    providers::home::{Home, modified},
};

const FOLDER: &str = "tui-thread-reference-capabilities";
/// The terminal that loads a thread touches the file within this time before or after the load.
const LOADING: Duration = Duration::from_secs(3);
/// Changes this close together count as one touch, because the file is first created and then written.
const ONE_TOUCH: Duration = Duration::from_millis(250);

/// For each thread, when the terminal that loaded it touched the file, if we saw that.
#[derive(Default)]
pub struct Openings(BTreeMap<String, (Writer, Time)>);

impl Openings {
    pub fn keep_only(&mut self, writers: &Writers) {
        self.0.retain(|id, (writer, _)| writers.of(id) == Some(*writer));
    }

    pub fn joined_at(&mut self, home: &Home, id: &str, writer: Writer) -> Option<Time> {
        let touched_at = Time::from(modified(&home.join(FOLDER).join(id))?);
        if touched_at.since(writer.since) > LOADING {
            return Some(touched_at);
        }
        if writer.since.since(touched_at) > LOADING {
            return None;
        }
        let (_, first) = self.0.entry(id.to_owned()).or_insert((writer, touched_at));
        (touched_at.since(*first) > ONE_TOUCH).then_some(touched_at)
    }
}
