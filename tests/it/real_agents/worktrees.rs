//! The real agents in worktrees. These tests need real herdr.

use std::path::PathBuf;

use super::{harness::*, resuming::resume_once_free};
use crate::worktrees::{commit_first_files, shell};

on_each_agent!(on_real_herdr_a_removed_worktree_is_made_again_for_a_resume_and_kept_once_it_has_work);

fn on_real_herdr_a_removed_worktree_is_made_again_for_a_resume_and_kept_once_it_has_work(kind: AgentKind) {
    let fixture = ManagedFixture::new("");
    let project = fixture.project();
    commit_first_files(&fixture, &project);
    let first = fixture.launch(&["-a", kind.name(), "--worktree", "--name", "fix", "-p", "say: the word is plum"]);
    // The repository is trusted, so its worktree raises no dialog.
    let row = fixture.row(&first, json!({ "status": "idle", "last_message": "the word is plum" }));
    let id = row["id"].as_str().unwrap();
    let path = PathBuf::from(row["worktree"]["path"].as_str().unwrap());
    assert_eq!(row["cwd"], json!(path));
    shell(&fixture, &path, "git checkout -qb own; echo two >src/lib.txt; git commit -qam Second; git tag reviewed");
    let end = |state: &str| {
        fixture.ok(&["kill", id]);
        fixture.row(id, json!({ "control": { "actions": ["resume"] }, "worktree": { "path": path, "state": state } }))
    };
    end("removed");
    assert!(!path.exists());
    assert_eq!(shell(&fixture, &project, "git branch"), "* main\n  own");

    resume_once_free(&fixture, &["resume", id, "-p", "recall: the word is"]);
    fixture
        .row(id, json!({ "status": "idle", "last_message": "plum", "cwd": path, "worktree": { "state": "in_use" } }));
    assert_eq!(shell(&fixture, &path, "git branch --show-current; cat src/lib.txt"), "spyglass/fix\ntwo");
    fixture.ok(&["send", id, "run: touch made"]);
    let is_done = |row: &Value| row["status"] == "idle" && row["last_message"] == "Done.";
    let row = until(|| fixture.row(id, json!({})), |row| row["requests"][0]["answerable"] == true || is_done(row));
    if let Some(request) = row["requests"][0]["id"].as_str() {
        fixture.ok(&["approve", id, "--request", request]);
    }
    until(|| fixture.row(id, json!({})), is_done);
    assert_eq!(end("kept")["worktree"]["kept_because"], "it has an untracked or ignored file, made");
    assert!(!project.join("made").exists());

    resume_once_free(&fixture, &["resume", id]);
    fixture.row(id, json!({ "status": "idle", "phase": "running", "worktree": { "state": "in_use" } }));
    assert!(path.join("made").exists());
}

#[test]
#[ignore = "needs the agent CLIs on PATH, and real herdr"]
fn on_real_herdr_the_fan_out_example_gives_each_fix_a_worktree() {
    let fixture = ManagedFixture::new("");
    commit_first_files(&fixture, &fixture.project());
    let mut example = fixture.program("sh");
    example.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/examples/fan-out.sh")).args(["--fix", "a.rs", "b.rs"]);
    let printed = String::from_utf8(example.current_dir(fixture.project()).output().unwrap().stdout).unwrap();
    let counts = ["You said: Fix the bugs in", " on branch spyglass/fix-"].map(|part| printed.matches(part).count());
    assert_eq!(counts, [2, 4], "{printed}");
    until(|| shell(&fixture, &fixture.project(), "git branch"), |branches| branches == "* main");
}
