//! The layers that keep the promises: above all, the sidecar cannot reach the code that acts on a pane.

use crate::support::*;

/// What each folder of `src/` may use, beyond `model` and `platform`.
const MAY_USE: &[(&str, &[&str])] = &[
    ("model", &[]),
    ("platform", &[]),
    ("config", &[]),
    ("herdr", &[]),
    ("providers", &[]),
    ("peers", &[]),
    ("index", &[]),
    ("api", &["index", "herdr", "providers", "peers"]),
    ("t3code", &["api", "config"]),
    ("channel", &["api", "t3code"]),
    ("sidecar", &["api", "channel", "config", "herdr", "index", "peers", "providers", "t3code"]),
    ("control", &["herdr"]),
    ("demo", &["herdr", "sidecar"]),
];

/// Each source file of a folder, without its tests.
fn sources(folder: &str) -> Vec<(String, String)> {
    let files = files_in(&std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(folder));
    let is_product = |path: &std::path::Path| {
        path.extension() == Some("rs".as_ref()) && !path.iter().any(|part| part == "tests" || part == "tests.rs")
    };
    let without_tests =
        |bytes| String::from_utf8(bytes).unwrap().split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned();
    files
        .into_iter()
        .filter(|(path, _)| is_product(path))
        .map(|(path, (bytes, _))| (path.display().to_string(), without_tests(bytes)))
        .collect()
}

#[test]
fn each_folder_uses_only_the_layers_below_it() {
    for (folder, allowed) in MAY_USE {
        let forbidden = MAY_USE
            .iter()
            .map(|(name, _)| *name)
            .chain(["cli"])
            .filter(|name| !allowed.contains(name) && ![*folder, "model", "platform"].contains(name));
        for (other, (path, source)) in
            forbidden.flat_map(|other| sources(folder).into_iter().map(move |file| (other, file)))
        {
            // rustfmt puts each item of a `use crate::{…}` at the start of its own line.
            let in_groups = source
                .split("use crate::{")
                .skip(1)
                .any(|rest| rest.split("};").next().unwrap().lines().any(|line| line.trim_start().starts_with(other)));
            assert!(!in_groups && !source.contains(&format!("crate::{other}")), "{path} uses {other}");
        }
    }
}

#[test]
fn only_the_read_client_the_tags_and_control_talk_to_herdr() {
    let callers = sources("").into_iter().filter(|(_, source)| {
        ["transport::call", "transport::open", "call::<"]
            .iter()
            .any(|call| source.contains(call) && source.contains("transport"))
    });
    let names: Vec<_> =
        callers.map(|(path, _)| path.replace('\\', "/").rsplit_once("src/").unwrap().1.to_owned()).collect();
    assert_eq!(names, ["control/mod.rs", "herdr/client.rs", "herdr/tags.rs"]);
}

#[test]
#[should_panic(expected = "expected")]
fn the_harness_can_fail() {
    assert_includes(&json!({ "a": [{ "b": 1 }] }), json!({ "a": [{ "b": 2 }] }));
}
