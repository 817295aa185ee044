//! The made-up agents' folders, which are small git repositories in the demo's home.

use std::{
    fs, io,
    path::Path,
    process::{Command, Stdio},
};

use super::{opening_tasks::OPENING_TASKS, review_script};

pub fn create(home: &Path) -> io::Result<()> {
    for task in &OPENING_TASKS {
        let folder = home.join(task.project);
        write(&folder.join("README.md"), format!("# {}\n\nA made-up project.\n", task.project))?;
        if task.project == review_script::PROJECT {
            for (path, content) in review_script::COMMITTED_FILES {
                write(&folder.join(path), content)?;
            }
        }
        match commit_all(home, &folder) {
            // The rest of the demo works without git, and the Changes tab says that it is missing.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            outcome => outcome?,
        }
    }
    Ok(())
}

/// Writes a file, and makes its folders.
pub fn write(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    fs::write(path, content)
}

fn commit_all(home: &Path, folder: &Path) -> io::Result<()> {
    let author = ["-c", "user.name=Demo", "-c", "user.email=demo@example.com"];
    let steps: [&[&str]; 4] =
        [&["init", "--template="], &["checkout", "-b", "main"], &["add", "."], &["commit", "--message", "Begin"]];
    for step in steps {
        let mut git = Command::new("git");
        // The user's own settings and variables could name hooks, a signing key or another repository.
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("GIT_")) {
            git.env_remove(name);
        }
        git.env("HOME", home).env("XDG_CONFIG_HOME", home).env("GIT_CONFIG_NOSYSTEM", "1");
        git.args(author).args(step).current_dir(folder).stdout(Stdio::null()).stderr(Stdio::null());
        // macOS has a `git` that only offers to install the real one, and the demo must start there too.
        if !git.status()?.success() {
            break;
        }
    }
    Ok(())
}
