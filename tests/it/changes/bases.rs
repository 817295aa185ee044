//! What the scope `branch` compares with.

use super::repository::*;
use crate::support::*;

#[test]
fn a_branch_shows_its_commits_and_what_is_uncommitted_but_not_what_it_merged() {
    let repository = Repository::with_commit(&[("a", "1\n")]);
    repository.git("branch master");
    repository.commit(&[("before", "1\n")]);
    repository.git("switch -q -c work");
    repository.commit(&[("a", "2\n"), ("committed", "1\n")]);
    repository.git("switch -q main");
    repository.commit(&[("others", "1\n")]);
    repository.git("switch -q work");
    let reader = repository.reader();
    assert_includes(
        &reader.list("uncommitted"),
        json!({ "branch": "work", "base": "main", "commits": 1, "files": [] }),
    );
    let expected = ["modified a", "added committed"];
    assert_eq!(files_of(&reader.list("branch")), expected);
    repository.git("merge -q main -m Merge");
    repository.git("switch -q --detach");
    repository.write(&[("a", "3\n")]);
    let list = reader.list("branch");
    assert_includes(&list, json!({ "branch": null, "base": "main", "commits": 2 }));
    assert_eq!(files_of(&list), expected);
    assert!(reader.diff_in("branch", "a")["diff"].as_str().unwrap().ends_with("-1\n+3\n"));
    assert!(reader.diff("a").ends_with("-2\n+3\n"));
    reader.assert_looks_missing("committed");
}

#[test]
fn main_itself_is_compared_with_its_upstream_so_that_a_pull_is_not_the_work() {
    let repository = Repository::with_commit(&[("a", "1\n")]);
    repository.git("clone -q . ../remote");
    write(repository.lab.home.join("remote/pulled"), "1\n");
    repository.git("-C ../remote add pulled");
    repository.git("-C ../remote commit -q -m Theirs");
    repository.git("remote add shared ../remote");
    repository.git("pull -q --set-upstream shared main");
    repository.commit(&[("own", "1\n")]);
    let list = repository.reader().list("branch");
    assert_includes(&list, json!({ "base": "shared/main", "commits": 1, "files": [{ "path": "own" }] }));
}

#[test]
fn with_no_other_branch_the_base_is_the_last_commit_before_the_conversation() {
    let mut repository = Repository::with_commit(&[("a", "1\n")]);
    let first = repository.git("rev-parse HEAD");
    repository.lab.vars.push(("GIT_COMMITTER_DATE", "2090-01-01T00:00:00Z".into()));
    repository.commit(&[("own", "1\n")]);
    let reader = repository.reader();
    let list = reader.list("branch");
    assert_includes(&list, json!({ "base": null, "commits": 0, "files": [] }));
    gap(&list, "no_base");
    repository.lab.prompt(NATIVE, "commit something");
    assert_includes(&reader.list("branch"), json!({ "base": first, "commits": 1, "files": [{ "path": "own" }] }));
}

#[test]
fn before_the_first_commit_everything_is_new() {
    for format in ["sha1", "sha256"] {
        let repository = Repository::empty();
        std::fs::remove_dir_all(repository.root.join(".git")).unwrap();
        repository.git(&format!("init -q -b main --object-format={format}"));
        repository.write(&[("a", "1\n"), ("b", "2\n")]);
        repository.git("add a");
        let reader = repository.reader();
        assert_eq!(files_of(&reader.list("branch")), ["added a", "untracked b"]);
        assert!(reader.diff("a").ends_with("+1\n"));
    }
}

#[test]
fn an_agents_own_worktree_is_compared_with_the_commit_at_which_it_began() {
    let repository = Repository::with_commit(&[("a", "1\n")]);
    repository.git("switch -q -c parent");
    repository.commit(&[("parents", "1\n")]);
    let base = repository.git("rev-parse HEAD");
    repository.git("worktree add -q -b child ../child");
    let lab = &repository.lab;
    let path = lab.home.join("child");
    write(path.join("own"), "1\n");
    repository.git("-C ../child add own");
    repository.git("-C ../child commit -q -m Work");
    repository.reader();
    lab.add_ended_rows(1);
    let mut snapshot = read_json(lab.state.join("snapshot.json"));
    snapshot["conversations"][1]["worktree"] = json!({ "path": path, "branch": "child", "base": base });
    write(lab.state.join("snapshot.json"), snapshot.to_string());

    let expected = json!({ "branch": "child", "base": base, "commits": 1, "files": [{ "path": "own" }] });
    assert_includes(&lab.ok(&["diff", "ended-0", "--branch"]), expected);
    repository.git("switch -q -C main parent");
    repository.commit(&[("others", "1\n")]);
    repository.git("-C ../child rebase -q main");
    let expected = json!({ "base": "main", "commits": 1, "files": [{ "path": "own" }] });
    assert_includes(&lab.ok(&["diff", "ended-0", "--branch"]), expected);
    repository.git("worktree remove ../child");
    let error = lab.fails(&["diff", "ended-0"], 7, "state_conflict", "folder_gone");
    assert!(error["message"].as_str().unwrap().ends_with("its branch is named child"), "{error}");
}
