//! What the sources tell the index, and what the index asks of them. None of these types is sent over a socket.

mod audience;
mod binding;
mod evidence;
mod jobs;
mod panes;
mod quirks;
mod report;
mod wards;
mod witness;

pub use audience::{Audience, Viewer};
pub use binding::{Binding, Caption, Place, ShownThread};
pub use evidence::*;
pub use jobs::{Job, Jobs, Parked};
pub use panes::*;
pub use quirks::{JobViewer, PaneQuirks};
pub use report::*;
pub use wards::{Ward, Wards};
pub use witness::*;
