//! The layers that keep the promises: above all, the read side cannot reach the code that acts.

mod docs;
mod imports;
mod names;
mod wording;

use std::collections::{BTreeMap, BTreeSet};

use self::imports::{Use, uses};
use crate::support::*;

/// What each folder of `src/` may use, beyond `model` and `platform`. Each uses only folders above it.
const MAY_USE: &[(&str, &str)] = &[
    ("model", ""),
    ("platform", ""),
    ("uploads", ""),
    ("live", ""),
    ("observation", ""),
    ("transcript", ""),
    ("vcs", ""),
    ("providers", "transcript observation"),
    ("dialog_parser", ""),
    ("agents", "dialog_parser providers transcript observation"),
    ("config", "agents"),
    ("access", "config"),
    ("herdr", "observation access"),
    ("client", "agents config"),
    ("peers", "client observation live"),
    ("index", "agents observation"),
    ("dialogs", "dialog_parser agents index herdr observation"),
    ("api", "agents observation index herdr providers transcript peers access vcs live"),
    ("bridge", "observation access transcript providers uploads live"),
    ("agents/acting", "agents bridge client config observation providers transcript uploads live"),
    ("store", "agents"),
    ("control", "dialog_parser agents store index dialogs api bridge providers herdr observation access uploads"),
    ("worktrees", "vcs"),
    ("managed", "worktrees agents agents/acting providers store control index herdr observation access config client"),
    ("publish", "api access"),
    ("server", "api access"),
    ("server/read", "server api access"),
    ("push", "config index"),
    ("devices", "store managed control push server access config"),
    ("server/control", "store devices managed control server server/read api access"),
    ("acp", "config client"),
    ("install", "worktrees agents agents/acting managed config herdr providers publish client access uploads"),
    (
        "sidecar",
        "agents agents/acting store managed config observation access providers herdr peers index api bridge control \
         dialogs publish server server/read push devices server/control uploads live",
    ),
    ("demo", "config access herdr managed sidecar"),
    ("cli", "agents agents/acting acp devices managed config access herdr client control install sidecar demo"),
];
/// The files and folders in an agent's own folder that belong to the layer `agents/acting`.
const ACTING_PARTS: [&str; 4] = ["acting.rs", "bridge", "install.rs", "launch.rs"];
const READ_SIDE: [&str; 10] =
    ["live", "vcs", "agents", "dialogs", "server", "server/read", "api", "peers", "publish", "push"];

type Sources = BTreeMap<String, String>;

/// Each file of the product, by its path below `src/`.
fn product() -> Sources {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut sources = Sources::new();
    for (path, (bytes, _)) in files_in(&root) {
        let name = path.strip_prefix(&root).unwrap().to_str().unwrap().replace('\\', "/");
        if name.ends_with(".rs") && !name.ends_with("/tests.rs") && !name.contains("/tests/") {
            sources.insert(name, String::from_utf8(bytes).unwrap());
        }
    }
    sources
}

/// The deepest folder of `MAY_USE` that holds the file, or else the first part of its path.
fn folder_of(file: &str) -> &str {
    if file.starts_with("agents/") && file.split('/').any(|part| ACTING_PARTS.contains(&part)) {
        return "agents/acting";
    }
    let holders = MAY_USE.iter().map(|(folder, _)| *folder).filter(|folder| file.starts_with(&format!("{folder}/")));
    holders.max_by_key(|folder| folder.len()).unwrap_or_else(|| file.split('/').next().unwrap())
}

fn layer_faults(sources: &Sources) -> BTreeSet<String> {
    let allowed = |file: &str| MAY_USE.iter().find(|(folder, _)| *folder == folder_of(file)).map(|(_, list)| *list);
    let mut faults = BTreeSet::new();
    for file in sources.keys() {
        if allowed(file).is_none() && file != "lib.rs" && file != "main.rs" {
            faults.insert(format!("{} is not in MAY_USE", folder_of(file)));
        }
    }
    // A path through a module, such as `claude::acting`, uses only the item at its end.
    let passes_through_agents = |used: &Use| used.item.is_empty() && used.defined_in.starts_with("agents/");
    for Use { from, defined_in, .. } in uses(sources).into_iter().filter(|used| !passes_through_agents(used)) {
        let Some(list) = allowed(&from) else { continue };
        let used = folder_of(&defined_in);
        let is_common = folder_of(&from) != "model" && matches!(used, "model" | "platform");
        // A path that passes through the root, as `crate::model` does in a macro, uses nothing of it.
        let is_own = used == folder_of(&from) || used == "lib.rs";
        if !is_common && !is_own && !list.split(' ').any(|folder| folder == used) {
            faults.insert(format!("{from} uses {used}"));
        }
    }
    faults
}

/// Every file that can be reached from `start`, with the file from which it first was.
fn reach<'a>(uses: &'a BTreeSet<Use>, start: &'a str) -> BTreeMap<&'a str, &'a str> {
    let mut reached = BTreeMap::new();
    let mut queue = std::collections::VecDeque::from([start]);
    while let Some(file) = queue.pop_front() {
        // A module's name alone uses nothing: each path through it is a use of its own.
        for used in uses.iter().filter(|used| used.from == file && !used.is_re_export && !used.item.is_empty()) {
            if used.defined_in != file && !reached.contains_key(used.defined_in.as_str()) {
                reached.insert(used.defined_in.as_str(), file);
                queue.push_back(&used.defined_in);
            }
        }
    }
    reached
}

fn circles(sources: &Sources) -> BTreeSet<String> {
    let uses = uses(sources);
    let mut circles = BTreeSet::new();
    for file in sources.keys() {
        let reached = reach(&uses, file);
        let Some(mut previous) = reached.get(file.as_str()).copied() else { continue };
        let mut members = BTreeSet::from([file.as_str()]);
        while members.insert(previous) {
            previous = reached[previous];
        }
        circles.insert(Vec::from_iter(members).join(" - "));
    }
    circles
}

/// The files of the read side from which a `Grant`, or code that acts, can be reached through any others.
fn readers_that_can_act(sources: &Sources) -> BTreeSet<String> {
    let uses = uses(sources);
    let acts = |file: &&str| {
        matches!(folder_of(file), "agents/acting" | "control" | "server/control" | "bridge" | "devices" | "store")
            || folder_of(file) == "worktrees"
            || matches!(*file, "access/grant.rs" | "herdr/act.rs")
    };
    let readers = sources.keys().filter(|file| READ_SIDE.contains(&folder_of(file)));
    readers.filter(|file| reach(&uses, file).keys().any(acts)).cloned().collect()
}

/// A small crate in which one file is replaced or added.
fn planted(file: &str, text: &str) -> Sources {
    let files = [
        ("lib.rs", ""),
        ("access/mod.rs", "pub use grant::*; pub use caller::Caller;"),
        ("access/caller.rs", "pub struct Caller;"),
        ("access/grant.rs", "pub struct Grant;"),
        ("api/mod.rs", "pub struct Api(crate::herdr::Client);"),
        ("server/mod.rs", ""),
        ("server/http.rs", "use crate::{access::Caller, api::Api};"),
        ("control/mod.rs", "pub struct Pane;"),
        ("herdr/mod.rs", "pub struct Client;"),
        (file, text),
    ];
    files.into_iter().map(|(file, text)| (file.to_owned(), text.to_owned())).collect()
}

#[track_caller]
fn assert_found(found: BTreeSet<String>, expected: &[&str]) {
    assert_eq!(Vec::from_iter(found), expected);
}

#[test]
fn each_folder_uses_only_the_layers_that_it_may() {
    assert_found(layer_faults(&product()), &[]);
    for (at, (folder, list)) in MAY_USE.iter().enumerate() {
        for used in list.split_whitespace() {
            assert!(MAY_USE[..at].iter().any(|(above, _)| *above == used), "{used} is not above {folder}");
        }
    }
}

#[test]
fn no_files_import_each_other() {
    assert_found(circles(&product()), &[]);
}

#[test]
fn the_read_side_reaches_neither_control_nor_a_grant() {
    assert_found(readers_that_can_act(&product()), &[]);
}

#[test]
fn only_the_read_client_the_tags_and_the_acts_use_herdrs_transport() {
    let calls = uses(&product()).into_iter().filter(|used| used.defined_in == "herdr/transport.rs");
    // The watcher names the type of the connection that the read client opens for it.
    let callers = calls
        .filter(|used| used.item != "HerdrConnection")
        .map(|used| used.from)
        .filter(|file| file != "herdr/transport.rs");
    assert_found(callers.collect(), &["herdr/act.rs", "herdr/client.rs", "herdr/tags.rs"]);
}

#[test]
fn a_forbidden_use_is_found_however_it_is_written() {
    for text in [
        "use crate::{api::Api, control::Pane};",
        "use crate::{api::{self, Api}, control::{self as harmless}};",
        "use super::super::control::*;",
        "use self::super::super::control::Pane as Api;",
        "use crate as root; fn f(_: Vec<root::control::Pane>) {}",
        "fn f() { let _ = crate::control::Pane; }",
        "fn f() { select! { x = wrap(crate::control::Pane) => {} } }",
        "macro_rules! m { () => { use $crate::{api::Api, control::Pane}; } }",
        "mod inner { pub use super::super::super::control::Pane; }",
    ] {
        assert_found(layer_faults(&planted("server/http.rs", text)), &["server/http.rs uses control"]);
    }
    let for_tests = "#[cfg(test)] mod tests { use crate::control::Pane; }";
    assert_found(layer_faults(&planted("server/http.rs", for_tests)), &[]);
}

#[test]
fn an_unknown_folder_is_found() {
    assert_found(layer_faults(&planted("novel/mod.rs", "")), &["novel is not in MAY_USE"]);
}

#[test]
fn a_circle_is_found_through_re_exports() {
    let mut sources = planted("access/grant.rs", "pub struct Grant(super::Caller);");
    assert_found(circles(&sources), &[]);
    sources.insert("access/caller.rs".into(), "use super::Grant; pub struct Caller;".into());
    assert_found(circles(&sources), &["access/caller.rs - access/grant.rs"]);
}

#[test]
fn a_grant_is_found_at_any_distance_from_the_read_side() {
    assert_found(readers_that_can_act(&planted("lib.rs", "")), &[]);
    let sources = planted("herdr/mod.rs", "pub struct Client(crate::access::Grant);");
    assert_found(readers_that_can_act(&sources), &["api/mod.rs", "server/http.rs"]);
}

#[test]
#[should_panic(expected = "expected")]
fn the_harness_can_fail() {
    assert_includes(&json!({ "a": [{ "b": 1 }] }), json!({ "a": [{ "b": 2 }] }));
}
