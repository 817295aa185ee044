//! The rules for names: an agent is named only in its own folder.

use std::collections::BTreeSet;

use super::{Sources, assert_found, planted, product};

/// These have a descriptor in the folder of the agent that they were forked from.
const FORKS: [&str; 2] = ["kilo", "omp"];
/// The registries, the fuzzer's sample transcripts, and the demo's made-up agents.
const MAY_NAME_ANY_AGENT: [&str; 5] =
    ["agents/mod.rs", "agents/registry.rs", "agents/acting/registry.rs", "agents/fuzz.rs", "demo/"];

/// The agent in whose folder the file is.
fn agent_of(file: &str) -> Option<&str> {
    let (folder, _) = file.strip_prefix("agents/")?.split_once('/')?;
    (folder != "acting").then_some(folder)
}

/// The file without its unit tests, which stand at its end.
fn without_tests(text: &str) -> &str {
    text.split("#[cfg(test)]\nmod tests {").next().unwrap()
}

/// Whether users read the line: it is help text, or the config key that turns a bridge on.
fn is_for_users(file: &str, line: &str) -> bool {
    let is_help = line.trim_start().starts_with("///") || line.contains("Example");
    let is_key = line.trim_start().starts_with("///") || line.contains("#[serde(rename");
    (file.starts_with("cli/") && is_help) || (file == "config/settings.rs" && is_key)
}

fn mentions(line: &str, agent: &str) -> bool {
    let line = line.to_lowercase();
    // A short name such as `pi` is a part of many words.
    let is_short = agent.len() < 5;
    let mut words = line.split(|c: char| !c.is_alphanumeric());
    words.any(|word| if is_short { word == agent } else { word.contains(agent) })
}

fn agents_named_in_shared_code(sources: &Sources) -> BTreeSet<String> {
    let agents: BTreeSet<&str> = sources.keys().filter_map(|file| agent_of(file)).chain(FORKS).collect();
    let mut found = BTreeSet::new();
    for (file, text) in sources {
        if agent_of(file).is_some() || MAY_NAME_ANY_AGENT.iter().any(|allowed| file.starts_with(allowed)) {
            continue;
        }
        for line in without_tests(text).lines().filter(|line| !is_for_users(file, line)) {
            let named = agents.iter().filter(|agent| mentions(line, agent));
            found.extend(named.map(|agent| format!("{file} names {agent}")));
        }
    }
    found
}

#[test]
fn no_agent_is_named_outside_its_own_folder_and_the_registries() {
    assert_found(agents_named_in_shared_code(&product()), &[]);
}

#[test]
fn an_agents_name_is_found_however_it_is_written() {
    let found_in = |text: &str| {
        let mut sources = planted("control/mod.rs", text);
        sources.insert("agents/novel/mod.rs".into(), "//! Novel.".into());
        agents_named_in_shared_code(&sources)
    };
    for text in [r#"provider == "novel""#, "const NOVEL_FLAG", "struct NovelDialog;", "// Novel needs this."] {
        assert_found(found_in(text), &["control/mod.rs names novel"]);
    }
    assert_found(found_in(r#"matches!(provider, "omp")"#), &["control/mod.rs names omp"]);
    assert_found(found_in("fn prompt() {}"), &[]);
}
