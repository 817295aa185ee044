use std::io;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};

use super::history::{History, StepPosition};
use crate::model::{Code, Result};

/// The cursor that lies before every entry. It never expires.
pub const START_CURSOR: &str = "start";

/// A point between two entries.
#[derive(Debug, Serialize, Deserialize)]
pub struct Cursor {
    #[serde(flatten)]
    pub position: StepPosition,
    /// How many of the step's entries are older than the cursor.
    #[serde(rename = "i")]
    pub index: usize,
    /// The cursor is on the entry at `index`, so paging in either direction includes it.
    #[serde(rename = "o", default, skip_serializing_if = "std::ops::Not::not")]
    pub on_entry: bool,
    #[serde(rename = "z")]
    pub checksum: String,
}

impl Cursor {
    pub fn at(history: &mut dyn History, position: &StepPosition, index: usize) -> io::Result<Self> {
        Ok(Self { position: position.clone(), index, on_entry: false, checksum: history.checksum(position, index)? })
    }

    pub fn encode(&self) -> String {
        URL_SAFE_NO_PAD.encode(serde_json::to_vec(self).unwrap_or_default())
    }

    /// Returns `None` for [`START_CURSOR`].
    pub fn decode(text: &str) -> Result<Option<Self>> {
        if text == START_CURSOR {
            return Ok(None);
        }
        let cursor = URL_SAFE_NO_PAD.decode(text).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let invalid = || {
            Code::InvalidRequest.because(
                "invalid_cursor",
                "that is not a cursor; pass `before` or `after` from an earlier page unchanged",
            )
        };
        cursor.map(Some).ok_or_else(invalid)
    }
}
