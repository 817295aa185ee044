//! The recorded conversations that the demo shows.

pub struct Recording {
    pub provider: &'static str,
    pub id: &'static str,
    /// Relative to the user's home.
    pub file: &'static str,
    pub lines: &'static str,
}

macro_rules! recording {
    ($provider:literal, $scenario:literal, $home:literal, $before:literal, $id:literal, $after:literal) => {
        Recording {
            provider: $provider,
            id: $id,
            file: concat!($home, "/", $before, $id, $after),
            lines: include_str!(concat!(
                "../../fixtures/transcripts/",
                $provider,
                "/",
                $scenario,
                "/home/",
                $before,
                $id,
                $after
            )),
        }
    };
    ("copilot", $scenario:literal, $id:literal) => {
        recording!("copilot", $scenario, ".copilot", "session-state/", $id, "/events.jsonl")
    };
}

pub const QUESTION: Recording = recording!("copilot", "ask-user-answered", "5f35d5d4-c970-4bb7-902b-e58c86f8b150");
pub const BACKGROUND: Recording =
    recording!("copilot", "background-agent-running", "2bfc6186-f161-4cb7-9033-d80f788be498");
pub const CLAUDE: Recording = recording!(
    "claude",
    "parallel-and-queued",
    ".claude",
    "projects/-home-user-demo/",
    "bc1d3cea-9b33-40fe-b553-2d8f1c823ca5",
    ".jsonl"
);
pub const CODEX_CHAT: Recording = recording!(
    "codex",
    "chat",
    ".codex",
    "sessions/2026/12/25/rollout-2026-12-25T03-11-06-",
    "01a2ab2e-47e9-7ea3-8b15-1afe63df2be6",
    ".jsonl"
);
pub const CODEX_COMPACTED: Recording = recording!(
    "codex",
    "compact-resume",
    ".codex",
    "sessions/2026/12/25/rollout-2026-12-25T03-12-10-",
    "01a2ab2f-408b-7ac2-8078-c5b388a9fa48",
    ".jsonl"
);
pub const PI: Recording = recording!(
    "pi",
    "branch",
    ".pi/agent",
    "sessions/--home-user-demo--/2026-12-25T03-16-23-191Z_",
    "01a2ab33-1c14-76e2-8b09-f03228855b43",
    ".jsonl"
);
