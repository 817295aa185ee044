//! Making and removing worktrees, with real git. The managed session is a fake whose panes run nothing.
#![cfg(unix)]

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{
    resuming::add_ended_conversation,
    support::{device::*, *},
};

/// This git logs each call, and waits before or after a call that matches the pattern in `~/before` or `~/after`.
const PAUSING_GIT: &str = r#"PATH=/usr/bin:/bin:/usr/local/bin
echo "$*" >>"$HOME/git-calls"
pause() {
    [ -f "$HOME/$1" ] && pattern=$(cat "$HOME/$1") || return 0
    case "$2" in $pattern) touch "$HOME/paused"; while [ -f "$HOME/$1" ]; do sleep 0.02; done ;; esac
}
pause before "$*"
git "$@"
code=$?
pause after "$*"
exit $code"#;

/// Runs shell commands in a folder, and returns what they print.
#[track_caller]
pub fn shell(lab: &Lab, folder: &Path, commands: &str) -> String {
    let mut command = lab.program("/bin/sh");
    command.env("PATH", "/usr/bin:/bin:/usr/local/bin").args(["-ec", commands]).current_dir(folder);
    let output = command.output().unwrap();
    assert!(output.status.success(), "{commands}: {output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

pub fn commit_first_files(lab: &Lab, folder: &Path) {
    write(lab.home.join(".gitconfig"), "[user]\nname = Test\nemail = test@example.com\n");
    write(folder.join("src/lib.txt"), "one\n");
    write(folder.join(".gitignore"), "*.log\n");
    shell(lab, folder, "git init -q; git add .; git commit -qm First; git branch -M main");
}

struct Repository {
    lab: Lab,
    session: FakeHerdr,
    folder: PathBuf,
}

impl Repository {
    fn new(settings: &str) -> Self {
        let lab = Lab::new([]);
        let programs = lab.script("git", PAUSING_GIT).parent().unwrap().to_owned();
        lab.script("agent", "pwd -P");
        let lab = lab.with("PATH", programs);
        lab.configure(&format!("[managed]\nagent = 'agent'\n{settings}"));
        write(lab.home.join(".config/herdr/sessions/spyglass/spyglass-owner"), lab.state.to_str().unwrap());
        let session = lab.session("spyglass", []);
        session.state().interceptor = Some(Arc::new(|herdr, method, params| match method {
            "workspace.create" => Some(Ok(json!({ "root_pane": { "tab_id": "w1:t1" } }))),
            "layout.apply" => {
                let label = params["root"]["label"].as_str().map(str::to_owned);
                let id = format!("w1:p{}", herdr.requests.len());
                herdr.open(FakePane { label, ..FakePane::shell(&id) });
                Some(Ok(json!({ "type": "ok" })))
            }
            _ => None,
        }));
        let folder = lab.home.canonicalize().unwrap().join("project");
        commit_first_files(&lab, &folder);
        Self { lab, session, folder }
    }

    #[track_caller]
    fn shell(&self, commands: &str) -> String {
        shell(&self.lab, &self.folder, commands)
    }

    fn branches(&self) -> String {
        self.shell("git for-each-ref --format='%(refname:short)' refs/heads | xargs")
    }

    fn count_worktrees(&self) -> usize {
        self.shell("git worktree list").lines().count()
    }

    /// Queues an agent, and returns the path of its worktree.
    fn queue(&self, name: &str) -> PathBuf {
        let run = self.lab.ok(&["run", "--worktree", "--cwd", "project", "--name", name]);
        run["conversation"]["worktree"]["path"].as_str().unwrap().into()
    }

    #[track_caller]
    fn wait_for(&self, name: &str, state: &str) -> Value {
        self.lab.row(name, json!({ "worktree": { "state": state } }))["worktree"].take()
    }

    fn wait_for_pane(&self, name: &str) {
        let is_its = |pane: &FakePane| pane.label.as_ref().is_some_and(|label| label.starts_with(&format!("{name} ")));
        eventually(|| self.session.state().panes.iter().any(is_its));
    }

    fn start(&self, name: &str) -> PathBuf {
        let path = self.queue(name);
        self.wait_for_pane(name);
        path
    }

    #[track_caller]
    fn end(&self, name: &str, state: &str) -> Value {
        self.lab.receipt(&["kill", name]);
        self.wait_for(name, state)
    }

    fn pause(&self, when: &str, call: &str) {
        write(self.lab.home.join(when), format!("* {call}*"));
    }

    fn wait_until_paused(&self) {
        eventually(|| fs::remove_file(self.lab.home.join("paused")).is_ok());
    }

    fn go_on(&self, when: &str) {
        fs::remove_file(self.lab.home.join(when)).unwrap();
    }
}

#[test]
fn an_agent_starts_in_the_same_subfolder_of_its_own_checkout_and_no_program_of_the_repository_runs() {
    let repository = Repository::new("");
    let Repository { lab, folder, .. } = &repository;
    let trap = lab.script("trap", r#"echo "$0 $*" >>"$HOME/trapped""#);
    let trap = trap.display();
    repository.shell(&format!(
        "echo '*.txt filter=trap' >.gitattributes; git add .; git commit -qm Filter; echo two >>src/lib.txt
         for hook in post-checkout reference-transaction post-index-change; do ln -s {trap} .git/hooks/$hook; done
         for key in core.fsmonitor filter.trap.smudge filter.trap.clean; do git config $key {trap}; done"
    ));
    let sidecar = lab.serve();
    let output = lab.run(&["run", "--worktree", "--cwd", "project/src", "--path", "fix/api"]);
    let path = folder.with_file_name("spyglass-worktrees/project/fix-api");
    let notices = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.stdout, b"fix/api\n", "{notices}");
    for part in [&format!("{} on branch spyglass/fix-api", path.display()), "not committed", "no filter runs"] {
        assert!(notices.contains(part), "{notices}");
    }
    repository.wait_for_pane("fix/api");
    let base = repository.shell("git rev-parse HEAD");
    let row = lab.row("fix/api", json!({ "worktree": { "path": path, "base": base, "state": "in_use" } }));
    assert_eq!(row["cwd"], json!(path.join("src")));
    assert_eq!(fs::read_to_string(path.join("src/lib.txt")).unwrap(), "one\n");
    assert_eq!(crate::starting_like::launch(lab, &row["id"]).trim(), path.join("src").to_str().unwrap());

    repository.wait_for("fix/api", "removed");
    assert!(!path.parent().unwrap().exists());
    assert_eq!((repository.branches().as_str(), repository.count_worktrees()), ("main", 1));
    assert_eq!(fs::read_to_string(lab.home.join("trapped")).ok(), None);
    drop(sidecar);
    let _sidecar = lab.serve();
    assert!(lab.text(&["show", "fix/api"]).contains("on branch spyglass/fix-api (removed)"));
    let error = lab.fails(&["diff", "fix/api"], 7, "state_conflict", "folder_gone");
    assert_eq!(error["message"], "its worktree has been removed, so it has no changes");
}

#[test]
fn a_worktree_that_cannot_be_made_is_refused_before_anything_is_recorded() {
    let repository = Repository::new("max = 0");
    let lab = &repository.lab;
    repository.shell("git init -q ../empty; mkdir ../plain new; git branch fix/one");
    let _sidecar = lab.serve();
    lab.ok(&["run", "--worktree=queued", "--cwd", "project", "--name", "first"]);
    for branch in ["-f", "--force", "a..b", "a b", "", "HEAD", "@{-1}", "refs/heads/x", "x.lock"] {
        lab.fails(
            &["run", &format!("--worktree={branch}"), "--cwd", "project"],
            1,
            "invalid_request",
            "invalid_branch",
        );
    }
    for (flag, folder, reason) in [
        ("--worktree=main", "project", "branch_exists"),
        ("--worktree=fix", "project", "branch_exists"),
        ("--worktree=queued", "project", "branch_exists"),
        ("--worktree", "plain", "not_a_repository"),
        ("--worktree", "empty", "no_commit"),
        ("--worktree", "project/new", "folder_not_committed"),
    ] {
        lab.fails(&["run", flag, "--cwd", folder], 7, "state_conflict", reason);
    }
    let refusal = |name: &str| {
        lab.envelope(&["run", "--worktree", "--cwd", "project", "--name", name]).1["error"]["details"]["reason"].take()
    };
    assert_eq!(refusal("first"), "path_in_use");
    lab.configure("[managed]\nagent = 'agent'\nmax = 0\nworktree_folder = '~/project/inside'");
    until(|| refusal("first"), |reason| reason == "worktree_folder");
    fs::remove_file(lab.script("git", "")).unwrap();
    assert_eq!(refusal("second"), "git_missing");
    assert_eq!((lab.rows().len(), files_in(&lab.state.join("worktrees")).len()), (1, 1));
    repository.end("first", "removed");
    assert_eq!(repository.branches(), "fix/one main");
}

#[test]
fn a_config_that_names_another_working_tree_costs_no_uncommitted_change() {
    let repository = Repository::new("");
    let _sidecar = repository.lab.serve();
    repository.shell("git config extensions.worktreeConfig true; git config core.worktree $PWD; echo two >src/lib.txt");
    repository.queue("one");
    repository.lab.row("one", json!({ "exit_reason": "failed" }));
    assert_eq!(repository.shell("cat src/lib.txt"), "two");
}

#[test]
fn clean_up_keeps_each_kind_of_work_and_says_why() {
    let repository = Repository::new("");
    let _sidecar = repository.lab.serve();
    let commit = "git commit -q --allow-empty -m $PWD";
    let cases = [
        ("echo two >>src/lib.txt", "uncommitted change, in src/lib.txt"),
        ("git rm -q src/lib.txt", "uncommitted change, in src/lib.txt"),
        ("git config status.showUntrackedFiles no; touch new", "ignored file, new"),
        ("touch src/build.log", "ignored file, src/build.log"),
        ("git init -q src", "ignored file, src/.git/"),
        ("git update-index --assume-unchanged src/lib.txt; echo two >src/lib.txt", "not to look"),
        ("git update-index --skip-worktree src/lib.txt; echo two >src/lib.txt", "not to look"),
        ("git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub; mkdir sub; touch sub/a", "sub/a"),
        ("GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi HEAD", "rebase is unfinished"),
        ("git worktree lock .", "locked"),
        ("rm .git", "does not show it to be a worktree"),
        (commit, "on no other branch"),
        (&format!("git checkout -q --detach; {commit}"), "on no other branch"),
        (&format!("git checkout -q --detach; {commit}; git checkout -q -"), "on no other branch"),
        (
            &format!("own=$(git branch --show-current); git checkout -q --detach; {commit}; git rebase -q main $own"),
            "on no other branch",
        ),
    ];
    let paths: Vec<_> = (0..cases.len()).map(|number| repository.queue(&format!("a{number}"))).collect();
    for (number, ((work, reason), path)) in cases.iter().zip(&paths).enumerate() {
        let name = format!("a{number}");
        repository.wait_for_pane(&name);
        shell(&repository.lab, path, work);
        let before = files_in(path);
        let kept = repository.end(&name, "kept");
        assert!(kept["kept_because"].as_str().unwrap().contains(reason), "{work}: {kept}");
        assert_eq!(files_in(path), before, "{work}");
    }
    assert_eq!(repository.branches().split(' ').count(), cases.len() + 1);
}

#[test]
fn a_worktree_is_checked_once_its_last_user_has_ended_and_counts_on_no_other_agents_branch() {
    let repository = Repository::new("");
    let lab = &repository.lab;
    let _sidecar = lab.serve();
    let first = repository.start("first");
    shell(lab, &first, "echo two >src/lib.txt; git commit -qam Second");
    let cwd = first.to_str().unwrap();
    let like = json!({ "id": 1, "method": "agent.run", "params": { "command_id": "c", "like": "first" } });
    let reply = lab.run_with_input(&["control", "rpc"], format!("{like}\n").as_bytes()).stdout;
    let in_source = json!({ "result": { "conversation": { "cwd": repository.folder } } });
    assert_includes(&serde_json::from_slice(&reply).unwrap(), in_source);
    lab.ok(&["run", "--cwd", cwd, "--name", "guest"]);
    let nested = lab.ok(&["run", "--worktree", "--cwd", cwd, "--name", "nested"])["conversation"]["worktree"].take();
    assert_includes(
        &nested,
        json!({ "path": first.with_file_name("nested"), "base": shell(lab, &first, "git rev-parse HEAD") }),
    );
    repository.wait_for_pane("nested");
    lab.receipt(&["kill", "first"]);
    // Clean-up takes one worktree at a time, so this one's end shows that it has had its chance at the first.
    repository.start("other");
    repository.end("other", "removed");
    repository.wait_for("first", "in_use");

    lab.receipt(&["kill", "guest"]);
    // The branch of `nested` has that commit too, but it may be discarded with that agent's work.
    repository.wait_for("first", "kept");
    let told = String::from_utf8(lab.run(&["kill", "nested"]).stderr).unwrap();
    repository.wait_for("nested", "kept");
    assert!(told.contains("nested on branch spyglass/nested"), "{told}");
    assert_eq!(repository.branches(), "main spyglass/first spyglass/nested");
}

#[test]
fn a_branch_that_someone_else_has_made_is_neither_taken_nor_deleted() {
    let repository = Repository::new("max = 0");
    let _sidecar = repository.lab.serve();
    repository.queue("late");
    repository.shell("git branch spyglass/late");
    repository.lab.configure("[managed]\nagent = 'agent'");
    repository.lab.row("late", json!({ "exit_reason": "failed", "worktree": { "state": "removed" } }));

    let path = repository.start("remade");
    shell(
        &repository.lab,
        &path,
        "git checkout -q --detach; git branch -qD spyglass/remade; git branch spyglass/remade",
    );
    assert_eq!(repository.end("remade", "removed")["kept_because"], "its branch stays: someone else has made it");
    assert_eq!(repository.branches(), "main spyglass/late spyglass/remade");
}

#[test]
fn a_crash_at_each_step_leaves_one_whole_worktree_and_then_none() {
    let steps = [
        (("before", "update-ref"), ("before", "worktree move")),
        (("after", "update-ref"), ("after", "worktree move")),
        (("after", "worktree add"), ("before", "worktree remove")),
        (("before", "read-tree"), ("before", "branch --delete")),
        (("after", "worktree move"), ("after", "branch --delete")),
    ];
    // These run side by side, because clean-up waits for some seconds after each start of the sidecar.
    std::thread::scope(|scope| {
        for (creating, removing) in steps {
            scope.spawn(move || crash_while_creating_and_removing(creating, removing));
        }
    });
}

fn crash_while_creating_and_removing(creating: (&str, &str), removing: (&str, &str)) {
    let repository = Repository::new("");
    let lab = &repository.lab;
    let crash = |sidecar: Process, when: &str| {
        repository.wait_until_paused();
        drop(sidecar);
        let next = lab.serve();
        // The git of the crashed sidecar goes on only now.
        repository.go_on(when);
        next
    };
    let sidecar = lab.serve();
    repository.pause(creating.0, creating.1);
    let path = repository.queue("one");
    let sidecar = crash(sidecar, creating.0);
    repository.wait_for_pane("one");
    assert_eq!(shell(lab, &path, "git status --porcelain; cat src/lib.txt"), "one", "{creating:?}");
    assert_eq!((repository.branches().as_str(), repository.count_worktrees()), ("main spyglass/one", 2));

    repository.pause(removing.0, removing.1);
    lab.receipt(&["kill", "one"]);
    let _sidecar = crash(sidecar, removing.0);
    repository.wait_for("one", "removed");
    assert_eq!((repository.branches().as_str(), repository.count_worktrees()), ("main", 1), "{removing:?}");
    assert!(!path.parent().unwrap().exists(), "{removing:?}");
}

#[test]
fn a_slow_checkout_is_not_at_its_path_holds_up_nobody_and_can_be_killed() {
    let repository = Repository::new("");
    let _sidecar = repository.lab.serve();
    repository.pause("before", "*/slow --no-pager read-tree");
    let slow = repository.queue("slow");
    repository.wait_until_paused();
    assert!(!slow.exists());
    let quick = repository.start("quick");
    repository.lab.receipt(&["kill", "slow"]);
    repository.lab.row("slow", json!({ "exit_reason": "killed" }));
    repository.go_on("before");
    repository.wait_for("slow", "removed");

    // This file arrives after the first check has passed.
    repository.pause("before", "worktree move");
    repository.lab.receipt(&["kill", "quick"]);
    repository.wait_until_paused();
    write(quick.join("late"), "work");
    repository.go_on("before");
    repository.wait_for("quick", "kept");
    assert!(quick.join("late").exists());
    let calls = || fs::read_to_string(repository.lab.home.join("git-calls")).unwrap();
    let before = calls();
    repository.lab.wait_for_snapshots(2);
    assert_eq!(calls(), before);
}

#[test]
fn a_device_asks_for_a_worktree_with_like_or_through_a_profile() {
    let profile = "[[managed.profiles]]\nname = 'api'\ncwd = '~/project'\nworktree = true";
    let repository = Repository::new(&format!("max = 0\n{profile}\n{DEVICES_CONFIG}"));
    let lab = &repository.lab;
    let _sidecar = lab.serve();
    let (native, _) = add_ended_conversation(lab);
    let phone = lab.pair("Phone", &["--control"]);
    let branch = |params: Value| phone.act("agent.run", params)["conversation"]["worktree"]["branch"].take();
    assert_eq!(branch(json!({ "command_id": "a", "profile": "api", "name": "a" })), "spyglass/a");
    assert_eq!(branch(json!({ "command_id": "a", "profile": "api", "name": "a" })), "spyglass/a");
    assert_eq!(branch(json!({ "command_id": "b", "profile": "api", "worktree": false })), Value::Null);
    assert_eq!(branch(json!({ "command_id": "c", "like": native, "worktree": "topic" })), "topic");
    // The worktree of `a` is not there, so its source stands in.
    let run = phone.act("agent.run", json!({ "command_id": "d", "like": "a" }));
    assert_eq!(run["conversation"]["cwd"], json!(lab.home.join("project")));
}

#[test]
fn uninstall_removes_only_the_worktrees_that_hold_no_work_and_names_the_others() {
    let repository = Repository::new("");
    let lab = &repository.lab;
    let sidecar = lab.serve();
    let [merged, dirty] = ["merged", "dirty"].map(|name| repository.start(name));
    shell(lab, &merged, "echo two >src/lib.txt; git commit -qam Second");
    write(dirty.join("notes.log"), "work");
    repository.end("merged", "kept");
    repository.end("dirty", "kept");
    assert!(lab.text(&["ls", "--all"]).contains("(kept, because it has an untracked or ignored file, notes.log)"));
    repository.shell("git merge -q spyglass/merged");
    drop(sidecar);
    fs::remove_dir_all(lab.home.join(".config/herdr/sessions/spyglass")).unwrap();

    let planned = lab.text(&["uninstall", "--dry-run"]);
    assert!(planned.contains(&format!("hold no work: {}\n", merged.display())) && merged.exists(), "{planned}");
    let done = lab.text(&["uninstall", "--purge", "--yes"]);
    assert!(done.contains(&format!("The worktree {} stays", dirty.display())), "{done}");
    assert!(!merged.exists() && dirty.join("notes.log").exists() && !lab.state.join("worktrees").exists());
    assert_eq!(repository.branches(), "main spyglass/dirty");
}
