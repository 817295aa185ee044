//! The conversation that an agent's command line resumes.

/// With one of these the agent begins a new conversation from the one that it names.
const FORKS: &[&str] = &["--fork", "--fork-session"];

fn flags(provider: &str) -> &'static [&'static str] {
    match provider {
        "copilot" | "claude" => &["--resume", "-r", "--session-id"],
        "opencode" | "kilo" => &["--session", "-s"],
        "pi" => &["--session"],
        "omp" => &["--resume", "-r", "--session"],
        _ => &[],
    }
}

/// What follows the flag, which may also be a name, a prefix or a path. It counts only if a transcript has that id.
pub fn resumed<'a>(provider: &str, argv: &'a [String]) -> Option<&'a str> {
    let words: Vec<&str> = argv.iter().map(String::as_str).take_while(|word| *word != "--").collect();
    if words.iter().any(|word| FORKS.contains(word)) {
        return None;
    }
    if provider == "codex" {
        let mut after_subcommand = words.into_iter().skip_while(|word| *word != "resume");
        return after_subcommand.find(|word| uuid::Uuid::try_parse(word).is_ok());
    }
    for (at, word) in words.iter().enumerate() {
        let (flag, value) =
            word.split_once('=').map_or((*word, words.get(at + 1).copied()), |(flag, value)| (flag, Some(value)));
        if flags(provider).contains(&flag) {
            return value.filter(|value| !value.starts_with('-'));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_command_line_that_resumes_names_a_conversation() {
        const ID: &str = "01a2ae3c-87af-76b0-90ff-bc932a95e2c0";
        for (line, is_resumed) in [
            ("copilot --resume=ID", true),
            ("copilot --banner --resume ID", true),
            ("copilot --resume --banner", false),
            ("claude -r ID", true),
            ("claude --resume ID --fork-session", false),
            ("claude -- --resume ID", false),
            ("codex --no-daemon resume -m fast ID", true),
            ("codex fork ID", false),
            ("codex resume --last", false),
            ("opencode -s ID", true),
            ("pi --session ID", true),
            ("pi --session-dir ID", false),
        ] {
            let argv: Vec<String> = line.split(' ').map(|word| word.replace("ID", ID)).collect();
            assert_eq!(resumed(&argv[0], &argv), is_resumed.then_some(ID), "{line}");
        }
    }
}
