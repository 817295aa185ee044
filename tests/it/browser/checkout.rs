//! A git repository in which a test's conversation works.

use std::{path::PathBuf, process::Command};

use crate::support::*;

pub struct Checkout {
    pub path: PathBuf,
    home: PathBuf,
}

impl Checkout {
    /// Commits these files on `main`, in the folder `project` of the lab's home.
    pub fn new(lab: &Lab, files: &[(&str, &str)]) -> Self {
        let checkout = Self { path: lab.home.join("project"), home: lab.home.clone() };
        std::fs::create_dir_all(&checkout.path).unwrap();
        checkout.git(&["init", "--initial-branch=main"]);
        for (name, text) in files {
            checkout.write(name, text);
        }
        checkout.commit();
        checkout
    }

    /// Makes this the folder of a Copilot conversation.
    pub fn assign(&self, lab: &Lab, native: &str, title: &str) {
        write(lab.copilot_dir(native).join("workspace.yaml"), format!("name: {title}\ncwd: {}\n", json!(self.path)));
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        write(self.path.join(name), content);
    }

    pub fn commit(&self) {
        self.git(&["add", "--all"]);
        self.git(&["-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--message=Work"]);
    }

    pub fn git(&self, args: &[&str]) {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", &self.home).current_dir(&self.path);
        let output = git.args(args).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
}
