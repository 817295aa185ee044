//! Keeping t3code's threads out of an agent's git checkout, where t3code's Revert erases uncommitted work.

use std::path::Path;

use crate::model::{Code, Result};

/// Fails if restoring the checkout around the thread's folder would also restore the agent's files.
pub fn check_separate(thread_folder: &Path, agent_folder: &Path) -> Result<()> {
    let (Ok(thread), Ok(agent)) = (thread_folder.canonicalize(), agent_folder.canonicalize()) else { return Ok(()) };
    let checkout = thread.ancestors().find(|folder| folder.join(".git").exists());
    let Some(checkout) = checkout.filter(|checkout| agent.starts_with(checkout)) else { return Ok(()) };
    let message = format!(
        "this thread is in the agent's own checkout, {}, where t3code's Revert would erase the agent's uncommitted \
         work. Delete this thread without reverting it, and start one in the project \"herdr conversations\", or in \
         any other outside that checkout",
        checkout.display()
    );
    Err(Code::StateConflict.because("same_checkout", message))
}
