//! The answer that an agent is still writing.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An answer that is longer than this stops growing until its finished entry comes. It is less than an entry
/// holds, so that even an entry that was cut contains the live text and replaces it.
pub const MAX_LIVE_TEXT_BYTES: usize = 100 << 10;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LiveParams {
    #[schemars(length(min = 1, max = 1024))]
    pub target: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LiveUnsubscribeParams {
    /// The `id` of the request that began the subscription, on this connection.
    pub subscription: serde_json::Value,
}

/// No event of the subscription comes after this. It is also the result if there was no such subscription.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Unsubscribed {}

/// At most one answer is open at a time. A slow subscriber gets fewer and longer deltas, and may miss a whole answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum LiveEvent {
    /// An answer is being written, and `text` is all that is known of it. It replaces any answer that was open.
    Start {
        /// Opaque. An answer keeps it across a reconnection. It is not the id of the finished entry.
        id: String,
        text: String,
        /// The text lacks the answer's beginning, which the agent does not give to one who joins midway.
        lacks_beginning: bool,
    },
    /// The open answer goes on with `text`.
    Delta { text: String },
    /// The open answer will not grow.
    End {
        /// It was cut off, or its bridge has gone, so the transcript may never have an entry for it.
        interrupted: bool,
    },
    /// Sent first, and after 4 s without another event.
    Heartbeat,
    /// From a newer version; never sent by this one.
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}
