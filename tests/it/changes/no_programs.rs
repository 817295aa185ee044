//! Looking runs nothing that a repository names, and writes nothing.

use std::{fs, path::PathBuf};

use super::repository::*;
use crate::support::*;

/// A program that leaves a file behind when it runs, and that file.
fn telltale(repository: &Repository) -> (String, PathBuf) {
    let trace = repository.lab.home.join("ran");
    let program = repository.lab.script("telltale", &format!("echo \"$0 $*\" >> {}\nexit 1", trace.display()));
    (program.to_str().unwrap().to_owned(), trace)
}

fn append(path: PathBuf, text: &str) {
    write(&path, fs::read_to_string(&path).unwrap_or_default() + text);
}

/// Reads the list, every diff and every image, in both scopes.
fn read_everything(repository: &Repository) {
    repository.lab.ok(&["diff", NATIVE]);
    repository.lab.ok(&["diff", NATIVE, "--branch"]);
    for side in ["old", "new"] {
        repository.reader().image("logo.gif", side);
    }
}

#[test]
fn no_program_that_the_config_names_runs_and_no_file_of_the_repository_changes() {
    let attributes = "clean filter=clean\nprocess filter=a.b=c\nincluded filter=included\nlogo.gif filter=user\n\
        textconv diff=textconv\ndriver diff=driver\n";
    let paths = ["clean", "process", "included", "logo.gif", "textconv", "driver", "external"];
    let repository = Repository::with_commit(&paths.map(|path| (path, "1\n")));
    repository.commit(&[(".gitattributes", attributes), ("touched", "1\n")]);
    repository.git("clone -q . ../library");
    repository.git("submodule -q add ../library library");
    repository.commit(&[]);
    repository.git("-C library commit -q --allow-empty -m More");
    repository.git("switch -q -c work");
    repository.write(&paths.map(|path| (path, "2\n")));
    repository.touch("touched");
    repository.touch("library/touched");

    let (program, trace) = telltale(&repository);
    let git_dir = repository.root.join(".git");
    let config = format!(
        "[filter \"clean\"]\nclean={program}\nsmudge={program}\nrequired\n[filter \"a.b=c\"]\nprocess={program}\n\
         [diff \"textconv\"]\ntextconv={program}\n[diff \"driver\"]\ncommand={program}\n\
         [diff]\nexternal={program}\nsubmodule=diff\n[core]\nfsmonitor={program}\npager={program}\n\
         [submodule \"library\"]\nignore=none\n[includeIf \"onbranch:work\"]\npath=more\n"
    );
    append(git_dir.join("config"), &config);
    write(git_dir.join("more"), format!("[filter \"included\"]\nclean={program}\n"));
    write(repository.lab.home.join(".gitconfig"), format!("[filter \"user\"]\nclean={program}\n"));
    append(git_dir.join("modules/library/config"), &format!("[filter \"inner\"]\nclean={program}\n"));
    write(git_dir.join("modules/library/info/attributes"), "touched filter=inner\n");
    fs::create_dir_all(git_dir.join("hooks")).unwrap();
    std::os::unix::fs::symlink(&program, git_dir.join("hooks/post-index-change")).unwrap();

    let before = files_in(&repository.root);
    read_everything(&repository);
    assert_eq!(fs::read_to_string(&trace).ok(), None);
    assert!(files_in(&repository.root) == before);
    let reader = repository.reader();
    assert_eq!(reader.files().len(), paths.len() + 1);
    assert!(["textconv", "driver", "external"].iter().all(|path| reader.diff(path).ends_with("-1\n+2\n")));
    repository.try_git(&["diff"]);
    assert!(trace.exists(), "git by itself runs none of them either");
}

#[test]
fn a_partial_clone_fetches_nothing_and_says_what_it_cannot_count() {
    let repository = Repository::with_commit(&[("a", "1\n")]);
    let blob = repository.git("rev-parse HEAD:a");
    repository.write(&[("a", "2\n")]);
    fs::remove_file(repository.root.join(".git/objects").join(&blob[..2]).join(&blob[2..])).unwrap();
    let (program, trace) = telltale(&repository);
    let remote =
        format!("[remote \"origin\"]\nurl={}\npromisor\nuploadpack={program}\n", repository.lab.home.display());
    append(repository.root.join(".git/config"), &remote);
    let reader = repository.reader();
    let list = reader.list("uncommitted");
    assert_includes(&list["files"], json!([{ "path": "a", "added": null }]));
    gap(&list, "not_counted");
    gap(&reader.diff_in("uncommitted", "a"), "unreadable");
    assert!(!trace.exists());
    repository.try_git(&["diff"]);
    assert!(trace.exists(), "git by itself fetches nothing either");
}

#[test]
fn a_filtered_file_is_not_called_changed_for_its_time_stamp_without_saying_so() {
    let hash = "2cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824";
    let pointer = format!("version https://git-lfs.github.com/spec/v1\noid sha256:{hash}\nsize 5\n");
    let attributes = "*.big filter=lfs\nsecret filter=redact\n";
    let files = [("same.big", &*pointer), ("other.big", &pointer), ("secret", "***\n"), (".gitattributes", attributes)];
    let repository = Repository::with_commit(&files);
    repository.write(&[("same.big", "hello"), ("other.big", "howdy"), ("secret", "password\n")]);
    append(repository.root.join(".git/config"), "[filter \"lfs\"]\nclean=false\n[filter \"redact\"]\nclean=false\n");
    let reader = repository.reader();
    let list = reader.list("uncommitted");
    assert_includes(&list["files"], json!([{ "path": "other.big", "added": null }, { "path": "secret" }]));
    gap(&list, "filtered");
    assert_includes(&reader.diff_in("uncommitted", "secret"), json!({ "diff": "", "gaps": [{ "kind": "filtered" }] }));
}

#[test]
fn the_sidecars_own_git_variables_and_a_git_in_the_repository_are_not_used() {
    let mut repository = Repository::with_commit(&[("a", "1\n"), (".gitignore", "git\n")]);
    repository.write(&[("a", "2\n")]);
    let (program, trace) = telltale(&repository);
    std::os::unix::fs::symlink(&program, repository.root.join("git")).unwrap();
    let path = format!(".:{}", std::env::var("PATH").unwrap());
    let other_index = repository.lab.home.join("other-index");
    repository.lab.vars.extend([("PATH", path.into()), ("GIT_INDEX_FILE", other_index.into())]);
    let _sidecar = repository.lab.serve();
    assert_eq!(repository.reader().files(), ["modified a"]);
    assert!(!trace.exists());
}

#[test]
fn a_missing_or_old_git_says_so() {
    let mut repository = Repository::empty();
    repository.lab.vars.push(("PATH", repository.lab.home.join("bin").into()));
    repository.reader();
    repository.lab.fails(&["diff", NATIVE], 1, "unsupported", "git_missing");
    // Like a git before 2.31, this one takes no settings from variables.
    repository.lab.script("git", "unset GIT_CONFIG_COUNT\nexec git \"$@\"");
    repository.lab.fails(&["diff", NATIVE], 1, "unsupported", "git_too_old");
}

#[test]
fn git_runs_only_when_asked_and_a_few_at_a_time_and_is_ended_at_its_time_limit() {
    let mut repository = Repository::empty();
    let started = repository.lab.home.join("started");
    repository.lab.script("git", &format!("echo $$ >> {}\nexec sleep 600", started.display()));
    repository.lab.vars.push(("PATH", repository.lab.home.join("bin").into()));
    let reader = repository.reader();
    let _events = reader.0.events();
    repository.lab.herdr.state().set_status("w1:p1", "working");
    repository.lab.row(NATIVE, json!({ "status": "working" }));
    assert!(!started.exists());

    let running = || {
        let pids = fs::read_to_string(&started).unwrap_or_default();
        let pids = pids.lines().filter_map(|line| rustix::process::Pid::from_raw(line.parse().ok()?));
        pids.filter(|pid| rustix::process::test_kill_process(*pid).is_ok()).count()
    };
    let first = reader.0.send("GET", &route("", &[]));
    until(running, |count| *count == 1);
    let others: Vec<_> = (0..8).map(|_| reader.0.send("GET", &route("", &[]))).collect();
    until(running, |count| *count >= 4);
    repository.lab.wait_for_snapshots(1);
    assert_eq!(running(), 4);
    drop(others);
    assert_eq!(http::Response::read(first).json()["error"]["details"]["reason"], "git_time_limit");
    until(running, |count| *count == 0);
}
