//! A git repository in a lab's home, with a conversation that works in it.

use std::{path::PathBuf, process::Output};

use crate::support::{http::Http, *};

pub const NATIVE: &str = "native";
/// These bytes begin as a GIF does, are binary to git, and are UTF-8, as the tests' HTTP client needs.
pub const OLD_IMAGE: &str = "GIF89a\0old";
pub const NEW_IMAGE: &str = "GIF89a\0newer";

pub struct Repository {
    pub lab: Lab,
    pub root: PathBuf,
}

pub fn pane_in(pane: &str, native: &str, folder: &std::path::Path) -> FakePane {
    FakePane {
        cwd: Some(folder.to_str().unwrap().to_owned()),
        ..FakePane::agent(pane, "copilot", "idle", Some(native))
    }
}

impl Repository {
    /// A repository on `main` that has no commit yet.
    pub fn empty() -> Self {
        let lab = Lab::new([]).with("PATH", std::env::var_os("PATH").unwrap());
        let root = lab.home.join("project");
        std::fs::create_dir(&root).unwrap();
        lab.herdr.state().open(pane_in("w1:p1", NATIVE, &root));
        let repository = Self { lab, root };
        repository.git("init -q -b main");
        repository
    }

    pub fn with_commit(files: &[(&str, &str)]) -> Self {
        let repository = Self::empty();
        repository.commit(files);
        repository
    }

    /// Runs git with no guard. Its commits are dated 2020, unless the lab's variables say otherwise.
    pub fn try_git(&self, words: &[&str]) -> Output {
        let mut command = self.lab.program("git");
        command.args(["-c", "user.name=T", "-c", "user.email=t@example.org", "-c", "protocol.file.allow=always"]);
        if self.lab.vars.iter().all(|(name, _)| *name != "GIT_COMMITTER_DATE") {
            command.env("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z");
        }
        command.args(words).current_dir(&self.root).output().unwrap()
    }

    #[track_caller]
    pub fn git(&self, line: &str) -> String {
        let output = self.try_git(&line.split(' ').collect::<Vec<_>>());
        assert!(output.status.success(), "git {line}: {output:?}");
        String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
    }

    pub fn write(&self, files: &[(&str, &str)]) {
        for (path, content) in files {
            write(self.root.join(path), content);
        }
    }

    pub fn commit(&self, files: &[(&str, &str)]) {
        self.write(files);
        self.git("add -A");
        self.git("commit -q -m Work");
    }

    /// Changes the time stamp of a file, and nothing else.
    pub fn touch(&self, path: &str) {
        let file = std::fs::File::options().write(true).open(self.root.join(path)).unwrap();
        file.set_modified(std::time::SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(1_000_000)).unwrap();
    }

    /// Starts the sidecar, and waits for the conversation.
    pub fn reader(&self) -> Reader {
        self.lab.row(NATIVE, json!({}));
        Reader(self.lab.http())
    }
}

pub struct Reader(pub Http);

pub fn route(view: &str, query: &[(&str, &str)]) -> String {
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
    format!("/v1/conversations/{NATIVE}/changes{view}?{query}")
}

impl Reader {
    #[track_caller]
    fn result(&self, method: &str, route: &str) -> Value {
        let response = self.0.get(route);
        assert_eq!(response.status, 200, "{response:?}");
        schemas::check(&format!("{method}.result"), &response.json());
        response.json()
    }

    #[track_caller]
    pub fn list(&self, scope: &str) -> Value {
        self.result("changes.list", &route("", &[("scope", scope)]))
    }

    /// Each uncommitted file's status and path.
    #[track_caller]
    pub fn files(&self) -> Vec<String> {
        files_of(&self.list("uncommitted"))
    }

    #[track_caller]
    pub fn diff_in(&self, scope: &str, path: &str) -> Value {
        self.result("changes.diff", &route("/diff", &[("path", path), ("scope", scope)]))
    }

    #[track_caller]
    pub fn diff(&self, path: &str) -> String {
        self.diff_in("uncommitted", path)["diff"].as_str().unwrap().to_owned()
    }

    pub fn image(&self, path: &str, side: &str) -> http::Response {
        self.0.get(&route("/image", &[("path", path), ("side", side)]))
    }

    /// Asserts that the answers for this path are those for a path that does not exist.
    #[track_caller]
    pub fn assert_looks_missing(&self, path: &str) {
        let answers = |path| {
            let responses = [self.0.get(&route("/diff", &[("path", path)])), self.image(path, "new")];
            responses.map(|response| (response.status, response.body))
        };
        let missing = answers("no/such.gif");
        assert_eq!(missing[0].0, 404);
        assert_eq!(answers(path), missing, "{path}");
    }
}

pub fn files_of(list: &Value) -> Vec<String> {
    let line = |file: &Value| format!("{} {}", file["status"].as_str().unwrap(), file["path"].as_str().unwrap());
    list["files"].as_array().unwrap().iter().map(line).collect()
}

#[track_caller]
pub fn gap(answer: &Value, kind: &str) -> String {
    let found = answer["gaps"].as_array().unwrap().iter().find(|gap| gap["kind"] == kind);
    found.unwrap_or_else(|| panic!("no gap {kind} in {}", answer["gaps"]))["message"].as_str().unwrap().to_owned()
}
