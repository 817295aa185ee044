//! What the made-up agents say and pretend to do. None of these commands is ever run.

use serde_json::{Value, json};

/// One turn: some calls of tools, and then an answer.
pub struct TurnScript {
    pub steps: &'static [ScriptStep],
    pub answer: &'static str,
}

pub struct ScriptStep {
    pub says: &'static str,
    pub tool: ScriptTool,
}

pub enum ScriptTool {
    /// A command that needs no approval, and takes a while.
    Check {
        command: &'static str,
        output: &'static str,
    },
    Command {
        command: &'static str,
        output: &'static str,
    },
    Edit {
        file: &'static str,
        diff: &'static str,
    },
    /// A file of the agent's project that is written with no approval.
    Write {
        file: &'static str,
        content: &'static str,
    },
    Questions,
}

pub const MIGRATION: TurnScript = TurnScript {
    steps: &[ScriptStep {
        says: "Orders are looked up by `customer_id`, which has no index. I have written a migration, and will apply it.",
        tool: ScriptTool::Command {
            command: "npm run migrate -- --env staging &&\n  npm test -- orders",
            output: "applied 0042_index_orders_by_customer\n31 passing",
        },
    }],
    answer: "The index is in place on staging, and the tests pass.\n\n| Query | Before | After |\n|---|---|---|\n\
             | Orders of a customer | 840 ms | 3 ms |",
};

pub const FIX: TurnScript = TurnScript {
    steps: &[ScriptStep {
        says: "Each line is rounded before the sum, so three items at 0.335 come to 1.02. It should round once.",
        tool: ScriptTool::Edit {
            file: "src/cart.js",
            diff: "--- a/src/cart.js\n+++ b/src/cart.js\n@@ -12,4 +12,4 @@\n export function total(lines) {\n\
                   -  const costs = lines.map((line) => round(cost(line)));\n-  return sum(costs);\n\
                   +  const costs = lines.map(cost);\n+  return round(sum(costs));\n }\n",
        },
    }],
    answer: "`total` now rounds **once**, after the sum.",
};

pub const ANNOUNCEMENT: TurnScript = TurnScript {
    steps: &[ScriptStep {
        says: "I have read the changes. Two things are yours to decide.",
        tool: ScriptTool::Questions,
    }],
    answer: "Thank you. The draft is in `news/release.md`.",
};

const fn suite(command: &'static str, output: &'static str) -> ScriptStep {
    ScriptStep { says: "", tool: ScriptTool::Check { command, output } }
}

pub const SUITES: TurnScript = TurnScript {
    steps: &[
        ScriptStep {
            says: "This takes about a minute. Meanwhile you can steer me, queue a prompt, or stop me.",
            ..suite("make test-parser", "412 passed")
        },
        suite("make test-planner", "268 passed"),
        suite("make test-storage", "530 passed, 2 skipped"),
        suite("make test-replication", "97 passed"),
        suite("make test-recovery", "44 passed"),
        suite("make test-upgrade", "18 passed"),
    ],
    answer: "All six suites pass: 1,369 tests, with 2 skipped.",
};

const SMALL_TALK: TurnScript = TurnScript {
    steps: &[],
    answer: "I have your prompt, but I am made up and can only pretend. Send one with one of these words:\n\n\
             - **run**, and I ask to run a command\n- **edit**, and I ask to change a file\n\
             - **ask**, and I ask you two questions\n- **slow**, and I work for a minute",
};

pub const AFTER_DENIAL: &str = "Understood. I have left it as it was.";
pub const IN_PLAN_MODE: &str = "I am in plan mode, so I have changed nothing. Switch my mode to let me work.";

/// Picks the script that is named by the first keyword in the prompt.
pub fn for_prompt(prompt: &str) -> &'static TurnScript {
    let named = |word: &str| match word.to_lowercase().as_str() {
        "run" => Some(&MIGRATION),
        "edit" => Some(&FIX),
        "ask" => Some(&ANNOUNCEMENT),
        "slow" => Some(&SUITES),
        _ => None,
    };
    prompt.split(|c: char| !c.is_alphabetic()).find_map(named).unwrap_or(&SMALL_TALK)
}

impl ScriptTool {
    /// Copilot's name for the tool.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Check { .. } | Self::Command { .. } => "bash",
            Self::Edit { .. } => "edit",
            Self::Write { .. } => "create",
            Self::Questions => "ask_user",
        }
    }

    pub fn arguments(&self) -> Value {
        match self {
            Self::Check { command, .. } | Self::Command { command, .. } => json!({ "command": command }),
            Self::Edit { file, .. } => json!({ "path": file }),
            Self::Write { file, content } => json!({ "path": file, "file_text": content }),
            Self::Questions => {
                let readers = ["Developers", "Customers", "The press"];
                let topics = ["Faster search", "Dark mode", "The new API"];
                let fields = json!({
                    "readers": { "title": "Who is it for?", "type": "string", "enum": readers },
                    "topics": { "title": "What should it mention?", "type": "array", "items": { "enum": topics } },
                });
                let schema = json!({ "properties": fields, "required": ["readers", "topics"] });
                json!({ "message": "How should I pitch the announcement?", "requestedSchema": schema })
            }
        }
    }

    /// The text that the terminal's dialog shows for this call.
    pub fn subject(&self) -> &'static str {
        match self {
            Self::Check { command, .. } | Self::Command { command, .. } => command,
            Self::Edit { diff, .. } => diff,
            Self::Write { file, .. } => file,
            Self::Questions => "Who is it for?\nWhat should it mention?",
        }
    }
}
