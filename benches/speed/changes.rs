//! `changes.list` in a repository of 50,000 files, beside the git commands that give the same facts.

use std::path::Path;

use crate::{
    measure::{median, millis},
    support::*,
};

const FILES: usize = 50_000;
const ROUNDS: usize = 31;
const LIST: &str = "/v1/conversations/native/changes";

fn git(lab: &Lab, root: &Path, line: &str) {
    let mut command = lab.program("git");
    command.args(["-c", "user.name=B", "-c", "user.email=b@example.org", "-c", "gc.auto=0"]).args(line.split(' '));
    assert!(command.current_dir(root).output().unwrap().status.success(), "git {line}");
}

fn path_of(number: usize) -> String {
    format!("src/{}/{}/{number}.txt", number / 1000, number / 20 % 50)
}

/// A branch that has one commit of 20 files, 50 more that are edited, and 10 that are untracked.
fn make_repository(lab: &Lab, root: &Path) {
    let text = "A line that is about as long as one of code.\n".repeat(40);
    for number in 0..FILES {
        write(root.join(path_of(number)), format!("{}\n{text}", number % 100));
    }
    let edit = |first: usize, count: usize| {
        for number in (first..FILES).step_by(FILES / count) {
            write(root.join(path_of(number)), format!("{text}edit {number}\n"));
        }
    };
    for line in ["init -q -b main", "add -A", "commit -q -m Start", "switch -q -c work"] {
        git(lab, root, line);
    }
    edit(1, 20);
    git(lab, root, "commit -q -a -m Work");
    edit(2, 50);
    for number in 0..10 {
        write(root.join(format!("src/new-{number}.txt")), &text);
    }
    // Until its index is newer than a file, git reads that file again every time.
    std::thread::sleep(std::time::Duration::from_millis(1100));
    git(lab, root, "update-index -q --refresh --force-write-index");
}

pub fn run() {
    let lab = Lab::new([]).with("PATH", std::env::var_os("PATH").unwrap());
    let root = lab.home.join("project");
    make_repository(&lab, &root);
    let cwd = Some(root.to_str().unwrap().to_owned());
    lab.herdr.state().open(FakePane { cwd, ..FakePane::agent("w1:p1", "copilot", "idle", Some("native")) });
    for _ in 0..100 {
        lab.prompt("native", "Go on");
        lab.answer("native", "Done");
    }
    lab.row("native", json!({ "status": "idle" }));
    let http = lab.http();

    println!("| Scope | Files | `changes.list` (ms) | `git status` and `git diff --numstat` (ms) | Ratio |");
    println!("|---|---|---|---|---|");
    for (scope, against, files) in [("uncommitted", "HEAD", 60), ("branch", "--merge-base main", 80)] {
        let route = format!("{LIST}?scope={scope}");
        assert_eq!(http.get(&route).json()["files"].as_array().unwrap().len(), files);
        let round = |_| {
            let ours = millis(|| assert_eq!(http.get(&route).status, 200));
            let gits = millis(|| {
                git(&lab, &root, "status --porcelain=v2 -z --branch --untracked-files=all");
                git(&lab, &root, &format!("diff --numstat -z -M {against}"));
            });
            (ours, gits)
        };
        let (ours, gits): (Vec<_>, Vec<_>) = (0..ROUNDS).map(round).unzip();
        let (ours, gits) = (median(ours), median(gits));
        println!("| {scope} | {files} | {ours:.0} | {gits:.0} | {:.2} |", ours / gits);
    }
}
