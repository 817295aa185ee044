//! The admin requests with which our own commands wake, query and stop the sidecar.
//!
//! They are separate from the method tables, so that `rpc`, peers and HTTP cannot send them. A newer version stops an
//! older sidecar with `stop`, so the wire form must not change.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::PaneId;

/// Marks a temporary sidecar, which a command starts for one check and then stops. Such a sidecar holds its queues.
pub const BRIEF_START_VARIABLE: &str = "SPYGLASS_BRIEF_START";
/// Marks a sidecar that was started without the secret variables of the command that started it.
pub const SECRETS_WITHHELD_VARIABLE: &str = "SPYGLASS_SECRETS_WITHHELD";
pub const MAX_ADMIN_LINE_BYTES: usize = 256 << 10;

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "order", rename_all = "snake_case")]
pub enum AdminRequest {
    /// herdr has run our event hook.
    Hook {
        socket: Option<PathBuf>,
        pane_id: Option<PaneId>,
    },
    /// Watch this herdr socket too.
    Watch {
        socket: PathBuf,
    },
    /// Reload the config now, and link t3code again.
    Relink,
    #[serde(rename = "report")]
    SidecarStatus,
    Stop,
}

/// The reply to every admin request.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SidecarStatus {
    pub pid: u32,
    pub version: String,
    pub http: String,
    /// If so, the sidecar stops when the plugin is disabled or removed.
    pub started_by_herdr: bool,
    pub hooks_heard: u64,
    pub sockets: std::collections::BTreeMap<String, PathBuf>,
}
