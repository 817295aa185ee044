//! Agents that the sidecar starts in its own herdr session, and supervises until they end.

mod conversation_path;
mod execute_step;
pub mod fuzz;
mod inherited_env;
mod installed_agents;
mod kill;
mod launch_files;
mod launch_spec;
mod launcher;
mod login_shell;
mod manager;
mod observe;
mod owned_session;
mod plan;
mod profile_trial;
mod resume;
mod resume_check;
mod run;
mod supervisor;
#[cfg(test)]
mod tests;
mod worktree_use;

pub use launch_spec::find_program;
pub use launcher::launch;
pub use manager::{Manager, ManagerDeps};
pub use owned_session::{OWNER_MARK, check_launch_folder, has_owner_mark};
pub use profile_trial::{read_version, try_profile};
