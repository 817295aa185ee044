//! Only what git lists is served.

use std::{fs, os::unix::fs::symlink};

use super::repository::*;
use crate::support::*;

const SECRET: &str = "GIF89a secret\n";

#[test]
fn a_path_that_is_not_listed_looks_like_a_missing_one() {
    let repository = Repository::with_commit(&[
        (".gitignore", "ignored*\n"),
        ("same.gif", OLD_IMAGE),
        ("folder/secret.gif", OLD_IMAGE),
        ("replaced", "1\n"),
    ]);
    let Repository { lab, root } = &repository;
    let outside = lab.home.join("outside/secret.gif");
    write(&outside, SECRET);
    repository.write(&[("ignored.gif", SECRET), ("ignored/a.gif", SECRET), ("ignored-later.gif", OLD_IMAGE)]);
    repository.git("add -f ignored-later.gif");
    repository.commit(&[]);
    repository.git("rm -q --cached ignored-later.gif");
    repository.git("rm -q replaced");
    repository.write(&[("ignored-later.gif", SECRET), ("replaced/inner", "inner\n")]);
    repository.git("add replaced");
    fs::remove_dir_all(root.join("folder")).unwrap();
    symlink("../outside", root.join("folder")).unwrap();
    symlink("../outside", root.join("linked")).unwrap();
    symlink(&outside, root.join("link.gif")).unwrap();

    let reader = repository.reader();
    for path in [
        "same.gif",
        "ignored.gif",
        "ignored/a.gif",
        "ignored",
        "linked/secret.gif",
        "../outside/secret.gif",
        outside.to_str().unwrap(),
        ".git/config",
        ".",
        "*",
        ":/",
        "--output=x",
        "nul\0",
    ] {
        reader.assert_looks_missing(path);
    }
    for path in ["link.gif", "folder/secret.gif", "ignored-later.gif"] {
        assert_eq!(reader.image(path, "new").status, 404, "{path}");
    }
    assert!(reader.diff("link.gif").contains("new file mode 120000"));
    assert!(!reader.diff("replaced").contains("inner"));
    assert!(!lab.text(&["diff", NATIVE]).contains("GIF89a secret"));
}

#[test]
fn a_file_that_has_left_the_index_is_listed_once() {
    let repository = Repository::with_commit(&[("a", "1\n")]);
    repository.git("rm -q --cached a");
    repository.write(&[("a", "2\n")]);
    let reader = repository.reader();
    assert_includes(&reader.list("uncommitted")["files"], json!([{ "status": "untracked", "added": 1, "removed": 1 }]));
    let diff = reader.diff("a");
    assert!(diff.contains("\n-1\n") && diff.ends_with("\n+2\n"), "{diff}");
}

#[test]
fn only_the_bytes_of_an_image_are_served_as_one_and_a_fifo_blocks_nothing() {
    let repository = Repository::with_commit(&[("pipe.gif", OLD_IMAGE)]);
    let page = "<svg xmlns='http://www.w3.org/2000/svg'><script>1</script></svg>";
    repository.write(&[("page.png", page), ("page.svg", page)]);
    fs::remove_file(repository.root.join("pipe.gif")).unwrap();
    let made = repository.lab.program("mkfifo").args(["project/pipe.gif", "project/pipe"]).status();
    assert!(made.unwrap().success());
    let reader = repository.reader();
    assert_eq!(reader.files(), ["untracked page.png", "untracked page.svg", "modified pipe.gif"]);
    for path in ["page.png", "page.svg"] {
        assert_eq!(reader.image(path, "new").json()["error"]["details"]["reason"], "not_an_image");
    }
    assert_eq!(reader.image("pipe.gif", "new").status, 404);
    repository.lab.ok(&["diff", NATIVE]);
}

#[test]
fn a_repository_that_reaches_private_files_is_refused() {
    let mut repository = Repository::empty();
    let refused = |lab: &Lab, cause: &str| {
        let error = lab.fails(&["diff", NATIVE], 7, "state_conflict", "repository_refused");
        assert!(error["message"].as_str().unwrap().contains(cause), "{error}");
    };
    repository.reader();
    for folder in ["../..", "../../.config"] {
        repository.git(&format!("config --file .git/config core.worktree {folder}"));
        refused(&repository.lab, "somewhere else");
    }
    fs::remove_dir_all(repository.root.join(".git")).unwrap();
    repository.lab.fails(&["diff", NATIVE], 7, "state_conflict", "not_a_repository");
    repository.git("init -q ..");
    refused(&repository.lab, "the home folder");

    repository.lab.ok(&["stop"]);
    repository.git("init -q");
    repository.lab.state = repository.root.join("state");
    repository.lab.vars.push(("SPYGLASS_HOME", repository.lab.state.clone().into()));
    repository.lab.configure("");
    repository.reader();
    refused(&repository.lab, "own state");
}

#[test]
fn an_index_entry_that_leaves_the_tree_is_not_listed() {
    let repository = Repository::empty();
    repository.write(&[("xx/secret.gif", "1\n")]);
    repository.git("add -A");
    fs::remove_dir_all(repository.root.join("xx")).unwrap();
    write(repository.lab.home.join("secret.gif"), SECRET);
    let mut index = fs::read(repository.root.join(".git/index")).unwrap();
    let name = memchr::memmem::find(&index, b"xx/secret").unwrap();
    index[name..name + 2].copy_from_slice(b"..");
    write(repository.root.join(".git/index"), index);
    assert_eq!(repository.git("ls-files"), "../secret.gif");
    let reader = repository.reader();
    assert_eq!(reader.files(), [""; 0]);
    reader.assert_looks_missing("../secret.gif");
}
