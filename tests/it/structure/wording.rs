//! The sidecar's messages reach a phone, so they name no flag and none of our commands. `cli/hints.rs` adds those.

use std::collections::BTreeSet;

use proc_macro2::{TokenStream, TokenTree};
use regex::Regex;

use super::{Sources, assert_found, product};

/// No device is shown a message from these folders and files.
const NOT_FOR_DEVICES: [&str; 10] = [
    "acp/",
    "cli/",
    "client/",
    "config/",
    "demo/",
    "install/",
    "publish/",
    "/install.rs",
    "/acting.rs",
    "agents/fuzz.rs",
];

/// A part of each text elsewhere that may name a flag or a command.
const EXCEPTIONS: &[&str] = &[
    // These answer a call that a device cannot make, or go to the sidecar's status.
    "t3code link --control",
    "give --permissions ",
    "`herdr-spyglass token`",
    "leave out --control",
    "a sidecar is already running",
    "--url needs an address",
    "run `pair --url` again",
    "only the sidecar starts this command",
    // This is shown in place of the page, to whoever sets up the tunnel.
    "with the address at which this page is served",
    // These are a command line and a manifest, not messages.
    "--session {} server",
    "control disable` removes it",
];

/// The string literals, also those in macros, but not the doc comments.
fn literals(tokens: TokenStream, found: &mut Vec<String>) {
    for token in tokens {
        match token {
            TokenTree::Group(group) if !group.stream().to_string().starts_with("doc =") => {
                literals(group.stream(), found)
            }
            TokenTree::Literal(literal) => found.push(literal.to_string()),
            _ => {}
        }
    }
}

/// A text of three words or fewer is a command line, such as the one that resumes a conversation.
fn is_exception(text: &str) -> bool {
    text.split(' ').count() <= 3 && !text.contains('`') || EXCEPTIONS.iter().any(|part| text.contains(part))
}

fn messages_that_name_a_command(sources: &Sources) -> BTreeSet<String> {
    let commands = "wait|attach|screen|requests|send|run|ask|kill|ls|show|logs|doctor|pair|setup|interrupt|control";
    let pattern = format!(r"[a-z,;] --?[a-z]|`herdr-spyglass |`({commands})[` ]");
    let names_a_command = Regex::new(&pattern).unwrap();
    let mut found = BTreeSet::new();
    for (file, text) in sources {
        if NOT_FOR_DEVICES.iter().any(|part| file.starts_with(part) || file.ends_with(part)) {
            continue;
        }
        let mut texts = Vec::new();
        let without_tests = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        literals(without_tests.parse().unwrap(), &mut texts);
        texts.retain(|text| names_a_command.is_match(text) && !is_exception(text));
        found.extend(texts.iter().map(|text| format!("{file}: {text}")));
    }
    found
}

#[test]
fn no_message_for_a_device_names_a_flag_or_a_command() {
    assert_found(messages_that_name_a_command(&product()), &[]);
}

#[test]
fn a_flag_or_a_command_is_found_in_a_message_but_not_in_a_comment() {
    let count = |file: &str, code: &str| messages_that_name_a_command(&[(file.into(), code.into())].into()).len();
    for message in
        ["it is busy; pass --queue", "`wait` for it", "answer it with `attach --control`", "name one with -a"]
    {
        assert_eq!(count("control/mod.rs", &format!("format!({message:?})")), 1, "{message}");
        assert_eq!(count("control/mod.rs", &format!("/// {message}\nstruct Pane;")), 0, "{message}");
        assert_eq!(count("cli/mod.rs", &format!("format!({message:?})")), 0, "{message}");
    }
}
