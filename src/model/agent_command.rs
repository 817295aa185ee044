//! Telling a prompt from a text that an agent would act on itself.

use unicode_width::UnicodeWidthChar;

/// The built-in commands and aliases of Copilot CLI 1.0.102.
const COPILOT: &str = "\
    add-dir after agent agents allow-all app ask autopilot branch btw bug caffeinate cd changelog chronicle clear \
    collect-debug-logs compact computer config context continue copy cwd delegate diagnose diff downgrade env every \
    exit experimental export extension extensions feedback find fleet footer fork goal help ide init instructions \
    keep-alive limits list-dirs login logout loop lsp mcp memory model move new on-air permissions plan plugin pr \
    quit refine release-notes remote rename research reset reset-allowed-tools restart resume review rewind \
    rubber-duck sandbox search security-review session sessions settings share skill skills statusline streamer-mode \
    subagents tasks terminal-setup theme undo update upgrade usage user version vim voice workflows worktree yolo";

/// The built-in commands and aliases of Claude Code 2.1.358, with the skills that it ships.
const CLAUDE: &str = "\
    add-dir agents android auto-mode-setup autocompact background bashes batch bg branch btw bug cd changelog \
    checkpoint checkup claude-api clear code-review color compact config context continue copy cost dataviz debug \
    deep-research diff doctor effort exit export fast feedback fewer-permission-prompts focus fork goal heapdump \
    help hooks ide init insights ios keybindings list-agents login logout loop marketplace mcp memory mobile model \
    name new output-style peers permissions plan plugin plugin-authoring plugins powerup proactive quit radio recap \
    release-notes reload-plugins reload-skills rename reset resume review rewind run run-skill-generator sandbox \
    scroll-speed security-review settings share simplify skills stats status statusline stickers subtask tasks \
    team-onboarding terminal-setup theme tui undo update-config usage verify workflow-authoring workflows";

/// The built-in commands and aliases of Codex 0.177.3.
const CODEX: &str = "\
    agents approve archive btw cd clear compact config copy daemon debug-config delete diff exit experimental export \
    feedback fork goal hooks ide import init keymap logout mcp memories mention model new permissions pets plan \
    plugins presets ps pwd quit raw rc recap rename resume review rollout setup-default-sandbox side skills status \
    statusline stop subagents theme title tui vim voice warnings worktree";

/// The built-in commands and aliases of OpenCode 2.2.5.
const OPENCODE: &str = "\
    agents btw cd clear compact connect continue copy debug diff editor effort exit export fork goal help highlights \
    init mcps models new open pair plugins project projects q quit redo reload rename restart resume review sessions \
    settings skills stats status terminal themes thinking timeline undo update usage variants web worktrees";

/// The built-in commands and aliases of Pi 1.11.0.
const PI: &str = "\
    bug changelog clone compact copy debug export fork hotkeys import login logout model name new quit reload resume \
    scoped-models session settings share thinking tree trust";

/// Typed alone, each of these makes Claude Code or OpenCode exit. An agent that we do not know may do the same.
const EXIT_WORDS: &[&str] = &["exit", "quit", ":q", ":q!", ":wq", ":wq!"];
/// Typed alone, each of these makes Copilot exit, show its help or open a shell.
const COPILOT_WORDS: &[&str] = &["exit", "quit", "exit print", "help", "?", "$"];

/// A word joiner, which has no width. Claude Code takes a text that begins with `/` for a command, so its bridge puts
/// this in front of such a prompt, and its reader takes it off again.
pub const SLASH_ESCAPE: char = '\u{2060}';

fn own_commands(provider: &str) -> &'static str {
    match provider {
        "copilot" => COPILOT,
        "claude" => CLAUDE,
        "codex" => CODEX,
        "opencode" => OPENCODE,
        "pi" => PI,
        _ => "",
    }
}

/// Whether the text is one line whose first word is a built-in command of that agent, such as `/compact`.
pub fn is_own_command(provider: &str, text: &str) -> bool {
    let line = text.trim();
    let name = line.split_whitespace().next().and_then(|word| word.strip_prefix('/'));
    !line.contains('\n') && name.is_some_and(|name| own_commands(provider).split_whitespace().any(|own| own == name))
}

/// Whether the agent might run the text if it were typed, or otherwise not give it to the model as written.
pub fn would_run_if_typed(provider: &str, text: &str) -> bool {
    // An agent may trim more than Unicode calls white space, such as a byte order mark.
    let text = text.trim_matches(|c: char| c.is_whitespace() || c.width().unwrap_or(0) == 0);
    let (prefixes, words): (&[char], &[&str]) = match provider {
        // After `&` Copilot hands the task to GitHub, as `/delegate` does.
        "copilot" => (&['/', '!', '&'], COPILOT_WORDS),
        "codex" => (&['/', '!'], &[]),
        _ => (&['/', '!'], EXIT_WORDS),
    };
    text.starts_with(prefixes) || words.iter().any(|word| text.eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_line_that_begins_with_a_built_in_name_is_a_command() {
        for provider in ["copilot", "claude", "codex", "opencode", "pi"] {
            for text in ["/compact", " /compact keep the plan\n", "/quit"] {
                assert!(is_own_command(provider, text), "{provider} {text:?}");
            }
            for text in ["/compact\nx", "/compcat", "/compact/x", "/tmp is full", "// TODO", "/", "!ls", "compact", ""]
            {
                assert!(!is_own_command(provider, text), "{provider} {text:?}");
            }
        }
        assert!(is_own_command("copilot", "/yolo"));
        assert!(!is_own_command("codex", "/yolo"));
        assert!(!is_own_command("aider", "/compact"));
        assert!(!is_own_command("aider", "/"));
    }

    #[test]
    fn each_agent_has_its_own_further_prefixes_and_words() {
        for text in ["& fix the build", "Help", "?", "$", "exit print"] {
            assert!(would_run_if_typed("copilot", text), "{text}");
            assert!(!would_run_if_typed("claude", text), "{text}");
        }
        assert!(!would_run_if_typed("codex", "exit"));
    }

    #[test]
    fn what_an_agent_would_run_is_found_behind_invisible_characters() {
        for provider in ["claude", "opencode", "aider"] {
            for text in ["/tmp is full", "![log](x.png)", " \n!ls", "\u{feff}!ls", "\u{200b} /yolo", "exit", ":q\n"] {
                assert!(would_run_if_typed(provider, text), "{provider} {text:?}");
            }
            for text in ["look in /tmp", "hello\n!ls", "- a list", "# A heading", "exit early"] {
                assert!(!would_run_if_typed(provider, text), "{provider} {text:?}");
            }
        }
    }
}
