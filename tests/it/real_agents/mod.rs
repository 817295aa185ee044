//! Real Copilot CLI, Claude Code and Codex, each in a terminal, against a scripted model.
//!
//! Run with `cargo test --test it real_agents -- --ignored`. `docs/testing.md` shows how to write one.

/// Makes a test for each agent out of each named `fn(Kind)`.
macro_rules! on_each_agent {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            on_each_agent!(@one $test, copilot, Copilot);
            on_each_agent!(@one $test, claude, Claude);
            on_each_agent!(@one $test, codex, Codex);
        }
    )+};
    (@one $test:ident, $name:ident, $kind:ident) => {
        #[test]
        #[ignore = "needs the agent CLIs on PATH"]
        fn $name() {
            super::$test($crate::real_agents::harness::AgentKind::$kind);
        }
    };
}

/// Like `on_each_agent`, for the agents that have a bridge.
macro_rules! on_each_bridged_agent {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            on_each_agent!(@one $test, copilot, Copilot);
            on_each_agent!(@one $test, claude, Claude);
            on_each_agent!(@one $test, codex, Codex);
            on_each_agent!(@one $test, opencode, OpenCode);
        }
    )+};
}

mod acp;
mod acp_streaming;
mod act_steps;
mod approval_modes;
mod attachments;
mod changes;
mod claude_acts;
mod claude_bridge;
mod claude_hooks;
mod claude_jobs;
mod claude_live;
mod claude_requests;
mod codex_acts;
mod codex_bridge;
mod codex_live;
mod codex_requests;
mod control;
mod copilot_requests;
mod dialog_answers;
mod faults;
mod harness;
mod identity;
mod key_presses;
mod managed;
mod managed_limits;
mod managed_start;
mod new_user;
mod observing;
mod opencode_requests;
mod permissions;
mod phone;
mod phone_only;
mod phone_review;
mod phone_streaming;
mod pi;
mod pi_requests;
mod prompt_text;
mod repository_code;
mod request_steps;
mod resuming;
mod screen_dialogs;
mod script_acts;
mod script_link;
mod script_streaming;
mod send_later;
mod statuses;
mod steering;
mod steps;
mod terminals;
mod turns;
mod typing;
mod worktrees;
