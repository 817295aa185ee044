//! Telling a prompt from a text that an agent would act on itself.

use unicode_width::UnicodeWidthChar;

use super::registry::find;

/// Whether the text is one line whose first word is a built-in command of that agent, such as `/compact`.
pub fn is_own_command(provider: &str, text: &str) -> bool {
    let line = text.trim();
    let name = line.split_whitespace().next().and_then(|word| word.strip_prefix('/'));
    let is_known = |name| find(provider).commands.names.split_whitespace().any(|known| known == name);
    !line.contains('\n') && name.is_some_and(is_known)
}

/// Whether the agent might run the text if it were typed, or otherwise not give it to the model as written.
pub fn would_run_if_typed(provider: &str, text: &str) -> bool {
    // An agent may trim more than Unicode calls white space, such as a byte order mark.
    let text = text.trim_matches(|c: char| c.is_whitespace() || c.width().unwrap_or(0) == 0);
    let commands = &find(provider).commands;
    text.starts_with(commands.prefixes) || commands.words.iter().any(|word| text.eq_ignore_ascii_case(word))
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
