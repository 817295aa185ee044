//! What the agents' screens say.

use crate::model::Request;

/// A dialog that has been read off a pane's screen.
#[derive(Clone, Debug, PartialEq)]
pub struct ScreenDialog {
    pub request: Request,
    /// Its shape proves that it is a dialog. Otherwise it counts only while another source says that the agent waits.
    pub is_certain: bool,
}
