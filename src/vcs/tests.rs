//! The runner lets no hook run and no index be written. Listing changes would cause neither, so other commands test it.

use std::{fs, os::unix::fs::symlink, time::SystemTime};

use super::git::Git;

#[tokio::test]
async fn a_commit_runs_no_hook_and_a_status_writes_no_index() {
    let folder = tempfile::tempdir().unwrap();
    let git = Git::at(folder.path()).await.unwrap();
    let run = async |line: &str| git.command(line.split(' ')).text().await.unwrap();
    run("init -q").await;
    fs::create_dir_all(folder.path().join(".git/hooks")).unwrap();
    symlink("/usr/bin/false", folder.path().join(".git/hooks/pre-commit")).unwrap();
    let file = fs::File::create(folder.path().join("file")).unwrap();
    run("add file").await;
    run("-c user.name=T -c user.email=t@example.org -c commit.gpgSign=false commit -q -m Work").await;

    file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    let index = || fs::read(folder.path().join(".git/index")).unwrap();
    let before = index();
    assert_eq!(run("status --porcelain").await, "");
    assert_eq!(index(), before);
}
