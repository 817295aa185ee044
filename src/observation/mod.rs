//! What the sources tell the index, and what the index asks of them. None of these types is sent over a socket.

mod binding;
mod bridge_report;
mod evidence;
mod input;
mod jobs;
mod managed_agents;
mod panes;
mod quirks;
mod screen_dialog;
mod viewers;
mod work;

pub use binding::{PaneBinding, ParsedTitle, ShownThread, TerminalKey};
pub use bridge_report::*;
pub use evidence::*;
pub use input::*;
pub use jobs::{BackgroundJob, BackgroundJobs, JobHandoff};
pub use managed_agents::{ManagedInfo, ManagedSnapshot};
pub use panes::*;
pub use quirks::{JobViewer, PaneQuirks};
pub use screen_dialog::{CommandNote, ScreenDialog, ScreenFindings};
pub use viewers::{ViewerGuard, ViewerTracker};
pub use work::RunningWork;
