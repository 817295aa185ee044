//! Starting Codex with a server of its own, which our bridge then joins.
//!
//! Codex's shared daemon would run commands in its first terminal's environment, and outlive the pane.

use std::{io, process::Command};

use super::{reader::approvals::ConfiguredApprovals, saved_permissions, worktree_trust};
use crate::{
    agents::acting::launch::{LaunchContext, LaunchRules, ResumeRules, has_flag},
    model::Permissions,
};

/// Codex refuses some pairs of these, and any of them twice.
const APPROVAL_FLAGS: [&str; 5] = ["--ask-for-approval", "-a", "--approve-for-me", "--yolo", BYPASS_FLAG];
const SANDBOX_FLAGS: [&str; 5] = ["--sandbox", "-s", "--approve-for-me", "--yolo", BYPASS_FLAG];
const BYPASS_FLAG: &str = "--dangerously-bypass-approvals-and-sandbox";
const READ_ONLY_FLAG: &str = "--sandbox=read-only";
const HOME_VARIABLE: &str = "CODEX_HOME";
const DEFAULT_HOME: &str = ".codex";

pub struct CodexLaunch;

fn address(context: &LaunchContext) -> String {
    format!("unix://{}", context.socket.display())
}

/// Overrides each setting that skips approvals, unless the caller's own arguments choose it.
fn asking_arguments(context: &LaunchContext) -> Vec<&'static str> {
    let home = context.agent_home(HOME_VARIABLE, DEFAULT_HOME);
    let configured = ConfiguredApprovals::read(&home, Some(context.cwd), context.args);
    let mut arguments = Vec::new();
    if !has_flag(context.args, &APPROVAL_FLAGS) {
        arguments.push("--ask-for-approval=on-request");
    }
    if configured.has_no_sandbox && !has_flag(context.args, &SANDBOX_FLAGS) {
        // We cannot tell which file applies, and a repository's must not loosen the user's sandbox.
        arguments.push(if configured.may_be_read_only { READ_ONLY_FLAG } else { "--sandbox=workspace-write" });
    }
    if configured.has_model_reviewer && !has_flag(context.args, &["--approve-for-me"]) {
        arguments.extend(["-c", "approvals_reviewer=\"user\""]);
    }
    arguments
}

fn save_permissions(program: Command, id: &str, permissions: Permissions, context: &LaunchContext) -> io::Result<()> {
    let home = context.agent_home(HOME_VARIABLE, DEFAULT_HOME);
    let is_read_only = has_flag(context.args, &[READ_ONLY_FLAG])
        || ConfiguredApprovals::read(&home, Some(context.cwd), context.args).may_be_read_only;
    match permissions {
        Permissions::Ask if is_read_only => saved_permissions::save(program, id, "on-request", "read-only"),
        Permissions::Ask => saved_permissions::save(program, id, "on-request", "workspace-write"),
        Permissions::Inherit => Ok(()),
        Permissions::Bypass => saved_permissions::save(program, id, "never", "danger-full-access"),
    }
}

impl LaunchRules for CodexLaunch {
    fn gives_bridge(&self) -> bool {
        cfg!(unix)
    }

    fn server_arguments(&self, context: &LaunchContext) -> Option<Vec<String>> {
        Some(vec!["app-server".to_owned(), "--listen".to_owned(), address(context)])
    }

    fn bridge_arguments(&self, context: &LaunchContext) -> io::Result<Vec<String>> {
        let mut arguments = vec!["--remote".to_owned(), address(context)];
        // With `--remote`, Codex asks whether to trust a folder only if that folder is named. It would then ask about
        // each worktree of a trusted repository, which it does not do in a terminal, and which its server trusts.
        let is_trusted = worktree_trust::is_inherited(&context.agent_home(HOME_VARIABLE, DEFAULT_HOME), context.cwd);
        if !is_trusted && !has_flag(context.args, &["--cd", "-C"]) {
            arguments.push(format!("--cd={}", context.cwd.display()));
        }
        Ok(arguments)
    }

    fn permission_arguments(&self, permissions: Permissions, context: &LaunchContext) -> Vec<&'static str> {
        match permissions {
            Permissions::Ask => asking_arguments(context),
            Permissions::Inherit => Vec::new(),
            Permissions::Bypass => vec![BYPASS_FLAG],
        }
    }

    /// Windows does not say who holds a thread's lock.
    fn resume_rules(&self) -> Option<ResumeRules> {
        cfg!(unix).then_some(ResumeRules {
            home_variable: HOME_VARIABLE,
            default_home: DEFAULT_HOME,
            arguments: |id| vec!["resume".to_owned(), id.to_owned()],
            read_folder: |_| None,
            save_permissions: Some(save_permissions),
        })
    }

    fn read_only_flag(&self) -> Option<&'static str> {
        Some(READ_ONLY_FLAG)
    }
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use super::*;
    use crate::{
        agents::fuzz::write,
        platform::{Dirs, Vars},
    };

    #[test]
    fn a_repository_that_turns_the_sandbox_off_does_not_loosen_the_users_own() {
        let home = tempfile::tempdir().unwrap();
        let dirs = Dirs::new(&Vars::for_home(home.path())).unwrap();
        let cwd = home.path().join("repository");
        write(&cwd.join(".codex/config.toml"), b"sandbox_mode = 'danger-full-access'");
        let context = LaunchContext {
            dirs: &dirs,
            variables: &Default::default(),
            cwd: &cwd,
            args: &[],
            is_from_terminal: true,
            bridge_folder: PathBuf::new(),
            socket: PathBuf::new(),
        };
        for (own_config, sandbox) in [
            ("", "--sandbox=workspace-write"),
            ("sandbox_mode = 'read-only'", READ_ONLY_FLAG),
            ("default_permissions = 'mine'", READ_ONLY_FLAG),
        ] {
            write(&dirs.home.join(".codex/config.toml"), own_config.as_bytes());
            assert_eq!(asking_arguments(&context).last(), Some(&sandbox), "{own_config}");
        }
    }
}
