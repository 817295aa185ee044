//! How many tokens a session's context holds, according to its newest model call.

use std::io;

use super::{message::MessageBound, session::DatabaseSession};
use crate::model::ContextUsage;

/// At most this many messages are read in search of a model call that has finished.
const MAX_MESSAGES: usize = 16;

/// The database does not have the model's window.
pub fn read_context(session: &DatabaseSession) -> io::Result<Option<ContextUsage>> {
    let mut bound = session.newest_bound();
    for _ in 0..MAX_MESSAGES {
        let Some(row) = session.read_row(&bound).map_err(io::Error::other)? else { break };
        let fields = row.fields();
        // A compaction's own tokens are those of the summarising call.
        if row.kind == "compaction" || fields.flag("summary") {
            break;
        }
        let tokens = fields.child("tokens");
        let total = tokens.sum(&["input", "output", "reasoning"]);
        if let Some(context) =
            ContextUsage::new(total.saturating_add(tokens.child("cache").sum(&["read", "write"])), None)
        {
            return Ok(Some(context));
        }
        bound = MessageBound::exclusive(row.key);
    }
    Ok(None)
}
