//! Finding the conversation that an agent's command line resumes.

/// With one of these the agent begins a new conversation from the one that it names.
const FORK_FLAGS: &[&str] = &["--fork", "--fork-session"];

/// The words that are meant for the agent itself. `None` if they fork a conversation, and so resume none.
pub fn arguments_unless_fork(argv: &[String]) -> Option<Vec<&str>> {
    let words: Vec<&str> = argv.iter().map(String::as_str).take_while(|word| *word != "--").collect();
    let is_fork = words.iter().any(|word| FORK_FLAGS.contains(word));
    (!is_fork).then_some(words)
}

/// The value of the first of these flags. It may be an id, but also a name, a prefix or a path.
pub fn flag_value<'a>(arguments: &[&'a str], flags: &[&str]) -> Option<&'a str> {
    for (at, word) in arguments.iter().enumerate() {
        let (flag, value) = match word.split_once('=') {
            Some((flag, value)) => (flag, Some(value)),
            None => (*word, arguments.get(at + 1).copied()),
        };
        if flags.contains(&flag) {
            return value.filter(|value| !value.starts_with('-'));
        }
    }
    None
}
