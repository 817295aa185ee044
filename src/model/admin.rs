//! The orders by which our own commands wake, ask about and stop the sidecar.
//!
//! They are apart from the method table, so that `rpc`, peers and HTTP cannot give them. A newer version stops an older
//! one with `stop`, which must therefore keep its form.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::PaneId;

/// Set for a sidecar that a command starts only to ask it one thing, and then stops. It sends nothing that is queued.
pub const BRIEF_START_VARIABLE: &str = "SPYGLASS_BRIEF_START";
/// The longest line of an order or a report.
pub const MAX_ORDER_BYTES: usize = 256 << 10;

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "order", rename_all = "snake_case")]
pub enum Order {
    /// herdr has run our event hook.
    Hook {
        socket: Option<PathBuf>,
        pane_id: Option<PaneId>,
    },
    /// Watch this herdr socket too.
    Watch {
        socket: PathBuf,
    },
    /// Read `[t3code]` in the config again.
    Relink,
    Report,
    Stop,
}

/// The answer to every order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub pid: u32,
    pub version: String,
    pub http: String,
    /// It stops when the plugin is disabled or removed.
    pub started_by_herdr: bool,
    pub hooks_heard: u64,
    pub sockets: std::collections::BTreeMap<String, PathBuf>,
}
