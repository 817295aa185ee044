//! What the list and the diffs say.

use std::fs;

use super::repository::*;
use crate::support::*;

const POEM: &str = "one\ntwo\n\nthree\nfour\nfive\nsix\n";

#[test]
fn each_kind_of_change_is_listed_with_its_counts_and_its_diff() {
    let repository = Repository::with_commit(&[
        ("edited", "a\n\nb\n"),
        ("gone", "x\n"),
        ("logo.gif", OLD_IMAGE),
        ("old name", POEM),
        ("retyped", "text\n"),
        ("same", "s\n"),
    ]);
    repository.write(&[("edited", "a\n\nc\nd\n"), ("logo.gif", NEW_IMAGE), ("staged", "1\n"), ("new/file", "1\n2")]);
    repository.try_git(&["mv", "old name", "poem"]);
    repository.git("add staged");
    fs::remove_file(repository.root.join("gone")).unwrap();
    fs::remove_file(repository.root.join("retyped")).unwrap();
    std::os::unix::fs::symlink("same", repository.root.join("retyped")).unwrap();
    // None of the user's settings may change the format.
    let style = "[diff]\nnoprefix\nmnemonicPrefix\nrelative\nsuppressBlankEmpty\ncontext=0\nrenames=false\n\
        [color]\nui=always\n[status]\nshowUntrackedFiles=no\n";
    write(repository.lab.home.join(".gitconfig"), style);
    let reader = repository.reader();
    let list = reader.list("uncommitted");
    let files = json!([
        { "path": "edited", "status": "modified", "added": 2, "removed": 1, "binary": false, "image": false },
        { "path": "gone", "status": "deleted", "added": 0, "removed": 1 },
        { "path": "logo.gif", "status": "modified", "added": null, "binary": true, "image": true },
        { "path": "new/file", "status": "untracked", "added": 2, "removed": 0 },
        { "path": "poem", "status": "renamed", "old_path": "old name", "added": 0 },
        { "path": "retyped", "status": "type_changed" },
        { "path": "staged", "status": "added", "added": 1 },
    ]);
    assert_includes(&list, json!({ "branch": "main", "files": files }));
    for file in list["files"].as_array().unwrap() {
        let diff = reader.diff_in("uncommitted", file["path"].as_str().unwrap());
        assert_includes(&diff, json!({ "version": file["version"], "old_path": file["old_path"], "gaps": [] }));
    }
    assert!(reader.diff("edited").ends_with("--- a/edited\n+++ b/edited\n@@ -1,3 +1,4 @@\n a\n \n-b\n+c\n+d\n"));
    assert!(reader.diff("poem").contains("rename from old name\n"));
    assert_eq!(reader.diff("retyped").matches("diff --git").count(), 2);
    reader.assert_looks_missing("old name");
    for (side, bytes) in [("old", OLD_IMAGE), ("new", NEW_IMAGE)] {
        let image = reader.image("logo.gif", side);
        assert!(image.body == bytes && image.head.contains("image/gif"), "{image:?}");
    }
}

#[test]
fn an_untracked_file_of_any_name_has_the_diff_that_git_gives_once_it_is_added() {
    let repository = Repository::empty();
    let mut names = vec!["-p", ":colon", "*", "a b", "line\nbreak", "tab\there", "größe", "back\\slash"];
    for (name, content) in names.iter().zip(["1\n", "1\n2", "", "\0", "a\r\nb\r\n"].iter().cycle()) {
        repository.write(&[(name, content)]);
    }
    repository.write(&[("\"quoted", "q\n")]);
    names.push(r#""\"quoted""#);
    // macOS has no such names.
    if cfg!(target_os = "linux") {
        let name: &std::ffi::OsStr = std::os::unix::ffi::OsStrExt::from_bytes(b"caf\xe9");
        write(repository.root.join(name), "latin\n");
        names.push(r#""caf\351""#);
    }
    let reader = repository.reader();
    assert_eq!(reader.files().len(), names.len());
    let diffs = || {
        let is_kept = |line: &&str| !line.starts_with("index ");
        Vec::from_iter(
            names.iter().map(|name| reader.diff(name).split_inclusive('\n').filter(is_kept).collect::<String>()),
        )
    };
    let untracked = diffs();
    repository.git("add -A");
    assert!(reader.files().iter().all(|file| file.starts_with("added ")));
    assert_eq!(untracked, diffs());
}

#[test]
fn a_version_follows_the_content_and_a_new_time_stamp_is_no_change() {
    let repository = Repository::with_commit(&[("a", "1\n"), ("b", "1\n"), ("binary", "\0"), ("text", "t\n")]);
    repository.write(&[("a", "2\n"), ("b", "2\n")]);
    let reader = repository.reader();
    let first = reader.list("uncommitted");
    for path in ["a", "binary", "text"] {
        repository.touch(path);
    }
    repository.git("add b");
    assert_eq!(reader.list("uncommitted"), first);
    reader.assert_looks_missing("binary");
    repository.write(&[("a", "3\n")]);
    let second = reader.list("uncommitted");
    assert_ne!(second["revision"], first["revision"]);
    assert_ne!(second["files"][0]["version"], first["files"][0]["version"]);
    assert_eq!(second["files"][1], first["files"][1]);
}

#[test]
fn a_merge_in_conflict_shows_its_markers() {
    let repository = Repository::with_commit(&[("both", "0\n"), ("removed there", "0\n")]);
    repository.git("switch -q -c other");
    fs::remove_file(repository.root.join("removed there")).unwrap();
    repository.commit(&[("both", "1\n")]);
    repository.git("switch -q main");
    repository.commit(&[("both", "2\n"), ("removed there", "2\n")]);
    assert!(!repository.try_git(&["merge", "other"]).status.success());
    let reader = repository.reader();
    assert_eq!(reader.files(), ["conflicted both", "conflicted removed there"]);
    assert!(reader.diff("both").contains("+<<<<<<< HEAD\n"));
    assert_eq!(reader.diff("removed there"), "");
}

#[test]
fn a_submodule_is_one_entry_whose_version_follows_its_commit() {
    let repository = Repository::with_commit(&[("a", "1\n")]);
    repository.git("clone -q . ../library");
    repository.git("submodule -q add ../library library");
    repository.commit(&[]);
    repository.git("init -q nested");
    repository.write(&[("nested/inner.gif", NEW_IMAGE), ("library/inner.gif", NEW_IMAGE)]);
    let reader = repository.reader();
    assert_eq!(reader.files(), ["untracked nested"]);
    gap(&reader.diff_in("uncommitted", "nested"), "submodules");
    reader.assert_looks_missing("nested/inner.gif");
    reader.assert_looks_missing("library/inner.gif");
    let [first, second] = [(); 2].map(|()| {
        repository.git("-C library commit -q --allow-empty -m More");
        reader.list("uncommitted")
    });
    gap(&first, "submodules");
    assert_includes(
        &first["files"],
        json!([{ "path": "library", "submodule": true, "added": null }, { "submodule": true }]),
    );
    assert_ne!(first["files"][0]["version"], second["files"][0]["version"]);
    assert!(
        reader.diff("library").contains(&format!("+Subproject commit {}", repository.git("-C library rev-parse HEAD")))
    );
}

#[test]
fn every_cut_is_named() {
    let repository = Repository::with_commit(&[("long", "0\n"), ("zebra", "0\n")]);
    let long = "a line of some length, many times over\n".repeat(60_000);
    let image = format!("{NEW_IMAGE}{}", " ".repeat(8 << 20));
    repository.write(&[
        ("long", &long),
        ("long too", &long),
        ("large.gif", &image),
        ("src/new", "1\n"),
        ("zebra", "1\n"),
    ]);
    for number in 0..600 {
        repository.write(&[(&format!("src/modules/{}/{number}", number % 7), "")]);
    }
    let reader = repository.reader();
    let list = reader.list("uncommitted");
    assert_eq!(
        files_of(&list),
        ["untracked large.gif", "modified long", "untracked long too", "untracked src/new", "modified zebra"]
    );
    assert_eq!(gap(&list, "untracked_folder"), "600 untracked files in src/modules/ are not listed");
    for path in ["long", "long too"] {
        let diff = reader.diff_in("uncommitted", path);
        gap(&diff, "size_limit");
        let text = diff["diff"].as_str().unwrap();
        assert!(text.len() < long.len() && text.ends_with("times over\n"));
    }
    assert_eq!(reader.image("large.gif", "new").json()["error"]["details"]["reason"], "too_large");
    for number in 0..2000 {
        repository.write(&[(&number.to_string(), "")]);
    }
    let list = reader.list("uncommitted");
    assert_eq!(gap(&list, "file_limit"), "only 2000 of 2005 changed files are listed");
    assert_eq!(list["files"][1999]["path"], "zebra");
}

#[test]
fn own_edits_that_succeeded_are_marked_and_so_is_a_shared_checkout() {
    let repository = Repository::with_commit(&[("sub/keep", "")]);
    let Repository { lab, root } = &repository;
    repository.git("worktree add -q .git/elsewhere");
    std::os::unix::fs::symlink(root, lab.home.join("alias")).unwrap();
    lab.herdr.state().update("w1:p1", |pane| pane.cwd = Some(root.join("sub").to_str().unwrap().to_owned()));
    lab.herdr.state().open(pane_in("w1:p2", "second", &lab.home.join("alias")));
    lab.herdr.state().open(pane_in("w1:p3", "apart", &root.join(".git/elsewhere")));
    lab.prompt(NATIVE, "edit");
    let absolute = lab.home.join("alias/absolute");
    for (tool, path, success) in [
        ("create", absolute.to_str().unwrap(), true),
        ("create", "relative", true),
        ("create", "../failed", false),
        ("view", "../read", true),
    ] {
        let arguments = json!({ "path": path, "file_text": (tool == "create").then_some("x") });
        let call = json!({ "toolCallId": path, "name": tool, "arguments": arguments });
        lab.append_event(NATIVE, "assistant.message", json!({ "content": "", "toolRequests": [call] }));
        lab.append_event(NATIVE, "tool.execution_complete", json!({ "toolCallId": path, "success": success }));
    }
    repository.write(&[("absolute", "x"), ("failed", "x"), ("read", "x"), ("relative", "x"), ("sub/relative", "x")]);
    let second = lab.row("second", json!({}))["id"].take();
    let reader = repository.reader();
    let marks = [true, false, false, false, true].map(|mark| json!({ "edited_here": mark }));
    assert_includes(&reader.list("uncommitted"), json!({ "files": marks, "shared_with": [second], "gaps": [] }));
    gap(&lab.ok(&["diff", "second", "--stat"]), "edits_unknown");

    lab.herdr.state().panes.retain(|pane| pane.id != "w1:p2");
    lab.row("second", json!({ "status": "ended" }));
    assert_eq!(reader.list("uncommitted")["shared_with"], json!([]));
    assert_eq!(files_of(&lab.ok(&["diff", "second", "--stat"])).len(), 5);
    fs::remove_file(lab.home.join("alias")).unwrap();
    lab.fails(&["diff", "second"], 7, "state_conflict", "folder_gone");
}

#[test]
fn a_file_that_git_is_told_to_overlook_is_named_as_a_gap() {
    let repository = Repository::with_commit(&[("a", "1\n"), ("b", "1\n"), ("left-out", "1\n")]);
    repository.git("update-index --assume-unchanged a");
    repository.git("update-index --skip-worktree b left-out");
    repository.write(&[("a", "2\n")]);
    std::fs::remove_file(repository.root.join("left-out")).unwrap();
    let list = repository.reader().list("uncommitted");
    let message = "git is told not to look for changes in some files, such as a (2)";
    assert_includes(&list, json!({ "files": [], "gaps": [{ "message": message }] }));
}
